# promtool test rules config/prometheus-rules-test.yml
rule_files: [prometheus-rules.yml]
tests:
  - name: a healthy service with a blip is quiet
    interval: 1m
    input_series:
      - {series: 'up{job="dbxwatch"}', values: 1+0x70}
      - {series: 'dbxwatch_ready{job="dbxwatch"}', values: 1+0x60 0 0 1+0x8}
      - {series: 'dbxwatch_workspace_up{job="dbxwatch",workspace="prod"}', values: 1+0x60 0 0 1+0x8}
      - {series: 'dbxwatch_outbox_refused{job="dbxwatch"}', values: 3+0x70}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 62m, exp_samples: []}
      - {expr: ALERTS, eval_time: 70m, exp_samples: []}

  - name: a missing target is down
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="DbxwatchDown"}', value: 1}]

  - name: each trouble raises one alert
    interval: 1m
    input_series:
      - {series: 'up{job="dbxwatch",instance="a"}', values: 1+0x70}
      - {series: 'dbxwatch_ready{job="dbxwatch",instance="a"}', values: 0+0x70}
      - {series: 'dbxwatch_workspace_up{job="dbxwatch",instance="a",workspace="prod"}', values: 0+0x70}
      - {series: 'dbxwatch_workspace_partly_read{job="dbxwatch",instance="a",workspace="test"}', values: 1+0x70}
      - {series: 'dbxwatch_outbox_failing{job="dbxwatch",instance="a"}', values: 2+0x70}
      - {series: 'dbxwatch_outbox_refused{job="dbxwatch",instance="a"}', values: 0+0x60 1+0x9}
      - {series: 'dbxwatch_ready{job="dbxwatch",instance="full-disk"}', values: 0+0x70}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 65m
        exp_samples:
          - {labels: '{alertname="DbxwatchWorkspaceUnread",instance="a"}', value: 1}
          - {labels: '{alertname="DbxwatchWorkspacePartlyRead",instance="a"}', value: 1}
          - {labels: '{alertname="DbxwatchAlertsUndelivered",instance="a"}', value: 1}
          - {labels: '{alertname="DbxwatchMessageRefused",instance="a"}', value: 1}
          - {labels: '{alertname="DbxwatchNotReady",instance="full-disk"}', value: 1}
