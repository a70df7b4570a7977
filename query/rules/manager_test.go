package rules_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	promrules "github.com/prometheus/prometheus/rules"
	"github.com/prometheus/prometheus/storage"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/rules"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series/seriestest"
)

type fixture struct {
	*rules.Manager

	t       *testing.T
	engine  *promql.Engine
	metrics *prometheus.Registry
	dir     string
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, dir: t.TempDir(), engine: promql.NewEngine(scan.Local(seriestest.New(t)), scan.NewExecutor(scan.Options{}), promql.Options{})}
	t.Cleanup(f.engine.Close)
	f.start()
	return f
}

func (f *fixture) start() {
	f.metrics = prometheus.NewRegistry()
	f.Manager = rules.New(rules.Options{PromQL: f.engine, Registerer: f.metrics})
	f.t.Cleanup(f.Close)
}

// file writes a rule file of one quick group.
func (f *fixture) file(name string, rules ...string) {
	text := "groups:\n- name: g\n  interval: 20ms\n  rules:\n  - " + strings.Join(rules, "\n  - ")
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600))
}

func (f *fixture) apply(text string) error {
	var cfg rules.Config
	decoder := yaml.NewDecoder(strings.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&cfg); err != nil {
		return err
	}
	cfg.SetDirectory(f.dir)
	return f.Apply(cfg)
}

func (f *fixture) write(owner string, at time.Time, v float64, pairs ...string) {
	appender := f.engine.Storage().AppenderV2(tenant.NewContext(f.t.Context(), owner))
	_, err := appender.Append(0, labels.FromStrings(pairs...), 0, at.UnixMilli(), v, nil, nil, storage.AOptions{})
	require.NoError(f.t, err)
	require.NoError(f.t, appender.Commit())
}

func (f *fixture) holds(owner, query string) bool {
	result, err := f.engine.Instant(tenant.NewContext(f.t.Context(), owner), query, time.Now(), promql.QueryOptions{})
	require.NoError(f.t, err)
	defer result.Close()
	return len(result.Value.(prom.Vector)) > 0
}

func (f *fixture) await(owner, query string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); !f.holds(owner, query); time.Sleep(10 * time.Millisecond) {
		require.True(f.t, time.Now().Before(deadline), "%s never held", query)
	}
}

func (f *fixture) alert(owner string) *promrules.Alert {
	active := f.Groups(owner)[0].AlertingRules()[0].ActiveAlerts()
	require.Len(f.t, active, 1)
	return active[0]
}

func (f *fixture) measuredGroups() int {
	count, err := testutil.GatherAndCount(f.metrics, "prometheus_rule_group_rules")
	require.NoError(f.t, err)
	return count
}

func TestEachTenantsRulesReadAndWriteItsOwnSeries(t *testing.T) {
	f := newFixture(t)
	f.write("red", time.Now(), 1, "__name__", "m")
	f.write("blue", time.Now(), 10, "__name__", "m")
	f.file("shared.yml", "{record: doubled, expr: 2 * m}", "{record: answer, expr: '42', labels: {kind: scalar}}")
	require.NoError(t, f.apply("{red: {rule_files: [shared.yml]}, blue: {rule_files: ['*.yml', shared.yml]}}"))
	f.await("red", "doubled == 2")
	f.await("blue", "doubled == 20")
	f.await("blue", `answer{kind="scalar"} == 42`)
	require.False(t, f.holds(tenant.Default, "doubled"))
	require.Len(t, f.Groups("blue"), 1)
	require.Empty(t, f.Groups(tenant.Default))
	require.Equal(t, 2, f.measuredGroups())

	require.NoError(t, f.apply("{red: {rule_files: [shared.yml]}}"))
	require.Empty(t, f.Groups("blue"))
	require.Equal(t, 1, f.measuredGroups())
}

func TestABadConfigurationChangesNothing(t *testing.T) {
	f := newFixture(t)
	f.file("a.yml", "{record: old, expr: vector(1)}")
	require.NoError(t, f.apply("{a: {rule_files: [a.yml]}}"))
	f.file("a.yml", "{record: new, expr: vector(1)}")
	f.file("syntax.yml", "{record: r, expr: sum(}")
	f.file("key.yml", "{record: r, expression: up}")
	f.file("template.yml", "{alert: A, expr: up, annotations: {a: '{{ $nothing }}'}}")
	f.file("deep.yml", "{record: r, expr: '"+strings.Repeat("(", 300)+"1"+strings.Repeat(")", 300)+"'}")
	for other, want := range map[string]string{
		"z: {rule_files: [syntax.yml]}":                    "syntax.yml",
		"z: {rule_files: [key.yml]}":                       "expression",
		"z: {rule_files: [template.yml]}":                  "$nothing",
		"z: {rule_files: [deep.yml]}":                      "limit on query nesting",
		"z: {rule_files: [missing.yml]}":                   "missing.yml",
		"z: {rule_files: ['[']}":                           "syntax error in pattern",
		"z/z: {}":                                          "invalid tenant",
		"z: {external_labels: {'': x}}":                    "external_labels",
		"z: {alerting: {alertmanagers: [null]}}":           "is empty",
		"z: {alerting: {alertmanagers: [{shceme: http}]}}": "shceme",
		"z: {alerting: {alertmanagers: [{tls_config: {ca_file: missing.pem}}]}}":   "missing.pem",
		"z: {alerting: {alert_relabel_configs: [{action: replace, regex: '.*'}]}}": "target_label",
	} {
		require.ErrorContains(t, f.apply("{a: {rule_files: [a.yml]}, "+other+"}"), want)
		require.Equal(t, "old", f.Groups("a")[0].Rules()[0].Name())
		require.Empty(t, f.Groups("z"))
	}
	f.await("a", "old")
	require.NoError(t, f.apply("{a: {rule_files: [a.yml]}}"))
	f.await("a", "new unless old")
}

func TestAReloadKeepsPendingAlerts(t *testing.T) {
	f := newFixture(t)
	const alert = "{alert: A, expr: vector(1), for: 1h}"
	f.file("a.yml", alert)
	require.NoError(t, f.apply("{a: {rule_files: [a.yml]}}"))
	f.await("a", "ALERTS")
	since := f.alert("a").ActiveAt
	f.file("a.yml", alert, "{record: added, expr: vector(1)}")
	require.NoError(t, f.apply("{a: {rule_files: [a.yml]}}"))
	f.await("a", "added")
	require.Equal(t, since, f.alert("a").ActiveAt)
}

func TestForStateOutlivesTheManager(t *testing.T) {
	f := newFixture(t)
	f.file("a.yml", "{alert: A, expr: vector(1), for: 1h}")
	const cfg = "{old: {rule_files: [a.yml]}, young: {rule_files: [a.yml]}}"
	since := time.Now().Add(-2 * time.Hour).Truncate(time.Second)
	f.write("old", time.Now().Add(-time.Minute), float64(since.Unix()), "__name__", "ALERTS_FOR_STATE", "alertname", "A")
	for range 2 {
		require.NoError(t, f.apply(cfg))
		started := time.Now().UnixMilli()
		recent := " and on() timestamp(ALERTS) * 1000 > " + strconv.FormatInt(started, 10)
		f.await("old", `ALERTS{alertstate="firing"}`+recent)
		f.await("young", `ALERTS{alertstate="pending"}`+recent)
		require.True(t, since.Equal(f.alert("old").ActiveAt))
		f.Close()
		f.start()
	}
}

func TestCloseEndsEveryGoroutine(t *testing.T) {
	f := newFixture(t)
	before := goleak.IgnoreCurrent()
	f.file("a.yml", "{alert: A, expr: vector(0) > 1}")
	require.NoError(t, f.apply("{a: {rule_files: [a.yml]}}"))
	f.Close()
	goleak.VerifyNone(t, before)
	require.ErrorContains(t, f.apply("{}"), "closed")
}
