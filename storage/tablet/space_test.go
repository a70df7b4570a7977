package tablet

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

// emptyStoreBytes is what a store with no rows may take: its options, manifest and schemas.
const emptyStoreBytes = 8 << 10

func TestCompactFreesSpace(t *testing.T) {
	const count, size = 2000, 1000
	each := func(m table.Mutation) func(*testing.T, *Table) {
		return func(t *testing.T, tb *Table) {
			rows := noiseRows("b", count, 0)
			for i := range rows {
				rows[i].Mutations[0] = m
			}
			require.NoError(t, tb.Apply(t.Context(), rows))
		}
	}
	alter := func(change func(*table.Schema)) func(*testing.T, *Table) {
		return func(t *testing.T, tb *Table) {
			require.NoError(t, tb.engine.AlterTable(t.Context(), tb.name, func(s *table.Schema) error { change(s); return nil }))
		}
	}
	for name, remove := range map[string]func(*testing.T, *Table){
		"prefix":   func(t *testing.T, tb *Table) { require.NoError(t, tb.DropPrefix(t.Context(), []byte("b"))) },
		"rows":     each(table.Mutation{Op: table.DeleteRow}),
		"versions": each(table.Mutation{Op: table.DeleteVersion, Family: "f"}),
		"GC rule":  alter(func(s *table.Schema) { s.Families[0].GC.MaxAge = 1e9 }),
		"family":   alter(func(s *table.Schema) { s.Families = s.Families[1:] }),
	} {
		t.Run(name, func(t *testing.T) {
			e := open(t, Options{})
			tb := create(t, e, table.Schema{Families: []table.Family{{Name: "f"}, {Name: "kept"}}})
			tabletest.Write(t, tb, "a", tabletest.Set("kept", "", 0, ""))
			tabletest.Write(t, tb, "c", tabletest.Set("kept", "", 0, ""))
			require.NoError(t, tb.Apply(t.Context(), noiseRows("b", count, size)))
			require.NoError(t, tb.Compact(t.Context()))
			require.InDelta(t, count*size, fileBytes(t, e.data), count*size/25)

			remove(t, tb)
			require.NoError(t, tb.Compact(t.Context()))
			require.Less(t, fileBytes(t, e.data), int64(emptyStoreBytes))
			require.Equal(t, 2, countCells(t, tb, tabletest.Everything()))
		})
	}
}

func TestDropPrefixShrinksTabletsAtOnce(t *testing.T) {
	tb := create(t, open(t, Options{}), table.Schema{})
	require.NoError(t, tb.Apply(t.Context(), append(noiseRows("a", 1000, 1000), noiseRows("b", 1000, 1000)...)))
	require.NoError(t, tb.DropPrefix(t.Context(), []byte("a")))
	tablets, err := tb.Tablets(t.Context())
	require.NoError(t, err)
	require.InDelta(t, 1e6, tablets[0].Bytes, 1e5)
}

func TestLogFreesFilesBucketByBucket(t *testing.T) {
	const buckets, commits, size = 4, 600, 16 << 10
	e := open(t, Options{})
	log := create(t, e, table.Schema{Log: true})
	value := make([]byte, size)
	for i := range commits {
		var rows []table.RowMutation
		for bucket := range buckets {
			rows = append(rows, table.RowMutation{Key: fmt.Appendf(nil, "%d%06d", bucket, i), Mutations: []table.Mutation{{Family: "f", Value: value}}})
		}
		require.NoError(t, log.Apply(t.Context(), rows))
	}
	require.NoError(t, log.Compact(t.Context()))
	require.EqualValues(t, 1, e.log.db.Metrics().Levels[0].Sublevels, "files do not overlap")
	for bucket := range buckets {
		require.NoError(t, log.DropPrefix(t.Context(), fmt.Append(nil, bucket)))
		e.log.awaitDeletions()
		require.InDelta(t, (buckets-1-bucket)*commits*size, fileBytes(t, e.log), commits*size/20)
	}
	require.NoError(t, log.Compact(t.Context()))
	require.Less(t, fileBytes(t, e.log), int64(emptyStoreBytes))
	require.Zero(t, e.log.db.Metrics().Total().TableBytesCompacted)
}

func TestCompressionAndFiltersFollowTheSchema(t *testing.T) {
	e := open(t, Options{})
	for _, schema := range []table.Schema{
		{Name: "plain"},
		{Name: "fast", Bloom: true, Families: []table.Family{{Name: "f", Compression: table.CompressFast}}},
	} {
		tb := create(t, e, schema)
		tabletest.Write(t, tb, "r", tabletest.Set("f", "", 0, string(bytes.Repeat([]byte("text "), 1000))))
		require.NoError(t, tb.Compact(t.Context()))
	}
	stored := files(t, e.data)
	require.Len(t, stored, 2)
	plain, fast := stored[0].Properties, stored[1].Properties
	require.Equal(t, smallProfile, plain.CompressionName)
	require.NotEqual(t, smallProfile, fast.CompressionName)
	require.Less(t, plain.FilterSize, uint64(16))
	require.Greater(t, fast.FilterSize, uint64(64))
}

func TestBloomFiltersAnswerForMissingRows(t *testing.T) {
	e := open(t, Options{})
	tb := create(t, e, table.Schema{Bloom: true})
	require.NoError(t, tb.Apply(t.Context(), noiseRows("", 1000, 1000)))
	for i := range 500 {
		require.Zero(t, countCells(t, tb, table.Scan{Ranges: []table.Range{table.RowRange(fmt.Appendf(nil, "%06d+", i))}}))
	}
	require.Greater(t, e.data.db.Metrics().Filter.Hits, int64(450))
}

func TestLocalityGroupsAreReadApart(t *testing.T) {
	var reads atomic.Int64
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileReadAt {
			reads.Add(1)
		}
		return nil
	}))
	tb := create(t, open(t, Options{FS: fs}), table.Schema{Families: []table.Family{{Name: "f"}, {Name: "small", LocalityGroup: "small"}}})
	rows := noiseRows("", 200, 64<<10)
	for i := range rows {
		rows[i].Mutations = append(rows[i].Mutations, tabletest.Set("small", "", 0, "v"))
	}
	require.NoError(t, tb.Apply(t.Context(), rows))
	require.NoError(t, tb.Compact(t.Context()))

	readsOf := func(scan table.Scan) int64 {
		reads.Store(0)
		scan.Ranges = []table.Range{{}}
		require.Equal(t, len(rows), countCells(t, tb, scan))
		return reads.Load()
	}
	require.Less(t, readsOf(table.Scan{Families: []string{"small"}}), int64(5))
	require.Zero(t, readsOf(table.Scan{Filter: table.FamilyPattern("sm.*")}))
	require.Greater(t, readsOf(table.Scan{Families: []string{"f"}}), int64(len(rows)/2))
}

func TestOnlyForegroundScansGrowTheCache(t *testing.T) {
	e := open(t, Options{})
	tb := create(t, e, table.Schema{})
	require.NoError(t, tb.Apply(t.Context(), noiseRows("", 3*cacheFloor/2>>16, 1<<16)))
	cached := func(scan table.Scan) int64 {
		for range 2 {
			countCells(t, tb, scan)
		}
		return e.cache.Size()
	}
	require.LessOrEqual(t, cached(table.Scan{Ranges: []table.Range{{}}, Background: true}), int64(cacheFloor+1<<20))
	require.GreaterOrEqual(t, cached(tabletest.Everything()), int64(3*cacheFloor/2))
}
