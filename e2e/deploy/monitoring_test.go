//go:build deploy

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

// An expression is a panel's or an alert's query.
type expression struct {
	title, query string
	// text shows the answer's labels: a legend, or an alert's summary.
	text string
}

func dashboardExpressions(t *testing.T) (all []expression) {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, deployDir, "monitoring/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$job", "salar", "$instance", ".+", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, expression{panel.Title, variables.Replace(target.Expr), target.LegendFormat})
		}
	}
	require.NotEmpty(t, all)
	return all
}

func alertExpressions(t *testing.T) (all []expression) {
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations struct{ Summary string }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(readFile(t, deployDir, "monitoring/alerts.yml")), &file))
	for _, group := range file.Groups {
		for _, rule := range group.Rules {
			all = append(all, expression{rule.Alert, rule.Expr, rule.Annotations.Summary})
		}
	}
	require.NotEmpty(t, all)
	return all
}

func TestDashboardAndAlertsFitWhatSalarExports(t *testing.T) {
	t.Parallel()
	rules := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(rules, []byte("groups: [{name: g, interval: 1s, rules: [{record: one, expr: vector(1)}]}]"), 0o600))
	config := fmt.Sprintf("rules: {default: {rule_files: [%q], alerting: {alertmanagers: [static_configs: [targets: [%q]]]}}}",
		rules, harness.Alertmanager(t, "").Addr)
	node := harness.NewSalar(t, "", "--engine", emulatedEngine)
	node.Env = []string{emulatorVariable + "=" + harness.Salar(t, "").GRPCAddr}
	servers := []*harness.Server{harness.Salar(t, config), node.Start()}
	var targets []string
	for _, server := range servers {
		targets = append(targets, server.Addr)
	}
	prometheus := harness.Prometheus(t, fmt.Sprintf(
		"scrape_configs: [{job_name: salar, scrape_interval: 500ms, static_configs: [{targets: [%s]}]}]", strings.Join(targets, ", ")))

	prometheus.Await("count_over_time(prometheus_notifications_dropped_total[1m]) > 2 and on () count(salar_build_info) == 2")
	for _, alert := range alertExpressions(t) {
		if alert.title != "SalarDiskFilling" { // That depends on the machine.
			require.Empty(t, prometheus.Query(alert.query, time.Now()), "%s fires on a healthy server", alert.title)
		}
	}

	// Counters with labels appear at their first event, and rates need a second.
	for range 2 {
		for _, server := range servers {
			provoke(t, server)
		}
		prometheus.Await(fmt.Sprintf("min(timestamp(up)) > %d", time.Now().Unix()+1))
	}
	for _, e := range slices.Concat(dashboardExpressions(t), alertExpressions(t)) {
		answer := prometheus.Query(loosen(t, prometheus, e), time.Now()).(model.Vector)
		if !assert.NotEmpty(t, answer, e.title) {
			continue
		}
		for _, shown := range regexp.MustCompile(`(?:\{\{|\$labels\.)(\w+)`).FindAllStringSubmatch(e.text, -1) {
			assert.Contains(t, answer[0].Metric, model.LabelName(shown[1]), e.title)
		}
	}
}

// provoke stores a point, has one refused, and makes a good, a bad and a forbidden query.
func provoke(t *testing.T, s *harness.Server) {
	now := time.Now()
	require.ErrorContains(t, s.Send(t.Context(), rig.RemoteWrite1, harness.Encode(harness.Series{
		Labels: labels.FromStrings("__name__", "m"), Times: []int64{now.UnixMilli(), now.AddDate(1, 0, 0).UnixMilli()}, Values: []float64{1, 2},
	})), "HTTP 400")
	s.Query("m", now)
	requireStatus(t, http.StatusBadRequest, s.Client, http.MethodGet, "/api/v1/query?query=(")
	requireStatus(t, http.StatusForbidden, rig.Client{URL: s.URL, Header: http.Header{"Origin": {"https://site.example"}}}, http.MethodPost, "/api/v1/write")
}

// loosen checks that each metric exists with the labels that are matched, and returns the query
// without its thresholds and matchers. That has an answer unless its operands fail to pair up.
func loosen(t *testing.T, prometheus *harness.Server, e expression) string {
	expr, err := parser.NewParser(parser.Options{}).ParseExpr(e.query)
	require.NoError(t, err, e.title)
	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		switch node := node.(type) {
		case *parser.BinaryExpr:
			node.ReturnBool = node.Op.IsComparisonOperator()
		case *parser.VectorSelector:
			for _, matcher := range node.LabelMatchers {
				exported := prometheus.Query(fmt.Sprintf(`%s{%s!=""}`, node.Name, strings.Replace(matcher.Name, model.MetricNameLabel, "job", 1)), time.Now())
				assert.NotEmpty(t, exported, "%s: no %s has the label %s", e.title, node.Name, matcher.Name)
			}
			node.LabelMatchers = nil
		}
		return nil
	})
	return expr.String()
}
