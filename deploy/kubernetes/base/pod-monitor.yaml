# Pods are discovered directly: a terminating pod leaves a Service's endpoints before its last scrape.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: driftwatch
  labels:
    app.kubernetes.io/name: driftwatch
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: driftwatch
  podMetricsEndpoints:
    - port: http
      interval: 30s
      scrapeTimeout: 25s
      # A target label named environment must not displace the events' own.
      honorLabels: true
