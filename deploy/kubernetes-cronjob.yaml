# Four workers share the tables of one lake. Worker 0 also expires and cleans up.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: lakectl-checkpoint
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: Indexed
      # Keep both equal to the number after the slash in --shard.
      completions: 4
      parallelism: 4
      backoffLimitPerIndex: 1
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: lakectl
              # Your own image: the archive from `make dist`, unpacked into /usr of Debian 12 or later with ca-certificates.
              image: registry.example.com/lakectl:latest
              command: [lakectl, checkpoint, --shard, "$(SHARD)/4", --max-duration, 30m, --log-format, json]
              env:
                - name: SHARD
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
              envFrom:
                # LAKECTL_CATALOG, PGPASSWORD and the AWS_* variables.
                - secretRef:
                    name: lakectl
              resources:
                requests:
                  cpu: "1"
                  memory: 2Gi
                limits:
                  memory: 2Gi
