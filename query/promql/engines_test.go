package promql

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/series"
	wide "github.com/salar/salar/storage/table"
)

func TestPromqltestOnBigtable(t *testing.T) {
	for name, start := range bigtabletest.Starters() {
		t.Run(name, func(t *testing.T) {
			runPromqltestOn(t, func(t testing.TB) wide.Engine { return start(t).Engine(t) })
		})
	}
}

// runPromqltestOn takes a function that returns an empty engine, which closes with its test.
func runPromqltestOn(t *testing.T, newEngine func(testing.TB) wide.Engine) {
	newStore := func(t testing.TB) *series.Store {
		// Few buckets keep the number of requests, and so the test, short.
		store, err := series.Open(t.Context(), newEngine(t), series.Options{Buckets: 2, Manual: true})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, store.Close()) })
		return store
	}
	t.Run("head", suiteRun{newStore: newStore}.plain)
	// This asks Prometheus's engine as well as the planner, so it covers the plain run too.
	t.Run("flushed", suiteRun{newStore: newStore, flush: true}.planned)
}
