#!/usr/bin/env bash
# Print alerts/*.rules.yml as PrometheusRules and dashboards/*.json as ConfigMaps for Grafana's sidecar.
# Kustomize can neither read files above its directory nor wrap one in a resource, and copies would go stale.
set -euo pipefail
shopt -s failglob
cd "$(dirname "$0")/../.."

header() {
    local api_version=$1 kind=$2 name=$3
    cat <<YAML
---
apiVersion: $api_version
kind: $kind
metadata:
  name: ${name//_/-}
  labels:
    app.kubernetes.io/name: driftwatch
YAML
}

indent() {
    awk -v margin="$1" '{ print margin $0 }' "$2"
}

for file in alerts/*.rules.yml; do
    header monitoring.coreos.com/v1 PrometheusRule "driftwatch-$(basename "$file" .rules.yml)"
    echo 'spec:'
    indent '  ' "$file"
done

for file in dashboards/*.json; do
    name=$(basename "$file" .json)
    header v1 ConfigMap "driftwatch-dashboard-$name"
    echo '    grafana_dashboard: "1"'
    echo 'data:'
    # The sidecar writes every key into one directory, beside other projects' dashboards.
    echo "  driftwatch-$name.json: |"
    indent '    ' "$file"
done
