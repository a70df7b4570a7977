# Alerts about Salar itself. Evaluate them in the Prometheus that scrapes it, as the job "salar":
# Salar's own rules cannot fire while it is down.
groups:
  - name: salar
    rules:
      - alert: SalarDown
        expr: up{job="salar"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that it runs, and that the scrape's token may read tenant *.

      - alert: SalarDiskFilling
        expr: salar_disk_free_bytes < 2 * salar_disk_min_free_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B free, and will soon refuse writes"
          description: Grow the disk, or lower retention or retention_size and reload.

      - alert: SalarTurnsRequestsAway
        expr: sum by (job, instance, reason) (rate(salar_door_refusals_total{reason=~"disk_full|storage|connections"}[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers 503 ({{ $labels.reason }})"
          description: Senders retry until their queues fill. Free some disk, mend the storage or raise limits.connections.

      - alert: SalarDeniesRequests
        expr: sum by (job, instance, reason) (rate(salar_door_refusals_total{reason=~"no_token|wrong_token|missing_right|wrong_tenant"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps denying a client ({{ $labels.reason }})"
          description: A sender that is denied drops its samples. Check the tokens of the senders.

      - alert: SalarWritesFail
        expr: |
          sum by (job, instance) (rate(salar_ingest_requests_total{outcome!~"ok|partial"}[5m]))
            / sum by (job, instance) (rate(salar_ingest_requests_total[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the writes to {{ $labels.instance }} fail"
          description: The outcome label of salar_ingest_requests_total says why.

      - alert: SalarRefusesPoints
        expr: sum by (job, instance, reason) (rate(salar_ingest_refused_points_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refuses {{ $value | humanize }} points a second ({{ $labels.reason }})"
          description: They are lost. The sender's log names the first bad series of each request.

      - alert: SalarNearSeriesLimit
        expr: salar_store_series_bytes / salar_store_series_limit_bytes > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Active series fill {{ $value | humanizePercentage }} of their memory on {{ $labels.instance }}"
          description: New series will be refused. Give it more memory, or find the largest metrics in /api/v1/status/tsdb.

      - alert: SalarBackgroundWorkFails
        expr: increase(salar_store_failures_total[15m]) > 0
        for: 20m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.task }} task keeps failing on {{ $labels.instance }}"
          description: The server's log has the cause.

      - alert: SalarQueriesFail
        expr: sum by (job, instance, type) (rate(salar_api_errors_total{type=~"internal|unavailable|timeout"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Queries to {{ $labels.instance }} keep failing ({{ $labels.type }})"
          description: The log has the cause of an internal error. The others call for lighter queries, or more memory or cores.

      - alert: SalarNearConnectionLimit
        expr: salar_connections / ignoring (listener) group_left () salar_connections_limit > 0.8
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its {{ $labels.listener }} connections"
          description: A client leaks connections, or limits.connections is too low.

      - alert: SalarBadConfiguration
        expr: salar_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not reload its configuration"
          description: It keeps its old settings, but would not start again. The log has the reason.

      - alert: SalarRulesFail
        expr: sum by (job, instance, tenant, rule_group) (rate(prometheus_rule_evaluation_failures_total{job="salar"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Rules in {{ $labels.rule_group }} of tenant {{ $labels.tenant }} fail"
          description: /api/v1/rules has each rule's last error.

      - alert: SalarDropsAlerts
        expr: increase(prometheus_notifications_dropped_total{job="salar"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Alerts of tenant {{ $labels.tenant }} do not reach an Alertmanager"
          description: Check the Alertmanagers in that tenant's rules section.

  - name: salar-cluster
    rules:
      - alert: SalarBucketsUnserved
        expr: salar_cluster_buckets_unassigned > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sees {{ $value }} buckets that no node holds"
          description: Writes and queries that need them fail. See /api/v1/status/cluster and the nodes' logs.

      - alert: SalarNodesUnreachable
        expr: salar_cluster_unreachable_nodes > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $value }} of the other nodes"
          description: Each node's advertised address must reach its gRPC port, as plain TCP.

      - alert: SalarHeartbeatsFail
        expr: rate(salar_cluster_heartbeat_failures_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to renew its leases"
          description: The engine is slow or unreachable from this node, which may lose its buckets.

      - alert: SalarNodeFlaps
        expr: increase(salar_cluster_sessions_lost_total[1h]) > 2
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its buckets to other nodes"
          description: It stalls for longer than its lease. Look for CPU throttling, swapping or a slow engine.
