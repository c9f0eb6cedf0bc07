# For people: the status page and the runbooks. Prometheus scrapes each pod itself.
apiVersion: v1
kind: Service
metadata:
  name: driftwatch
  labels:
    app.kubernetes.io/name: driftwatch
spec:
  selector:
    app.kubernetes.io/name: driftwatch
  ports:
    - name: http
      port: 9746
      targetPort: http
