apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftwatch
  labels:
    app.kubernetes.io/name: driftwatch
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: driftwatch
  template:
    metadata:
      labels:
        app.kubernetes.io/name: driftwatch
    spec:
      # drain_timeout, 5 s to exit, and a margin.
      terminationGracePeriodSeconds: 160
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: driftwatch
          image: driftwatch
          args: [run, --config, /etc/driftwatch/driftwatch.toml]
          ports:
            - name: http
              containerPort: 9746
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # A restart forgets counts that are not yet scraped, so it comes only after a minute of silence.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 5
            failureThreshold: 4
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/driftwatch
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: driftwatch
