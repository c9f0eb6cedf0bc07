apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - deployment.yaml
  - disruption-budget.yaml
  - pod-monitor.yaml
  - service.yaml

configMapGenerator:
  - name: driftwatch
    files: [driftwatch.toml]
