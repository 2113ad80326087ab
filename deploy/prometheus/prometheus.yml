# For compose.yaml. Beside a daemon on the same machine, the target is 127.0.0.1:9556.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: hdtd # the alerts and the dashboard rely on this name
    static_configs:
      - targets: ["hdtd:9556"]

# Alerts show on the dashboard. To be told of them, name an Alertmanager:
# alerting:
#   alertmanagers:
#     - static_configs:
#         - targets: ["alertmanager.example:9093"]
