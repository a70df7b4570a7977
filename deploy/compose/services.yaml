# What compose.yaml and cluster.yaml share. It is not a stack by itself.
x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  build: {context: ../.., dockerfile: deploy/Dockerfile}

services:
  # Runs once at each start. It is root only because new volumes belong to root.
  secrets:
    <<: [*confined, *image]
    user: "0"
    read_only: true
    network_mode: none
    healthcheck: {disable: true}
    entrypoint: [sh, /setup/make-secrets.sh]
    command: [/setup/salar.yaml, /secrets]
    volumes:
      - ./make-secrets.sh:/setup/make-secrets.sh:ro
      - ./salar.yaml:/setup/salar.yaml:ro
      - salar-secrets:/secrets/salar
      - prometheus-secrets:/secrets/prometheus
      - grafana-secrets:/secrets/grafana

  salar:
    <<: [*confined, *image]
    read_only: true
    restart: unless-stopped
    mem_limit: 2g
    stop_grace_period: 90s
    environment:
      SALAR_CONFIG: /secrets/salar.yaml
    volumes: ["salar-secrets:/secrets:ro"]

  # It evaluates the alerts about Salar, so that they fire when Salar is down.
  prometheus:
    <<: *confined
    image: prom/prometheus:v3.16.0
    restart: unless-stopped
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=1d
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus-data:/prometheus
      - prometheus-secrets:/secrets:ro

  grafana:
    <<: *confined
    image: grafana/grafana:12.2.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/admin.password
      GF_SECURITY_SECRET_KEY__FILE: /secrets/secret.key
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/salar.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/salar.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/salar.yaml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/salar.json:ro
      - grafana-data:/var/lib/grafana
      - grafana-secrets:/secrets:ro
