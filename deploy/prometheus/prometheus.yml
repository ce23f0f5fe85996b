global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: stream-fs
    static_configs:
      - targets: ["stream-fs:9464"]
