package config

import (
	"cmp"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/series"
)

// check reads a file's text and returns the first fault that a server would find in it.
func check(text string) (*Config, error) {
	c, err := parse([]byte(text), "/etc/salar")
	if err != nil {
		return nil, err
	}
	_, policyErr := c.StorePolicy()
	_, urlErr := c.External()
	_, tlsErr := c.ServerTLS()
	return c, cmp.Or(c.Validate(), policyErr, urlErr, tlsErr)
}

func TestEmptyFileGivesTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing yet\n", "---\n", "limits: {}"} {
		c, err := check(text)
		require.NoError(t, err)
		require.Equal(t, Default(), c)
	}
}

func TestValuesAreRead(t *testing.T) {
	c, err := check(`
data: store
memory: 2GiB
log_level: warn
retention: 90d
retention_size: 500GB
retention_rules:
  - {tenant: audit, retention: 0}
  - {selector: 'debug_requests{job="api"}', retention: 1w}
limits: {label_value: 4096, tenants: 7}
otlp: {drop_resource_attributes: []}
rules: {default: {rule_files: [alerts.yaml]}}
`)
	require.NoError(t, err)
	require.Equal(t, "/etc/salar/store", c.Data)
	require.Equal(t, []string{"/etc/salar/alerts.yaml"}, c.Rules["default"].RuleFiles)
	require.EqualValues(t, 2<<30, c.Memory)
	require.Equal(t, slog.LevelWarn, c.LogLevel)
	require.Equal(t, []string{}, c.OTLP.DropResourceAttributes)
	policy, err := c.StorePolicy()
	require.NoError(t, err)
	require.Equal(t, series.Policy{
		Limits:    series.Limits{LabelValueBytes: 4096, Tenants: 7},
		Retention: 90 * 24 * time.Hour, RetentionSize: 500e9,
		RetentionRules: []series.RetentionRule{{Tenant: "audit"}, {Retention: 7 * 24 * time.Hour, Matchers: []*labels.Matcher{
			labels.MustNewMatcher(labels.MatchEqual, "job", "api"), labels.MustNewMatcher(labels.MatchEqual, "__name__", "debug_requests"),
		}}},
	}, policy)
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"retension: 1d":                                       `line 1: unknown key "retension"`,
		"limits: {serie: 1}":                                  `unknown key "serie"`,
		"tokens: [{token: x}]":                                `unknown key "token"`,
		"tls_server_config: {certfile: x}":                    `unknown key "certfile"`,
		"rules: {default: {rule_file: x}}":                    `unknown key "rule_file"`,
		"buckets: 1\nbuckets: 2":                              "already defined",
		"buckets: 1\n---\ntokens: []":                         "one YAML document",
		"retention: 30":                                       "not a duration",
		"retention: -1d":                                      "not a duration",
		"retention_size: 1,5GB":                               "not a size",
		"retention: 6m":                                       "minutes, not months",
		"rollup_retention: 24m":                               "minutes, not months",
		"retention_rules: [{tenant: a, retention: 1m}]":       "minutes, not months",
		"retention_size: 500":                                 "give it a unit",
		"retention_size: -1":                                  "not a size",
		"retention_size: 10EiB":                               "not a size",
		"memory: 512":                                         "at least 256 MiB",
		"engine: cassandra":                                   "engine must be",
		"advertise: a:1":                                      "set engine too",
		"{engine: 'cassandra://a/b', advertise: a}":           "a host and port",
		"{engine: 'cassandra://a/b', advertise: '0.0.0.0:1'}": "a host and port",
		"{engine: 'cassandra://a/b', retention_size: 1GB}":    "needs the embedded engine",
		"log_format: xml":                                     "text or json",
		"listen: ''":                                          "cannot be empty",
		"limits: {series: -1}":                                "limits.series cannot be negative",
		"limits: {connections: 0}":                            "cannot be zero",
		"external_url: metrics.example":                       "plain URL",
		"external_url: https://a:b@metrics.example":           "plain URL",
		"retention_rules: [{tenant: a}]":                      "rule 1: it needs a retention",
		"retention_rules: [{retention: 1d}]":                  "a tenant, a selector or both",
		"retention_rules: [{tenant: '*', retention: 1d}]":     "leave the tenant out",
		"retention_rules: [{selector: 'a+b', retention: 1d}]": "parse error",
		"tls_server_config: {cert_file: a}":                   "key_file",
		"tls_server_config: {client_allowed_sans: [a]}":       "RequireAndVerifyClientCert",
	} {
		_, err := check(text)
		require.ErrorContains(t, err, want, text)
	}
}

func TestReloadKeepsWhatNeedsARestart(t *testing.T) {
	next, err := check("listen: 127.0.0.1:1\nretention: 1s\nlimits: {series: 5, query_time: 1s}")
	require.NoError(t, err)
	require.Equal(t, []string{"listen", "limits.query_time"}, next.KeepFixed(Default()))
	want := Default()
	want.Retention, want.Limits.Series = Duration(time.Second), 5
	require.Equal(t, want, next)
}

func TestManualHasValidExamples(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	require.NoError(t, err)
	examples := strings.Split(string(manual), "```yaml\n")[1:]
	require.NotEmpty(t, examples)
	for _, example := range examples {
		text, _, _ := strings.Cut(example, "```")
		_, err := parse([]byte(text), "/")
		require.NoError(t, err, text)
	}
}
