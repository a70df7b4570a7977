groups:
  - name: services
    rules:
      - alert: ManyFailedRequests
        expr: |
          histogram_count(sum by (job) (rate(http_server_request_duration_seconds{http_response_status_code=~"5.."}[5m])))
            / histogram_count(sum by (job) (rate(http_server_request_duration_seconds[5m]))) > 0.02
        for: 2m
        labels: { severity: page }
        annotations:
          summary: '{{ $value | humanizePercentage }} of requests to {{ $labels.job }} fail.'
      - alert: SlowPayments
        expr: histogram_quantile(0.95, sum(rate(rpc_server_call_duration_seconds{job="payments"}[5m]))) > 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: One payment in twenty takes over {{ $value | humanizeDuration }}.
  - name: hosts
    rules:
      - record: instance:node_cpu:busy
        expr: 1 - avg by (instance) (rate(node_cpu_seconds_total{mode="idle"}[2m]))
      - alert: DiskAlmostFull
        expr: 1 - node_filesystem_avail_bytes / node_filesystem_size_bytes > 0.85
        labels: { severity: ticket }
        annotations:
          summary: The disk of {{ $labels.instance }} is {{ $value | humanizePercentage }} full.
      - alert: HostDown
        expr: up == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} does not answer.'
