package cassandra

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestURL(t *testing.T) {
	t.Setenv(UserVariable, "")
	t.Setenv(PasswordVariable, "")
	at, err := parseURL("cassandra://me:p%40ss+:@a,b.example:9142,[::1],[::2]:1/metrics_1?datacenter=eu%20west&replication=5")
	require.NoError(t, err)
	require.Equal(t, location{
		hosts: []string{"a", "b.example:9142", "::1", "[::2]:1"}, keyspace: "metrics_1", dataCentre: "eu west",
		replication: 5, user: "me", password: "p@ss+:",
	}, at)

	for _, option := range []string{"tls=true", "tls_ca=ca.pem", "tls_server_name=db"} {
		at, err = parseURL("cassandra://a/k?" + option)
		require.NoError(t, err)
		require.True(t, at.tls.EnableHostVerification, option)
	}

	for bad, want := range map[string]string{
		"cassandra://me:secret@a":                   "a Cassandra URL is",
		"cassandra://me:secret@a,/k":                "a Cassandra URL is",
		"cassandra://me:secret/x@a/k":               "a Cassandra URL is",
		`cassandra://me:secret@a/k";DROP`:           "a Cassandra URL is",
		"cassandra://me:secret%zz@a/k":              "percent-encoded",
		"cassandra://a/k?password=secret":           "takes these options",
		"cassandra://a/k?tls_ca=":                   "takes these options",
		"cassandra://a/k?replication=secret":        "above zero",
		"cassandra://a/k?replication=0":             "above zero",
		"cassandra://a/k?tls=secret":                "true or false",
		"cassandra://a/k?tls=false&tls_ca=x":        "true or false",
		"cassandra://me@a/k":                        "both a user and a password",
		"cassandra://me:secret@a/k?password_file=x": "not in both",
		"cassandra://me@a/k?password_file=missing":  "reading Cassandra's password",
	} {
		_, err := parseURL(bad)
		require.ErrorContains(t, err, want, bad)
		require.NotContains(t, err.Error(), "secret")
	}
}

func TestCredentialsFromElsewhere(t *testing.T) {
	file := filepath.Join(t.TempDir(), "password")
	require.NoError(t, os.WriteFile(file, []byte("from a file\n"), 0o600))
	t.Setenv(UserVariable, "variable")
	t.Setenv(PasswordVariable, "from a variable")
	for url, want := range map[string][2]string{
		"cassandra://a/k":                          {"variable", "from a variable"},
		"cassandra://me@a/k?password_file=" + file: {"me", "from a file"},
		"cassandra://me:inline@a/k":                {"me", "inline"},
	} {
		at, err := parseURL(url)
		require.NoError(t, err)
		require.Equal(t, want, [2]string{at.user, at.password})
	}
}
