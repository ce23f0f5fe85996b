apiVersion: 1
providers:
  - name: stream-fs
    type: file
    options:
      path: /etc/grafana/dashboards
