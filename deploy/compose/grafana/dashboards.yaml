apiVersion: 1
providers:
  - name: Salar
    type: file
    options:
      path: /etc/grafana/dashboards
