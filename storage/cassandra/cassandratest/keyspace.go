package cassandratest

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"
)

// SharedURL returns the engine URL of the keyspace that tests share on the cluster that
// HostsVariable names, and skips the test if there is none. Use it through a Namespace.
func SharedURL(t testing.TB) string {
	hosts := os.Getenv(HostsVariable)
	if hosts == "" {
		t.Skipf("needs Cassandra: run make cassandra-test, or set %s", HostsVariable)
	}
	return "cassandra://" + hosts + "/salar_test"
}

// URL is like SharedURL, with a new keyspace.
func URL(t testing.TB) string { return SharedURL(t) + "_" + strings.ToLower(rand.Text()) }
