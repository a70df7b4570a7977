//go:build deploy && slow

package deploy

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/storage/cassandra/cassandratest"
)

// Three Cassandra nodes leave no room for other tests beside this one.
func TestComposeCluster(t *testing.T) {
	cassandra, err := cassandratest.Start(t.Context(), cassandratest.Options{Dir: t.TempDir(), Nodes: 3})
	require.NoError(t, err)
	t.Cleanup(cassandra.Kill)
	s := newStack(t, "cluster.yaml", "salar-1", "cassandra-1,cassandra-2,cassandra-3", cassandra.Hosts())
	s.makeSecrets()
	nodes := []*rig.Process{s.startSalar("salar-1"), s.startSalar("salar-2"), s.startSalar("salar-3")}
	requireRoundTrip(t, s.boxes["salar-3"].client(s.secret("salar-3", "/secrets/admin.token")), s.grafana())
	s.requireMonitored(len(nodes))
	for _, node := range nodes {
		require.NoError(t, node.Stop())
	}
}
