package cassandra

import (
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
	a, b := twoNodes(t, cassandratest.SharedURL(t), table.Schema{}, Options{PartitionBytes: 20 << 20})
	err := a.Apply(t.Context(), slices.Concat(rows(0, 1, value(1)), rows(1, 2, value(15<<20))))
	require.ErrorIs(t, err, table.ErrInvalid)
	require.ErrorContains(t, err, "15 MiB")
	require.Empty(t, keysOf(t, b, tabletest.Everything()))

	// The row grows past what one write can hold, and is then copied.
	original := ""
	for i := range 3 {
		large := value(15<<20 - 100)
		large.Qualifier = []byte(strconv.Itoa(i))
		require.NoError(t, a.Apply(t.Context(), rows(0, 1, large)))
		if i == 0 {
			original = partitionsOf(t, a)[0].ID
		}
	}
	require.NotEqual(t, original, partitionsOf(t, a)[0].ID)
	require.Len(t, keysOf(t, b, tabletest.Everything()), 3)
}

func TestLostReplyToASwap(t *testing.T) {
	tbl := newTable(&Engine{maxRowBytes: 1 << 20}, table.Schema{Conditional: true, Families: []table.Family{{Name: "f"}}})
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
