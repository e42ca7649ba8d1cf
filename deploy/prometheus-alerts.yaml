# Alerts for `lakectl maintain`. The first expects the scrape job to be called lakectl.
groups:
  - name: lakectl
    rules:
      - alert: LakectlDown
        expr: up{job="lakectl"} == 0 or absent(up{job="lakectl"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: lakectl maintain does not answer.
      - alert: LakectlUnhealthy
        expr: lakectl_maintain_healthy == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Maintenance keeps failing. Its log has the cause and the next step.
      - alert: LakectlBacklogOld
        expr: lakectl_maintain_backlog_age_seconds > 3600
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A table has waited for maintenance for over an hour.
      - alert: LakectlBackupFailing
        expr: lakectl_maintain_backup_failures_in_a_row > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The catalog is not being backed up, so a loss of it would lose the commits since.
