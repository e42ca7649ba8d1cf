rule_files: [../../../deploy/prometheus-alerts.yaml]
tests:
  - name: all is well
    interval: 1m
    input_series:
      - { series: 'up{job="lakectl"}', values: 1x30 }
      - { series: lakectl_maintain_healthy, values: 1x5 0 0 1x23 }
      - { series: lakectl_maintain_backlog_age_seconds, values: 200x30 }
      - { series: lakectl_maintain_backup_failures_in_a_row, values: 0x5 3 5 0x23 }
    promql_expr_test:
      - { expr: 'count(count_over_time(ALERTS{alertstate="firing"}[30m]))', eval_time: 30m, exp_samples: [] }
  - name: nothing is
    interval: 1m
    input_series:
      - { series: lakectl_maintain_healthy, values: 0x30 }
      - { series: lakectl_maintain_backlog_age_seconds, values: 3000+60x30 }
      - { series: lakectl_maintain_backup_failures_in_a_row, values: 0+2x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="LakectlDown"}', value: 1 }
          - { labels: '{alertname="LakectlUnhealthy"}', value: 1 }
          - { labels: '{alertname="LakectlBacklogOld"}', value: 1 }
          - { labels: '{alertname="LakectlBackupFailing"}', value: 1 }
