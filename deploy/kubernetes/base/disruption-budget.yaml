apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftwatch
  labels:
    app.kubernetes.io/name: driftwatch
spec:
  maxUnavailable: 1
  # Every pod is unready while Kafka is away, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: driftwatch
