// Package harness runs the real salar binary and its peers for the end-to-end tests. Each server
// listens on a free loopback port, ends with its test, and shows its log if the test fails.
package harness

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
)

const (
	// peersVariable names the folder of the peers' programs, if that is not the repository's bin.
	peersVariable = "SALAR_TEST_BIN"
	// salarVariable passes the folder of the freshly built salar from Main to the tests.
	salarVariable = "SALAR_TEST_BUILD"

	// Patience bounds every wait. It is long because a busy machine is not a failure.
	Patience = 2 * time.Minute
)

// Main builds salar from this tree and runs the tests. A package's TestMain calls it.
func Main(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "salar-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", dir, "./cmd/salar")
	build.Dir = repository()
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build salar: %w\n%s", err, output)
	}
	if err := os.Setenv(salarVariable, dir); err != nil {
		return err
	}
	m.Run() // The testing package exits with its result once TestMain returns.
	return nil
}

func repository() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

func salarDir(t testing.TB) string {
	dir := os.Getenv(salarVariable)
	require.NotEmpty(t, dir, "TestMain must call harness.Main")
	return dir
}

// Path returns a PATH that starts with the freshly built salar and its peers.
func Path(t testing.TB) string {
	return strings.Join([]string{salarDir(t), peersDir(), os.Getenv("PATH")}, string(os.PathListSeparator))
}

func peersDir() string {
	if dir := os.Getenv(peersVariable); dir != "" {
		return dir
	}
	return filepath.Join(repository(), "bin")
}

// Server is a running program. Its methods fail the test on an error; those of the embedded
// Process and Client return it instead, and so suit other goroutines and expected failures.
type Server struct {
	*rig.Server
	t testing.TB
}

// Salar starts `salar serve` on an empty store. The configuration may be empty.
func Salar(t testing.TB, config string, args ...string) *Server {
	t.Helper()
	return NewSalar(t, config, args...).Start()
}

// NewSalar prepares a server without starting it, so that a test can fill DataDir or set Env.
func NewSalar(t testing.TB, config string, args ...string) *Server {
	t.Helper()
	return prepare(t, rig.Salar, rig.Spec{Bin: salarDir(t), Config: config, Args: args})
}

// Prometheus starts a Prometheus, with its remote-write and OTLP receivers and admin API on.
func Prometheus(t testing.TB, config string, args ...string) *Server {
	t.Helper()
	return prepare(t, rig.Prometheus, rig.Spec{Bin: peersDir(), Config: config, Args: args}).Start()
}

// NodeExporter starts a node exporter.
func NodeExporter(t testing.TB, args ...string) *Server {
	t.Helper()
	return prepare(t, rig.NodeExporter, rig.Spec{Bin: peersDir(), Args: args}).Start()
}

// Alertmanager starts an Alertmanager. With an empty configuration it only lists its alerts.
func Alertmanager(t testing.TB, config string, args ...string) *Server {
	t.Helper()
	return prepare(t, rig.Alertmanager, rig.Spec{Bin: peersDir(), Config: config, Args: args}).Start()
}

func prepare(t testing.TB, newServer func(rig.Spec) (*rig.Server, error), spec rig.Spec) *Server {
	t.Helper()
	spec.Dir = t.TempDir()
	server, err := newServer(spec)
	require.NoError(t, err)
	require.FileExists(t, server.Path, "`make e2e` builds the peers")
	t.Cleanup(func() {
		server.Kill()
		if t.Failed() {
			t.Logf("log of %s at %s:\n%s", server.Name(), server.Addr, server.LogTail(100))
		}
	})
	return &Server{Server: server, t: t}
}

// Start runs a new, stopped or killed server on its own ports and data, and waits until it is ready.
func (s *Server) Start() *Server {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), Patience)
	defer cancel()
	require.NoError(s.t, s.Process.Start(ctx))
	return s
}

// Stop shuts the server down and requires a clean exit. Kill is the unclean way.
func (s *Server) Stop() {
	s.t.Helper()
	require.NoError(s.t, s.Process.Stop())
}

// Restart stops the server cleanly and starts it again.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}

// Outcome is what a command printed and how it exited.
type Outcome struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a salar command to its end.
func Run(t testing.TB, args ...string) Outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, filepath.Join(salarDir(t), "salar"), args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	require.NoError(t, ctx.Err(), "salar %v did not end:\n%s", args, &stderr)
	return Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}
