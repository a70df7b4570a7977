# Three Salar nodes on three Cassandra nodes, with Prometheus and Grafana. See docs/deploy.md.
name: salar-cluster

x-cassandra: &cassandra
  image: cassandra:5.0
  user: cassandra
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    CASSANDRA_CLUSTER_NAME: salar
    CASSANDRA_SEEDS: cassandra-1
    MAX_HEAP_SIZE: 1G
    # By default Cassandra acknowledges a write before it is synced, and one power cut stops all three.
    JVM_EXTRA_OPTS: >-
      -Dcassandra.config.allow_system_properties=true
      -Dcassandra.settings.commitlog_sync=batch
      -Dcassandra.settings.commitlog_sync_period=0ms
  # It asks for no password, so only the Salar nodes share its network.
  networks: [storage]
  healthcheck:
    test: [CMD-SHELL, "nodetool statusbinary | grep -qx running"]
    interval: 15s
    start_period: 10m

x-salar: &salar
  extends: {file: services.yaml, service: salar}
  networks:
    storage:
    # The name "salar" resolves to every node that is running.
    default: {aliases: [salar]}
  depends_on:
    secrets: {condition: service_completed_successfully}
    cassandra-3: {condition: service_healthy}

x-engine: &engine cassandra://cassandra-1,cassandra-2,cassandra-3/salar?replication=3

services:
  secrets:
    extends: {file: services.yaml, service: secrets}

  # Cassandra's nodes must join one at a time.
  cassandra-1:
    <<: *cassandra
    volumes: ["cassandra-1:/var/lib/cassandra"]
  cassandra-2:
    <<: *cassandra
    volumes: ["cassandra-2:/var/lib/cassandra"]
    depends_on:
      cassandra-1: {condition: service_healthy}
  cassandra-3:
    <<: *cassandra
    volumes: ["cassandra-3:/var/lib/cassandra"]
    depends_on:
      cassandra-2: {condition: service_healthy}

  salar-1:
    <<: *salar
    environment: {SALAR_ENGINE: *engine, SALAR_ADVERTISE: "salar-1:9471"}
    ports: ["127.0.0.1:9470:9470", "127.0.0.1:9471:9471"]
  salar-2:
    <<: *salar
    environment: {SALAR_ENGINE: *engine, SALAR_ADVERTISE: "salar-2:9471"}
    ports: ["127.0.0.1:9472:9470"]
  salar-3:
    <<: *salar
    environment: {SALAR_ENGINE: *engine, SALAR_ADVERTISE: "salar-3:9471"}
    ports: ["127.0.0.1:9473:9470"]

  prometheus:
    extends: {file: services.yaml, service: prometheus}
    volumes: ["./prometheus/cluster-targets.yml:/etc/prometheus/targets.yml:ro"]
    depends_on:
      salar-1: {condition: service_healthy}

  grafana:
    extends: {file: services.yaml, service: grafana}
    depends_on:
      salar-1: {condition: service_healthy}

networks:
  storage: {internal: true}

volumes:
  cassandra-1:
  cassandra-2:
  cassandra-3:
  salar-secrets:
  prometheus-data:
  prometheus-secrets:
  grafana-data:
  grafana-secrets:
