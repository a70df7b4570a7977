//go:build deploy

// Package deploy tests the files under deploy/. No container engine is needed: each program runs
// as a process, with the arguments, variables and files that its container would have.
package deploy

import (
	"bytes"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

const (
	deployDir = "../../deploy"

	// With this variable, another Salar's table API serves as the nodes' engine.
	emulatorVariable = "BIGTABLE_EMULATOR_HOST"
	emulatedEngine   = "bigtable://test/test"
)

func TestMain(m *testing.M) { harness.Main(m) }

// tool runs a program in deploy/ and returns its output. It may neither fail nor warn.
func tool(t *testing.T, name string, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Stderr = deployDir, &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s %v\n%s%s", name, args, output, &stderr)
	require.Empty(t, stderr.String(), "%s %v", name, args)
	return output
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(text)
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

// requireRoundTrip writes a sample through one client and finds it through another.
func requireRoundTrip(t *testing.T, writer, reader rig.Client) {
	t.Helper()
	require.NoError(t, writer.Send(t.Context(), rig.RemoteWrite1, harness.Encode(harness.Series{
		Labels: labels.FromStrings("__name__", "deployed"), Times: []int64{time.Now().UnixMilli()}, Values: []float64{4711},
	})))
	reply, err := reader.Do(t.Context(), http.MethodGet, "/api/v1/query?query=deployed", nil, nil)
	require.NoError(t, err)
	require.Contains(t, string(reply), `"4711"`)
}

func requireStatus(t *testing.T, want int, client rig.Client, method, path string) {
	t.Helper()
	_, err := client.Do(t.Context(), method, path, nil, nil)
	var refusal *rig.StatusError
	require.ErrorAs(t, err, &refusal, "%s %s", method, path)
	require.Equal(t, want, refusal.Code, "%s %s", method, path)
}
