package cassandra

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/cassandra/cassandratest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

const smallPartition = 128 << 10

func open(t testing.TB, url string, opts Options) *Engine {
	e, err := Open(t.Context(), url, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

// twoNodes returns a new table as two processes see it.
func twoNodes(t testing.TB, url string, schema table.Schema, opts Options) (a, b *Table) {
	schema.Name, schema.Families = newID(), []table.Family{{Name: "f"}}
	created, err := open(t, url, opts).CreateTable(t.Context(), schema)
	require.NoError(t, err)
	opened, err := open(t, url, opts).OpenTable(t.Context(), schema.Name)
	require.NoError(t, err)
	return created.(*Table), opened.(*Table)
}

func eachKind(t *testing.T, check func(t *testing.T, a, b *Table)) {
	for name, schema := range map[string]table.Schema{"Plain": {}, "Conditional": {Conditional: true}} {
		t.Run(name, func(t *testing.T) {
			a, b := twoNodes(t, cassandratest.SharedURL(t), schema, Options{PartitionBytes: smallPartition})
			check(t, a, b)
		})
	}
}

func rowKey(i int) []byte { return fmt.Appendf(nil, "r%06d", i) }

func rows(from, to int, mutations ...table.Mutation) (all []table.RowMutation) {
	for i := from; i < to; i++ {
		all = append(all, table.RowMutation{Key: rowKey(i), Mutations: mutations})
	}
	return all
}

func value(size int) table.Mutation { return tabletest.Set("f", "", 1, strings.Repeat("v", size)) }

func keysOf(t testing.TB, from table.Table, scan table.Scan) (keys []string) {
	require.NoError(t, from.Scan(t.Context(), scan, func(row []byte, _ *table.Cell) error {
		keys = append(keys, string(row))
		return nil
	}))
	return keys
}

func partitionsOf(t testing.TB, of *Table) partitions {
	require.NoError(t, of.directories.refresh(t.Context(), 'r'))
	return of.directories.cached('r').Partitions
}

// stored asks Cassandra how many rows an id holds, and whether it met too many tombstones.
func stored(t testing.TB, in *Table, id string) (count int, warnings []string) {
	for _, lane := range in.lanesOf(id) {
		iter := in.session.cql.Query("SELECT key"+in.cql.from+"id = ? AND key > 0x", lane).PageSize(0).IterContext(t.Context())
		count, warnings = count+iter.NumRows(), append(warnings, iter.Warnings()...)
		require.NoError(t, iter.Close())
	}
	return count, warnings
}

// cost returns the requests that work makes, and the bytes that it receives.
func cost(t testing.TB, of *Table, work func()) (requests, received int) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(of.session.meter)
	add := func(sign int) {
		families, err := registry.Gather()
		require.NoError(t, err)
		for _, family := range families {
			for _, m := range family.GetMetric() {
				if label := m.GetLabel()[0]; label.GetName() == "operation" {
					requests += sign * int(m.GetCounter().GetValue())
				} else if label.GetValue() == "received" {
					received += sign * int(m.GetCounter().GetValue())
				}
			}
		}
	}
	add(-1)
	work()
	add(1)
	return requests, received
}
