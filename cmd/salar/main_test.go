package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/config"
)

// execute runs a command in this process.
func execute(t *testing.T, args ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, diagnostics strings.Builder
	err = run(newParser(t.Context(), streams{strings.NewReader(""), &out, &diagnostics}), args)
	return out.String(), diagnostics.String(), err
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "salar.yaml")
	require.NoError(t, os.WriteFile(file, []byte("retention: 1h\nbuckets: 2\nmemory: 1GiB\nno_auth: true\nretention_size: 1GB\npromote: [a]"), 0o600))
	t.Setenv("SALAR_CONFIG", file)
	t.Setenv("SALAR_RETENTION", "2h")
	t.Setenv("SALAR_BUCKETS", "3")
	t.Setenv("SALAR_GRPC_LISTEN", "127.0.0.1:1")
	parsed, err := newParser(t.Context(), streams{}).Parse([]string{"serve", "--retention", "3h", "--retention-size", "0", "--promote", "b,c"})
	require.NoError(t, err)
	got, err := parsed.Selected().Target.Addr().Interface().(*serveCommand).load()
	require.NoError(t, err)

	want := config.Default()
	want.Retention, want.Buckets, want.Memory, want.NoAuth = config.Duration(3*time.Hour), 3, 1<<30, true
	want.GRPCListen, want.Promote = "127.0.0.1:1", []string{"b", "c"}
	require.Equal(t, want, got)
}

func TestTokenPrintsAnEntryThatAdmitsIt(t *testing.T) {
	stdout, stderr, err := execute(t, "token", "--tenant", "*", "--rights", "admin")
	require.NoError(t, err)
	secret := strings.TrimSpace(stdout)
	require.NotContains(t, stderr, secret)
	var cfg config.Config
	require.NoError(t, yaml.Unmarshal([]byte(stderr), &cfg))
	require.Len(t, cfg.Tokens, 1)
	policy, err := access.NewPolicy(access.Settings{Tokens: cfg.Tokens})
	require.NoError(t, err)
	headers := map[string][]string{"Api-Key": {secret}}
	_, refusal := policy.Admit(t.Context(), access.Need{Right: access.Admin, WholeServer: true}, "", func(name string) []string { return headers[name] })
	require.Nil(t, refusal)

	_, _, err = execute(t, "token", "--rights", "everything")
	require.ErrorContains(t, err, "write, read and admin")
}

func TestVersion(t *testing.T) {
	stdout, _, err := execute(t, respell([]string{"--version"})...)
	require.NoError(t, err)
	require.Regexp(t, `^salar \d+\.\d+\.\d+`, stdout)
}

func TestAMalformedCommandLinePointsToTheHelp(t *testing.T) {
	for line, want := range map[string]string{"frob": "`salar --help`", "query sum by x": "`salar query --help`", "serve --log-level loud": "`salar serve --help`"} {
		_, _, err := execute(t, strings.Fields(line)...)
		require.ErrorContains(t, err, want)
	}
	require.Equal(t, []string{"query", "--help"}, respell([]string{"help", "query"}))
}
