package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/e2e/harness"
)

// TestTablesTour runs the console blocks of docs/tables.md and compares what they print.
func TestTablesTour(t *testing.T) {
	if _, err := exec.LookPath("cbt"); err != nil {
		t.Skip("cbt, from the Google Cloud CLI, is not on the path")
	}
	doc, err := os.ReadFile("../docs/tables.md")
	require.NoError(t, err)
	s := harness.Salar(t, "")
	addresses := strings.NewReplacer("127.0.0.1:9470", s.Addr, "127.0.0.1:9471", s.GRPCAddr)
	var script, want strings.Builder
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(string(doc), -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				script.WriteString(addresses.Replace(command))
			} else {
				want.WriteString(line)
			}
		}
	}
	require.NotEmpty(t, want.String())

	shell := exec.CommandContext(t.Context(), "sh", "-ec", script.String())
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "BIGTABLE_EMULATOR_HOST=" + s.GRPCAddr}
	got, err := shell.CombinedOutput()
	require.NoError(t, err, "%s", got)
	require.Equal(t, want.String(), strings.ReplaceAll(string(got), "\n\n", "\n"))
}
