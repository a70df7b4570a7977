package promql

import (
	"crypto/rand"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/cassandra"
	"github.com/salar/salar/storage/cassandra/cassandratest"
	wide "github.com/salar/salar/storage/table"
)

func TestPromqltestOnCassandra(t *testing.T) {
	engine, err := cassandra.Open(t.Context(), cassandratest.SharedURL(t), cassandra.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	runPromqltestOn(t, func(testing.TB) wide.Engine { return cassandratest.Namespace{Engine: engine, Prefix: rand.Text()} })
}
