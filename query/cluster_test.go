package query_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/cluster/fanout/fanouttest"
	"github.com/salar/salar/storage/series"
)

func TestClusterReadsRollupsAsOneMachineDoes(t *testing.T) {
	r, alone := rand.New(rand.NewPCG(7, 1)), newWorld(t, 400*24*time.Hour)
	var pushing engines
	c := fanouttest.New(t, clustertest.Options{Buckets: 6, Store: alone.opts}, scan.Options{}, func(n *fanouttest.Node) {
		pushing = newEngines(n, n.Executor)
	})
	node := c.Node(2)
	worlds := map[string]*world{
		"pushed down": {t: t, engines: pushing},
		"fetched":     {t: t, engines: newEngines(node.WithoutPushdown(), node.Executor)},
	}
	compare := func() {
		for _, query := range promQueries() {
			s := randomSpan(r, r.IntN(4) > 0)
			want := alone.promQL(query, s)
			for name, w := range worlds {
				got := w.promQL(query, s)
				requireSame(t, want.Values, got.Values, name+": "+query, s)
				require.Equal(t, want.Notes, got.Notes, "%s: %s %+v", name, query, s)
				require.Equal(t, want.read, got.read, "%s: %s %+v", name, query, s)
			}
		}
		for _, query := range nrqlQueries() {
			s := randomSpan(r, r.IntN(4) > 0)
			for name, w := range worlds {
				requireSame(t, alone.nrql(query, s), w.nrql(query, s), name+": "+query, s)
			}
		}
	}

	early, _ := generate(r)
	alone.write(early)
	alone.flush()
	write(t, node, early)
	require.NoError(t, node.Flush(t.Context()))
	compare()

	policy := series.Policy{Retention: 24 * time.Hour}
	alone.expire(policy, 10*day)
	for _, m := range c.Members {
		m.Store.SetPolicy(policy)
		require.NoError(t, m.Store.Expire(t.Context(), 10*24*time.Hour))
	}
	require.Zero(t, alone.rawSamples(firstDay, firstDay+(days-1)*day-1))
	compare()
}
