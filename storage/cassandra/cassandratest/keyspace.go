package cassandratest

import (
	"crypto/rand"
	"os"
	"strings"
	"testing"
)

// URL returns the engine URL of a new keyspace on the cluster that HostsVariable names, and skips
// the test if there is none.
func URL(t testing.TB) string {
	hosts := os.Getenv(HostsVariable)
	if hosts == "" {
		t.Skipf("needs Cassandra: run make cassandra-test, or set %s", HostsVariable)
	}
	return "cassandra://" + hosts + "/test_" + strings.ToLower(rand.Text())
}
