//go:build deploy

package deploy

import (
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/e2e/harness"
)

func TestSystemdAcceptsTheUnit(t *testing.T) {
	t.Parallel()
	// systemd-analyze wants the program to be installed.
	machine := newSandbox(t)
	machine.write("salar.service", strings.Replace(readFile(t, deployDir, "systemd/salar.service"), "/usr/local/bin/salar", "/bin/true", 1))
	unit := machine.place("salar.service")
	require.Empty(t, tool(t, "systemd-analyze", "verify", "--recursive-errors=no", unit))
	tool(t, "systemd-analyze", "security", "--offline=true", "--threshold=15", unit)
}

func TestTheUnitStartsReloadsAndStops(t *testing.T) {
	t.Parallel()
	setting := func(key string) string {
		match := regexp.MustCompile(`(?m)^` + key + `=(.*)$`).FindStringSubmatch(readFile(t, deployDir, "systemd/salar.service"))
		require.NotNil(t, match, key)
		return match[1]
	}
	machine := newSandbox(t)
	machine.write("/etc/salar/salar.yaml", readFile(t, deployDir, "systemd/salar.yaml"))
	command := strings.Fields(strings.TrimPrefix(setting("ExecStart"), "/usr/local/bin/"))
	server := machine.start(command, nil, "http://127.0.0.1:9470/-/ready")
	requireRoundTrip(t, machine.client(""), machine.client(""))
	require.DirExists(t, machine.place("/var/lib/"+setting("StateDirectory")+"/store"), "the one folder that the unit may write to")

	reload := exec.CommandContext(t.Context(), "sh", "-c", setting("ExecReload"))
	reload.Env = []string{"MAINPID=" + strconv.Itoa(server.Pid())}
	require.NoError(t, reload.Run())
	require.Eventually(t, func() bool { return strings.Contains(server.Log(), "reloaded the configuration") }, harness.Patience, 10*time.Millisecond)
	require.NoError(t, server.Stop())
}
