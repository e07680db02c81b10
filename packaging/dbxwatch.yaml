# Every setting is in /usr/share/doc/dbxwatch/config/dbxwatch.yaml. After each change:
#   sudo -u dbxwatch dbxwatch check --config /etc/dbxwatch/dbxwatch.yaml
#   sudo systemctl reload dbxwatch
#
# Put each secret in a file in this folder, which only root and dbxwatch can enter.

database: /var/lib/dbxwatch/dbxwatch.db

workspaces:
#  - name: prod
#    host: dbc-a1b2c3d4-e5f6.cloud.databricks.com
#    token: ${file:prod.token}

# Until Slack or email is set up, alerts go to the journal.

# slack:
#   bot_token: ${file:slack-bot.token}
#   app_token: ${file:slack-app.token}
#   channel: "#data-alerts"
