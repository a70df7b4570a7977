package cassandra

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/cassandra/cassandratest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

func TestScanCost(t *testing.T) {
	const total, size = 12_000, 100
	a, _ := twoNodes(t, cassandratest.SharedURL(t), table.Schema{}, Options{})
	require.NoError(t, a.Apply(t.Context(), rows(0, total, value(size))))
	require.Len(t, keysOf(t, a, tabletest.Everything()), total)

	absent := table.Scan{Ranges: []table.Range{table.RowRange(rowKey(total))}}
	requests, _ := cost(t, a, func() { require.Empty(t, keysOf(t, a, absent)) })
	require.Equal(t, 1, requests)

	for name, c := range map[string]struct{ ranges, length, stride, requests, read int }{
		"one run":        {1, 500, 0, 1, 500},
		"several pages":  {1, 9000, 0, 3, 9000},
		"scattered rows": {400, 1, 29, 1, 400},
		"close runs":     {200, 7, 8, 1, 1600},
		"distant runs":   {4, 5, 3000, 4, 900},
	} {
		var scan table.Scan
		var want []string
		for i := range c.ranges {
			first := i * c.stride
			scan.Ranges = append(scan.Ranges, table.Range{Start: rowKey(first), End: table.Successor(rowKey(first + c.length - 1))})
			for _, row := range rows(first, first+c.length) {
				want = append(want, string(row.Key))
			}
		}
		for _, scan.Reverse = range []bool{false, true} {
			requests, received := cost(t, a, func() { require.Equal(t, want, keysOf(t, a, scan), name) })
			require.Equal(t, c.requests, requests, name)
			require.Less(t, received, c.read*(size+50), name)
			slices.Reverse(want)
		}
	}
}

func TestLargeRows(t *testing.T) {
	a, b := twoNodes(t, cassandratest.SharedURL(t), table.Schema{}, Options{})
	random, want := rand.NewChaCha8([32]byte{}), map[string][]byte{}
	set := func(qualifier string, size int) table.Mutation {
		want[qualifier] = make([]byte, size)
		_, _ = random.Read(want[qualifier])
		return table.Mutation{Family: "f", Qualifier: []byte(qualifier), Value: want[qualifier]}
	}
	writeAndCheck := func(mutations ...table.Mutation) {
		require.NoError(t, a.AtEpoch(1).Apply(t.Context(), rows(0, 1, mutations...)))
		cells := 0
		require.NoError(t, b.Scan(t.Context(), tabletest.Everything(), func(_ []byte, c *table.Cell) error {
			cells++
			require.True(t, bytes.Equal(want[string(c.Qualifier)], c.Value) && c.Label == "", "cell %s", c.Qualifier)
			return nil
		}))
		require.Len(t, want, cells)
	}
	many := []table.Mutation{set("empty", 0), set("huge", 20<<20+1)}
	for i := range 20 {
		many = append(many, set(strconv.Itoa(i), 1<<20))
	}
	writeAndCheck(many...)
	original := partitionsOf(t, a)[0].ID
	delete(want, "huge")
	writeAndCheck(table.Mutation{Op: table.DeleteVersion, Family: "f", Qualifier: []byte("huge")}, set("0", 5), set("new", 25<<20))
	require.NotEqual(t, original, partitionsOf(t, a)[0].ID, "a copy leaves the dead pieces behind")

	for limit, row := range map[string][]table.Mutation{
		"256 MiB": slices.Repeat([]table.Mutation{value(1 << 20)}, 257),
		"15 MiB":  slices.Repeat([]table.Mutation{value(1000)}, 16_000),
	} {
		err := a.Apply(t.Context(), rows(0, 1, row...))
		require.ErrorIs(t, err, table.ErrInvalid)
		require.ErrorContains(t, err, limit)
	}
}

func TestLostReplyToASwap(t *testing.T) {
	tbl := newTable(&Engine{}, table.Schema{Conditional: true, Families: []table.Family{{Name: "f"}}})
	write := func(c *change, old *record) *record {
		next, err := tbl.successor(c, old)
		require.NoError(t, err)
		return next
	}
	another := func(old *record) *record { return write(&change{mutations: []table.Mutation{value(1)}}, old) }
	base, mine := another(&record{}), change{mutations: []table.Mutation{value(2)}}
	applied := write(&mine, base)

	again := mine
	require.Nil(t, write(&again, another(applied)), "it was applied, and then overwritten")
	require.NotNil(t, write(&again, another(base)), "it lost a race")
	for range historyBytes / tokenBytes {
		applied = another(applied)
	}
	_, err := tbl.successor(&mine, applied)
	require.ErrorIs(t, err, table.ErrUnavailable)
}
