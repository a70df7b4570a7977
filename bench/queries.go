package main

import "time"

const day = 24 * time.Hour

// query is a request to time. In its text, $instance and $job stand for one host's labels, and
// $all for the length of the data.
type query struct {
	name string
	// text is PromQL or NRQL; for a look-up, it is an optional selector.
	text string
	// span reaches back from the end of the data; zero is all of it. Without a step, PromQL is
	// evaluated at the end alone.
	span, step time.Duration
	// lookup is the path of a label look-up, below /api/v1/.
	lookup string
	nrql   bool
}

// dashboardQueries are what dashboards and alert rules send.
func dashboardQueries() []query {
	const step = time.Minute
	return []query{
		{name: "one-series", text: `node_memory_MemAvailable_bytes{instance="$instance"}`, step: step},
		{name: "one-host-cpu", text: `sum by (mode) (rate(node_cpu_seconds_total{instance="$instance"}[5m]))`, step: step},
		{name: "one-host-irate", text: `irate(node_network_receive_bytes_total{instance="$instance"}[5m]) * 8`, span: time.Hour, step: 15 * time.Second},
		{name: "one-job-requests", text: `sum by (handler, code) (rate(http_requests_total{job="$job"}[5m]))`, step: step},
		{name: "one-job-cpu-busy", text: `1 - avg by (instance) (rate(node_cpu_seconds_total{job="$job",mode="idle"}[5m]))`, step: step},
		{name: "fleet-sum-rate", text: `sum by (mode) (rate(node_cpu_seconds_total[5m]))`, step: step},
		{name: "fleet-last-hour", text: `sum by (job) (increase(http_requests_total[5m]))`, span: time.Hour, step: 15 * time.Second},
		{name: "fleet-gauge", text: `sum by (region) (node_filesystem_avail_bytes)`, step: step},
		{name: "quantile-job", text: `histogram_quantile(0.95, sum by (le, handler) (rate(http_request_duration_seconds_bucket{job="$job"}[5m])))`, step: step},
		{name: "quantile-fleet", text: `histogram_quantile(0.99, sum by (le, job) (rate(http_request_duration_seconds_bucket[5m])))`, step: step},
		{name: "error-ratio", text: `sum by (job) (rate(http_requests_total{code=~"5.."}[5m])) / sum by (job) (rate(http_requests_total[5m]))`, step: step},
		{name: "arithmetic-gauges", text: `1 - node_filesystem_avail_bytes / node_filesystem_size_bytes`, step: 5 * step},
		{name: "arithmetic-rates", text: `rate(http_request_duration_seconds_sum[5m]) / rate(http_request_duration_seconds_count[5m])`, step: step},
		{name: "topk", text: `topk(10, sum by (instance) (rate(node_network_receive_bytes_total[5m])))`, step: step},
		{name: "max-over-time", text: `max by (job) (max_over_time(node_load1[10m]))`, step: step},
		{name: "avg-over-time", text: `avg by (mountpoint) (avg_over_time(node_filesystem_avail_bytes[1h]))`, step: 5 * step},
		{name: "quantile-over-time", text: `quantile_over_time(0.9, node_load1{job="$job"}[30m])`, step: 5 * step},
		{name: "regex", text: `sum by (instance) (rate(node_cpu_seconds_total{instance=~"(api|web)-[0-9].*|$pod.*",mode!~"idle|iowait"}[5m]))`, step: step},
		{name: "subquery", text: `max_over_time(sum by (job) (rate(http_requests_total[5m]))[30m:1m])`, step: 5 * step},
		{name: "offset", text: `sum(rate(node_network_transmit_bytes_total[5m])) - sum(rate(node_network_transmit_bytes_total[5m] offset 10m))`, step: step},
		{name: "instant-up", text: `count by (job) (up == 1)`},
		{name: "instant-alert", text: `sum by (instance) (rate(http_requests_total{code="500"}[5m])) / sum by (instance) (rate(http_requests_total[5m])) > 0.003`},
		{name: "instant-increase", text: `sum by (handler) (increase(http_requests_total[$all]))`},
		{name: "instant-predict", text: `predict_linear(node_filesystem_avail_bytes[1h], 86400)`},
		{name: "nameless-host", text: `{instance="$instance"}`},
		{name: "nameless-job", text: `count by (__name__) ({job="$job"})`},
		{name: "many-lines", text: `rate(http_requests_total{code="200"}[5m])`, step: step},
		{name: "label-values", lookup: "label/instance/values"},
		{name: "label-values-matched", lookup: "label/instance/values", text: `node_uname_info{job="$job"}`},
	}
}

func longQueries() []query {
	return []query{
		{name: "one-series", text: `node_load1{instance="$instance"}`, step: time.Hour},
		{name: "one-host-cpu", text: `sum by (mode) (rate(node_cpu_seconds_total{instance="$instance"}[1h]))`, step: time.Hour},
		{name: "fleet-sum-rate", text: `sum by (mode) (rate(node_cpu_seconds_total[1h]))`, step: time.Hour},
		{name: "avg-over-time", text: `avg_over_time(node_memory_MemAvailable_bytes[1h])`, step: time.Hour},
		{name: "daily-quantile", text: `histogram_quantile(0.99, sum by (le) (increase(http_request_duration_seconds_bucket[1d])))`, step: day},
		{name: "last-day", text: `sum by (code) (rate(http_requests_total[5m]))`, span: day, step: 5 * time.Minute},
		{name: "instant-increase", text: `sum by (handler) (increase(http_requests_total[30d]))`},
		{name: "label-values", lookup: "label/instance/values"},
	}
}

func sparseQueries() []query {
	return []query{
		{name: "one-series", text: `last_over_time(node_load1{instance="$instance"}[1d])`, step: day},
		{name: "one-host-cpu", text: `sum by (mode) (rate(node_cpu_seconds_total{instance="$instance"}[7d]))`, step: 7 * day},
		{name: "fleet-increase", text: `sum by (job) (increase(http_requests_total[30d]))`, step: 30 * day},
		{name: "avg-over-time", text: `avg by (job) (avg_over_time(node_memory_MemAvailable_bytes[30d]))`, step: 30 * day},
		{name: "last-quarter", text: `sum by (mode) (rate(node_cpu_seconds_total[7d]))`, span: 90 * day, step: day},
		{name: "instant-max", text: `max_over_time(node_load1[$all])`},
		{name: "label-values", lookup: "label/instance/values"},
	}
}

func labelQueries() []query {
	return []query{
		{name: "label-names", lookup: "labels"},
		{name: "metric-names", lookup: "label/__name__/values"},
		{name: "label-values", lookup: "label/instance/values"},
		{name: "label-values-matched", lookup: "label/pod/values", text: `{job="$job"}`},
	}
}

// targetQueries pick one target by its instance alone, and read the same samples in any fleet.
func targetQueries() []query {
	return []query{
		{name: "one-host-cpu", text: `sum by (mode) (rate(node_cpu_seconds_total{instance="$instance"}[15m]))`, span: 6 * time.Hour, step: 5 * time.Minute},
		{name: "nameless-host", text: `{instance="$instance"}`},
	}
}

// twin is one question in both languages. Each TIMESERIES bucket is one step of the PromQL.
type twin struct{ name, nrql, promql string }

const twinStep = 5 * time.Minute

func twins() []twin {
	return []twin{
		{
			"nrql-average",
			`SELECT average(node_filesystem_avail_bytes) FROM Metric FACET job`,
			`avg by (job) (avg_over_time(node_filesystem_avail_bytes[5m]))`,
		},
		{
			"nrql-max",
			`SELECT max(node_load1) FROM Metric WHERE job = '$job' FACET instance`,
			`max by (instance) (max_over_time(node_load1{job="$job"}[5m]))`,
		},
		{
			"nrql-one-host",
			`SELECT rate(sum(node_cpu_seconds_total), 1 second) FROM Metric WHERE instance = '$instance' FACET mode`,
			`sum by (mode) (rate(node_cpu_seconds_total{instance="$instance"}[5m]))`,
		},
		{
			"nrql-fleet-rate",
			`SELECT rate(sum(node_cpu_seconds_total), 1 second) FROM Metric FACET mode`,
			`sum by (mode) (rate(node_cpu_seconds_total[5m]))`,
		},
		{
			"nrql-percentile",
			`SELECT bucketPercentile(http_request_duration_seconds_bucket, 99) FROM Metric FACET handler`,
			`histogram_quantile(0.99, sum by (le, handler) (rate(http_request_duration_seconds_bucket[5m])))`,
		},
	}
}
