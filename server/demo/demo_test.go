package demo

import (
	"context"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/prometheus/prometheus/config"
	prompromql "github.com/prometheus/prometheus/promql"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/rules"
	"github.com/salar/salar/query/scan"
	serverconfig "github.com/salar/salar/server/config"
	"github.com/salar/salar/storage/series/seriestest"
)

func TestFleetWritesItsHistoryAndThenKeepsUp(t *testing.T) {
	store, started := seriestest.New(t), time.Now().Add(-time.Minute)
	fleet := New(store, started)
	require.NoError(t, fleet.Advance(t.Context(), started), "the store must take every point")
	engine := promql.NewEngine(scan.Local(store), scan.NewExecutor(scan.Options{}), promql.Options{})
	defer engine.Close()
	samples := func() float64 {
		result, err := engine.Instant(t.Context(), "min(count_over_time(up[1d]))", time.Now(), promql.QueryOptions{})
		require.NoError(t, err)
		defer result.Close()
		return result.Value.(prompromql.Vector)[0].F
	}
	require.EqualValues(t, 1+History/Interval, samples())

	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() { fleet.Run(ctx, slog.Default()); close(stopped) }()
	defer func() { stop(); <-stopped }()
	require.Eventually(t, func() bool { return samples() > float64((History+time.Minute)/Interval) }, time.Minute, 10*time.Millisecond)
}

func TestSandboxKeepsTheDemoFromRealDataAndAlertmanagers(t *testing.T) {
	sandbox, err := NewSandbox()
	require.NoError(t, err)
	cfg := serverconfig.Default()
	cfg.Retention = serverconfig.Duration(time.Hour)
	cfg.Rules = rules.Config{tenant.Default: {Alerting: config.AlertingConfig{AlertmanagerConfigs: config.AlertmanagerConfigs{{}}}}}
	sandbox.Confine(cfg)

	require.Greater(t, time.Duration(cfg.Retention), History)
	require.Empty(t, cfg.Rules[tenant.Default].Alerting.AlertmanagerConfigs)
	require.FileExists(t, cfg.Rules[tenant.Default].RuleFiles[0])
	require.NoError(t, os.Mkdir(cfg.Data, 0o700))
	require.NoError(t, sandbox.Close())
	require.NoDirExists(t, cfg.Data)
}
