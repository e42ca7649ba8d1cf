# More replicas share the work. The catalog must then be PostgreSQL or a served one.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lakectl-maintain
spec:
  replicas: 1
  selector:
    matchLabels:
      app: lakectl-maintain
  template:
    metadata:
      labels:
        app: lakectl-maintain
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      containers:
        - name: lakectl
          # Your own image: the archive from `make dist`, unpacked into /usr of Debian 12 or later with ca-certificates.
          image: registry.example.com/lakectl:latest
          command: [lakectl, maintain, --listen, "0.0.0.0:9464", --memory-limit, 1500MB, --log-format, json]
          envFrom:
            # LAKECTL_CATALOG, PGPASSWORD and the AWS_* variables.
            - secretRef:
                name: lakectl
          ports:
            - name: metrics
              containerPort: 9464
          # /healthz is no liveness probe: a restart does not mend the catalog or the store, and would end the backoff.
          readinessProbe:
            httpGet:
              path: /healthz
              port: metrics
          livenessProbe:
            tcpSocket:
              port: metrics
          resources:
            requests:
              cpu: 500m
              memory: 2Gi
            limits:
              memory: 2Gi
