apiVersion: 1
providers:
  - name: hdtd
    type: file
    options:
      path: /etc/grafana/dashboards
