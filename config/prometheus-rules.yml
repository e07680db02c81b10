# Alerts about dbxwatch itself, for when it cannot tell you. They expect the scrape job to be named dbxwatch.
groups:
  - name: dbxwatch
    rules:
      - alert: DbxwatchDown
        expr: up{job="dbxwatch"} == 0 or absent(up{job="dbxwatch"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: dbxwatch is down, so Databricks failures go unseen
          description: Check that it runs, that its database can be read, and that the scrape's bearer token is right.

      - alert: DbxwatchWorkspaceUnread
        expr: dbxwatch_workspace_up == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: dbxwatch cannot read {{ $labels.workspace }}
          description: Run `dbxwatch check` for the reason and its fix.

      - alert: DbxwatchAlertsUndelivered
        expr: dbxwatch_outbox_failing > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: dbxwatch cannot deliver its messages
          description: They stay queued. Run `dbxwatch status` for the reason.

      # What the two rules above do not explain, such as a full disk.
      - alert: DbxwatchNotReady
        expr: dbxwatch_ready == 0 unless on (job, instance) (dbxwatch_workspace_up == 0 or dbxwatch_outbox_failing > 0)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: dbxwatch is not ready
          description: Its log has the reason.

      - alert: DbxwatchMessageRefused
        expr: dbxwatch_outbox_refused > dbxwatch_outbox_refused offset 1h
        labels: {severity: warning}
        annotations:
          summary: A message from dbxwatch was refused for good
          description: Its log names the recipient.

      - alert: DbxwatchWorkspacePartlyRead
        expr: dbxwatch_workspace_partly_read == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: dbxwatch cannot read part of {{ $labels.workspace }}
          description: Run `dbxwatch status` to see which part.
