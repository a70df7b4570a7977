package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/e2e/harness"
)

type receivedAlert struct {
	Labels, Annotations map[string]string
	GeneratorURL        string
}

func awaitAlerts(t *testing.T, alertmanager *harness.Server, count int) []receivedAlert {
	t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; time.Sleep(100 * time.Millisecond) {
		var alerts []receivedAlert
		require.NoError(t, json.Unmarshal(alertmanager.Get("/api/v2/alerts"), &alerts))
		if len(alerts) == count {
			return alerts
		}
		require.True(t, time.Now().Before(deadline), "Alertmanager holds %v, not %d alerts", alerts, count)
	}
}

func TestAnAlertReachesAlertmanager(t *testing.T) {
	alertmanager := harness.Alertmanager(t, "")
	file := filepath.Join(t.TempDir(), "rules.yml")
	writeRules := func(threshold string) {
		require.NoError(t, os.WriteFile(file, []byte(`groups:
- name: ovens
  rules:
  - {record: "oven:max", expr: max by (oven) (temperature)}
  - {alert: Hot, expr: "oven:max > `+threshold+`", for: 2s, labels: {severity: page}, annotations: {summary: "{{ $labels.oven }} is at {{ $value }}"}}
`), 0o600))
	}
	writeRules("100")
	salar := harness.Salar(t, fmt.Sprintf(`rules:
  default:
    rule_files: [%q]
    evaluation_interval: 250ms
    external_labels: {site: bakery}
    alerting:
      alertmanagers:
      - static_configs: [{targets: [%q]}]
`, file, alertmanager.Addr))
	salar.Write(harness.Series{
		Labels: labels.FromStrings("__name__", "temperature", "oven", "left"), Times: []int64{time.Now().UnixMilli()}, Values: []float64{230},
	})
	require.Equal(t, receivedAlert{
		Labels:       map[string]string{"alertname": "Hot", "oven": "left", "severity": "page", "site": "bakery"},
		Annotations:  map[string]string{"summary": "left is at 230"},
		GeneratorURL: salar.URL + "/?query=oven%3Amax+%3E+100",
	}, awaitAlerts(t, alertmanager, 1)[0])

	// After a crash, the alert has still been active since the same second.
	since := salar.Query("scalar(ALERTS_FOR_STATE)", time.Now()).(*model.Scalar).Value
	salar.Await("timestamp(ALERTS_FOR_STATE) > ALERTS_FOR_STATE + 4")
	salar.Kill()
	salar.Start()
	salar.Await(fmt.Sprintf("timestamp(ALERTS_FOR_STATE) > %f and ALERTS_FOR_STATE == %s", float64(time.Now().UnixMilli())/1000, since))

	writeRules("300")
	require.NoError(t, salar.Signal(syscall.SIGHUP))
	awaitAlerts(t, alertmanager, 0)
	salar.Stop()
}

func TestTenantsShareAnAlertmanager(t *testing.T) {
	alertmanager := harness.Alertmanager(t, "")
	file := filepath.Join(t.TempDir(), "rules.yml")
	require.NoError(t, os.WriteFile(file, []byte(`groups: [{name: g, rules: [{alert: Same, expr: vector(1)}]}]`), 0o600))
	rules := fmt.Sprintf(`{rule_files: [%q], evaluation_interval: 250ms, alerting: {alertmanagers: [{static_configs: [{targets: [%q]}]}]}}`, file, alertmanager.Addr)
	harness.Salar(t, fmt.Sprintf(`rules: {default: %s, other: %s}`, rules, rules))
	alerts := awaitAlerts(t, alertmanager, 2)
	require.ElementsMatch(t, []string{"", "other"}, []string{alerts[0].Labels["tenant"], alerts[1].Labels["tenant"]})
}
