global:
  scrape_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: salar
    authorization: {credentials_file: /secrets/scrape.token}
    file_sd_configs:
      - files: [targets.yml]

remote_write:
  - url: http://salar:9470/api/v1/write
    authorization: {credentials_file: /secrets/remote-write.token}
    protobuf_message: io.prometheus.write.v2.Request
    send_exemplars: true
    send_native_histograms: true
