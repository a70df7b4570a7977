package manual

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/e2e/harness"
)

//go:embed prelude.sh
var prelude string

// A desk is what a reader of the manual has: a Salar, a Prometheus, and a folder with the files
// that the examples name.
type desk struct {
	salar          *harness.Server
	dir, bin       string
	snapshot       string
	localAddresses *strings.Replacer
}

func newDesk(t *testing.T) *desk {
	prometheus := harness.Prometheus(t, "")
	prometheus.Write(harness.Series{Labels: labels.FromStrings("__name__", "up"), Times: []int64{time.Now().UnixMilli()}, Values: []float64{1}})
	snapshot, err := prometheus.API().Snapshot(t.Context(), false)
	require.NoError(t, err)

	d := &desk{salar: harness.Salar(t, ""), dir: t.TempDir(), bin: t.TempDir()}
	d.snapshot = filepath.Join(prometheus.DataDir, "snapshots", snapshot.Name)
	d.localAddresses = strings.NewReplacer(
		"127.0.0.1:9470", d.salar.Addr, "localhost:9470", d.salar.Addr, "https://metrics.example.com", d.salar.URL,
		"127.0.0.1:9090", prometheus.Addr, "localhost:9090", prometheus.Addr,
		// Salar's export stands in for VictoriaMetrics's, which has the same form. No alert is sent.
		"127.0.0.1:8428", d.salar.Addr, "127.0.0.1:9093", d.salar.Addr, "alertmanager:9093", d.salar.Addr,
		"/backups/", d.dir+"/backups/", "/var/lib/", d.dir+"/lib/", "seconds=20", "seconds=1")

	// An example can run nothing else, so that none installs or changes anything.
	t.Setenv("PATH", harness.Path(t))
	for _, program := range []string{"salar", "curl", "gzip", "grep", "cat", "sleep"} {
		path, err := exec.LookPath(program)
		require.NoError(t, err)
		require.NoError(t, os.Symlink(path, filepath.Join(d.bin, program)))
	}
	d.writeImports(t)
	d.writeCertificates(t)
	return d
}

func (d *desk) write(t *testing.T, name, content string) {
	path := filepath.Join(d.dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

// writeImports makes files of the manual's own samples.
func (d *desk) writeImports(t *testing.T) {
	p := readPage(t, repository+"/docs/import-export.md")
	d.write(t, "readings.csv", p.blocks("csv")[0])
	d.write(t, "wide.csv", p.blocks("csv")[1])
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(p.blocks("json")[0]))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	d.write(t, "history.jsonl.gz", compressed.String())
}

func (d *desk) writeCertificates(t *testing.T) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	d.write(t, "salar.crt", certificate)
	d.write(t, "clients.crt", certificate)
	d.write(t, "salar.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}

func (d *desk) localize(t *testing.T, example string) string {
	example = d.localAddresses.Replace(regexp.MustCompile(`\S*/snapshots/\S+`).ReplaceAllString(example, d.snapshot))
	for _, host := range findAll(`://([^:/\s]+)`, example) {
		require.Equal(t, "127.0.0.1", host, "an example may reach only this test's servers")
	}
	return example
}

func (d *desk) shell(t *testing.T, script string, env ...string) string {
	root, err := filepath.Abs(repository)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", prelude+script)
	cmd.Dir = d.dir
	cmd.Env = append(env, "PATH="+d.bin, "FULL_PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"), "REPOSITORY="+root, "TMPDIR="+d.dir,
		"SALAR_SERVER="+d.salar.URL, "SALAR_LISTEN=127.0.0.1:0", "SALAR_GRPC_LISTEN=127.0.0.1:0")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, output)
	return string(output)
}

// runCommands runs a block that uses Salar, curl or the build. Others install or start other programs.
func (d *desk) runCommands(t *testing.T, block string) {
	const command = `(?m)^((?:\w+=\S+ +)*(?:salar|curl|make|go) (?:.*\\\n)*.*)$`
	switch {
	case regexp.MustCompile(`cassandra://|bigtable://|--engine`).MatchString(block):
		d.shell(t, strings.Join(findAll(command, block), "\n"), "PARSE_ONLY=1")
	case len(findAll(command, block)) > 0:
		d.shell(t, d.localize(t, block))
	}
}

// loadConfiguration starts the program that a block configures, if that is Salar or Prometheus.
func (d *desk) loadConfiguration(t *testing.T, block string) {
	var keys map[string]any
	require.NoError(t, yaml.Unmarshal([]byte(block), &keys), block)
	has := func(names ...string) bool {
		return slices.ContainsFunc(slices.Collect(maps.Keys(keys)), func(key string) bool { return slices.Contains(names, key) })
	}
	switch {
	case has("exporters", "apiVersion", "engine"):
	case has("remote_write", "remote_read"):
		harness.Prometheus(t, d.localize(t, block)).Stop()
	case has("groups"):
		d.write(t, "example.yml", block)
		d.loadConfiguration(t, "rules: {default: {rule_files: [example.yml]}}")
	default:
		d.write(t, "salar.yaml", d.localize(t, block))
		d.shell(t, "salar serve --config salar.yaml --data configured")
	}
}

func TestExamplesRun(t *testing.T) {
	d, demo := newDesk(t), harness.Salar(t, "", "--demo")
	for _, p := range readPages(t) {
		t.Run(p.name(), func(t *testing.T) {
			for _, block := range p.blocks("sh") {
				d.runCommands(t, block)
			}
			for _, block := range p.blocks("yaml") {
				d.loadConfiguration(t, block)
			}
			for _, command := range findAll("`(make [^`]+)`", p.prose()) {
				d.shell(t, command)
			}
			for _, query := range findAll("`(SELECT [^`…]+ FROM Metric[^`…]*)`", p.prose()) {
				_, err := demo.Do(t.Context(), "GET", "/api/v1/nrql?query="+url.QueryEscape(query), nil, nil)
				require.NoError(t, err, query)
			}
		})
	}

	// What the pages say that their examples store.
	d.shell(t, "salar import wide.csv")
	for _, selector := range []string{`temperature{host="web-1"}`, `cpu_load{host="web-1"}`, `up{host="web-1",job="api"}`, `up{cluster="paris"}`, "room_temperature", "job_time_sum"} {
		require.Contains(t, d.shell(t, "salar export '"+selector+"'"), `"values"`, selector)
	}
	require.DirExists(t, d.dir+"/lib/salar/store", "the restored backup")
}
