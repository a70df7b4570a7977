package api_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/rules"
)

const ruleFile = `groups:
- name: first
  interval: 50ms
  rules:
  - {record: one, expr: vector(1)}
  - {alert: Always, expr: vector(2), for: 1h, labels: {severity: page}, annotations: {summary: "It is {{ $value }}."}}
- name: second
  rules:
  - {record: two, expr: vector(2)}
`

func newRulesFixture(t *testing.T) *fixture {
	f := newFixture(t)
	file := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(file, []byte(ruleFile), 0o600))
	require.NoError(t, f.rules.Apply(rules.Config{f.tenant: {RuleFiles: []string{file}}}))
	return f
}

func TestRulesAndAlertsAreListedForTheirTenant(t *testing.T) {
	f := newRulesFixture(t)
	var active v1.AlertsResult
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		var err error
		active, err = f.client().Alerts(t.Context())
		require.NoError(c, err)
		require.Len(c, active.Alerts, 1)
	}, time.Minute, 10*time.Millisecond)
	alert := active.Alerts[0]
	require.Equal(t, v1.Alert{
		ActiveAt: alert.ActiveAt, State: v1.AlertStatePending, Value: "2e+00",
		Labels: model.LabelSet{"alertname": "Always", "severity": "page"}, Annotations: model.LabelSet{"summary": "It is 2."},
	}, alert)

	listed, err := f.client().Rules(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, listed.Groups, 2)
	require.Equal(t, []float64{0.05, 60}, []float64{listed.Groups[0].Interval, listed.Groups[1].Interval})
	recording, alerting := listed.Groups[0].Rules[0].(v1.RecordingRule), listed.Groups[0].Rules[1].(v1.AlertingRule)
	require.Equal(t, []any{"one", "vector(1)", v1.RuleHealth("ok")}, []any{recording.Name, recording.Query, recording.Health})
	require.Equal(t, []any{"pending", 3600.0, []*v1.Alert{&alert}}, []any{alerting.State, alerting.Duration, alerting.Alerts})
	require.Contains(t, f.data("rules", "exclude_alerts", "true"), `"alerts":null`)

	require.Equal(t, `{"groups":[]}`, f.as("other").data("rules"))
	require.Equal(t, `{"alerts":[]}`, f.as("other").data("alerts"))
}

func TestRulesAreFilteredAndPaged(t *testing.T) {
	f := newRulesFixture(t)
	list := func(params ...string) (names []string, next string) {
		var page struct {
			Groups         []struct{ Rules []struct{ Name string } }
			GroupNextToken string
		}
		require.NoError(t, json.Unmarshal([]byte(f.data("rules", params...)), &page))
		for _, group := range page.Groups {
			for _, rule := range group.Rules {
				names = append(names, rule.Name)
			}
		}
		return names, page.GroupNextToken
	}
	_, token := list("group_limit", "1")
	for _, tc := range []struct{ params, want []string }{
		{[]string{"type", "record"}, []string{"one", "two"}},
		{[]string{"type", "Alert"}, []string{"Always"}},
		{[]string{"rule_name[]", "two", "rule_name[]", "Always"}, []string{"Always", "two"}},
		{[]string{"rule_group[]", "second"}, []string{"two"}},
		{[]string{"file[]", "other.yml"}, nil},
		{[]string{"match[]", `{severity="page"}`}, []string{"Always"}},
		{[]string{"group_limit", "1"}, []string{"one", "Always"}},
		{[]string{"group_limit", "1", "group_next_token", token}, []string{"two"}},
	} {
		got, _ := list(tc.params...)
		require.Equal(t, tc.want, got, tc.params)
	}
	for _, params := range [][]string{{"type", "both"}, {"group_limit", "0"}, {"group_next_token", token}, {"group_limit", "1", "group_next_token", "gone"}} {
		status, body := f.get("rules", params...)
		require.Equal(t, http.StatusBadRequest, status, body)
	}
}
