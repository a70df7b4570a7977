# One Salar, with a Prometheus that scrapes and a Grafana that reads. See docs/deploy.md.
name: salar

services:
  secrets:
    extends: {file: services.yaml, service: secrets}

  salar:
    extends: {file: services.yaml, service: salar}
    ports: ["127.0.0.1:9470:9470", "127.0.0.1:9471:9471"]
    volumes: ["salar-data:/var/lib/salar"]
    depends_on:
      secrets: {condition: service_completed_successfully}

  prometheus:
    extends: {file: services.yaml, service: prometheus}
    volumes: ["./prometheus/targets.yml:/etc/prometheus/targets.yml:ro"]
    depends_on:
      salar: {condition: service_healthy}

  grafana:
    extends: {file: services.yaml, service: grafana}
    depends_on:
      salar: {condition: service_healthy}

volumes:
  salar-data:
  salar-secrets:
  prometheus-data:
  prometheus-secrets:
  grafana-data:
  grafana-secrets:
