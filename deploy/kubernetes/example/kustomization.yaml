# An overlay to copy: your image, your brokers, your schemas.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - ../base

images:
  - name: driftwatch
    newName: registry.example.com/driftwatch
    newTag: 0.1.0

patches:
  - path: deployment.yaml

# One ConfigMap for each schema, with a key for each version.
configMapGenerator:
  - name: driftwatch-schema-ticket
    files: [schemas/ticket/1.json]
    options:
      # With a fixed name, a new version reaches running pods, which reload it.
      disableNameSuffixHash: true
