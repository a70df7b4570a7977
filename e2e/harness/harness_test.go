package harness

import (
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
)

func TestPrometheusKeepsWritesAcrossAKillAndARestart(t *testing.T) {
	prometheus := Prometheus(t, "")
	prometheus.Write(Series{Labels: labels.FromStrings("__name__", "m", "job", "a"), Times: []int64{1000, 2000}, Values: []float64{0.1, -2}})
	prometheus.Kill()
	require.False(t, prometheus.Running())
	prometheus.Start().Restart()

	want := model.Matrix{{
		Metric: model.Metric{"__name__": "m", "job": "a"},
		Values: []model.SamplePair{{Timestamp: 1000, Value: 0.1}, {Timestamp: 2000, Value: -2}},
	}}
	require.NoError(t, rig.Compare(want, prometheus.Query("m[1m]", time.Unix(2, 0)), 0))
	require.NoError(t, rig.Compare(want, prometheus.QueryRange("m", time.Unix(1, 0), time.Unix(2, 0), time.Second), 0))
}

func TestPeersServe(t *testing.T) {
	require.Contains(t, string(NodeExporter(t).Get("/metrics")), "node_exporter_build_info")
	require.JSONEq(t, "[]", string(Alertmanager(t, "").Get("/api/v2/alerts")))
}
