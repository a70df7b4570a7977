package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/e2e/harness"
)

func TestASecondServerIsToldWhatIsInUse(t *testing.T) {
	s := harness.Salar(t, "")
	for want, args := range map[string][]string{
		s.DataDir + " is in use by another Salar process": {"--data", s.DataDir, "--listen", "127.0.0.1:0"},
		s.Addr + " is already in use":                     {"--data", t.TempDir(), "--listen", s.Addr},
	} {
		second := harness.Run(t, append([]string{"serve", "--grpc-listen", "127.0.0.1:0"}, args...)...)
		require.NotZero(t, second.Code)
		require.Contains(t, second.Stderr, want)
	}
	s.Stop()
}

func TestHangupReloadsTheConfiguration(t *testing.T) {
	s := harness.Salar(t, "log_level: info")
	reload := func(text, logged string) {
		require.NoError(t, os.WriteFile(s.ConfigFile, []byte(text), 0o600))
		require.NoError(t, s.Signal(syscall.SIGHUP))
		require.Eventually(t, func() bool { return strings.Contains(s.Log(), logged) }, harness.Patience, 10*time.Millisecond)
	}
	token := harness.Run(t, "token")
	secret := strings.TrimSpace(token.Stdout)
	reload(token.Stderr, "reloaded the configuration")
	reload("tokenz: []", "the old one stays in force")

	_, err := s.Do(t.Context(), http.MethodGet, "/api/v1/labels", nil, nil)
	require.ErrorContains(t, err, "send a token")
	s.Header = http.Header{"Authorization": {"Bearer " + secret}}
	s.Get("/api/v1/labels")
	s.Stop()
	require.NotContains(t, s.Log(), secret)
}
