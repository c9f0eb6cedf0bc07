apiVersion: 1
providers:
  - name: driftwatch
    folder: driftwatch
    type: file
    options:
      path: /etc/grafana/dashboards
