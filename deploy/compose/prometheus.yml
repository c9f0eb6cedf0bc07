# Addresses live in targets/, so that this file works unchanged on any network.
global:
  scrape_interval: 5s
  scrape_timeout: 5s
  evaluation_interval: 15s

rule_files:
  - alerts/*.rules.yml

alerting:
  alertmanagers:
    - file_sd_configs:
        - files: [targets/alertmanager.yml]

scrape_configs:
  - job_name: driftwatch
    honor_labels: true
    file_sd_configs:
      - files: [targets/driftwatch.yml]
