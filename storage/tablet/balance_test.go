package tablet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

type clock struct{ elapsed atomic.Int64 }

func (c *clock) now() time.Time { return time.Unix(1_700_000_000, c.elapsed.Load()) }

// balance lets time pass and then balances, so many times.
func (c *clock) balance(t *testing.T, e *Engine, times int, every time.Duration) {
	for range times {
		c.elapsed.Add(int64(every))
		require.NoError(t, e.Balance(t.Context()))
	}
}

// tabletsOf also checks that the tablets cover every key once.
func tabletsOf(t *testing.T, tb *Table) []table.Tablet {
	tablets, err := tb.Tablets(t.Context())
	require.NoError(t, err)
	var end []byte
	for _, tablet := range tablets {
		require.Equal(t, end, tablet.Range.Start)
		require.True(t, tablet.Range.EndsAfter(end))
		end = tablet.Range.End
	}
	require.Empty(t, end)
	return tablets
}

func TestSplitBySizeAndMerge(t *testing.T) {
	const limit = 1 << 20
	var c clock
	fs := vfs.NewCrashableMem()
	e := open(t, Options{FS: fs, Now: c.now, SplitBytes: limit})
	tb := create(t, e, table.Schema{Splits: [][]byte{[]byte("pinned")}})
	require.NoError(t, tb.Apply(t.Context(), append(noiseRows("a", 1000, 1000), noiseRows("b/a/long/shared/prefix/", 5000, 1000)...)))
	require.NoError(t, tb.Compact(t.Context()))
	before := files(t, e.data)

	c.balance(t, e, 5, time.Minute)
	tablets := tabletsOf(t, tb)
	require.Len(t, tablets, 8+1)
	for _, tablet := range tablets[:8] {
		require.InDelta(t, 6e6/8, tablet.Bytes, 2e5)
	}
	require.Equal(t, before, files(t, e.data), "a split copies no data")
	crashed := open(t, Options{FS: fs.CrashClone(vfs.CrashCloneCfg{})})
	require.Equal(t, tablets, tabletsOf(t, find(t, crashed, "test")))

	c.balance(t, e, 2, coldFor)
	require.Len(t, tabletsOf(t, tb), 8+1, "cold tablets that are not small stay apart")
	require.NoError(t, tb.DropPrefix(t.Context(), nil))
	c.balance(t, e, 1, balanceEvery)
	tablets = tabletsOf(t, tb)
	require.Len(t, tablets, 2)
	require.Equal(t, "pinned", string(tablets[0].Range.End))
}

func TestOneRowNeverSplits(t *testing.T) {
	var c clock
	e := open(t, Options{Now: c.now, SplitBytes: 1 << 10, HotLoad: 1})
	tb := create(t, e, table.Schema{})
	for _, split := range []int64{1 << 10, 1 << 30} {
		e.opts.SplitBytes = split
		require.NoError(t, tb.Apply(t.Context(), slices.Repeat(noiseRows("", 1, 2000), 5000)))
		require.NoError(t, tb.Compact(t.Context()))
		c.balance(t, e, 1, time.Second)
		require.Len(t, tabletsOf(t, tb), 1)
	}
}

func TestHotRangeSplitsUnderConcurrentScans(t *testing.T) {
	var c clock
	e := open(t, Options{Now: c.now, HotLoad: 100})
	tb := create(t, e, table.Schema{})
	hot := noiseRows("hot", 3000, 10)
	all := slices.Concat(noiseRows("cold", 300, 10), hot, noiseRows("quiet", 300, 10))
	require.NoError(t, tb.Apply(t.Context(), all))

	// A reader divides its scan by the tablets of the moment, as parallel workers do.
	var scans atomic.Int64
	scanByTablet := func() error {
		tablets, err := tb.Tablets(t.Context())
		next := 0
		for _, tablet := range tablets {
			err = cmp.Or(err, tb.Scan(t.Context(), table.Scan{Ranges: []table.Range{tablet.Range}}, func(row []byte, _ *table.Cell) error {
				if next++; next > len(all) || !bytes.Equal(row, all[next-1].Key) {
					return fmt.Errorf("row %d is %s", next-1, row)
				}
				return nil
			}))
		}
		if scans.Add(1); next != len(all) {
			return cmp.Or(err, fmt.Errorf("the scan saw %d rows", next))
		}
		return err
	}
	ctx, stop := context.WithCancel(t.Context())
	readers, ctx := errgroup.WithContext(ctx)
	for range 2 {
		readers.Go(func() (err error) {
			for ctx.Err() == nil && err == nil {
				err = scanByTablet()
			}
			return err
		})
	}
	for range 6 {
		for seen := scans.Load(); scans.Load() < seen+2 && ctx.Err() == nil; {
			require.NoError(t, tb.Apply(t.Context(), hot))
		}
		c.balance(t, e, 1, time.Second)
	}
	stop()
	require.NoError(t, readers.Wait())

	inHot := slices.DeleteFunc(tabletsOf(t, tb), func(tablet table.Tablet) bool { return !bytes.HasPrefix(tablet.Range.Start, []byte("hot")) })
	require.GreaterOrEqual(t, len(inHot), 4)
	require.LessOrEqual(t, len(inHot), 64)
	c.balance(t, e, 2, coldFor)
	require.Len(t, tabletsOf(t, tb), 1, "the tablets merge once the load has gone")
}

// TestSaltCuresTheHotSpot writes one day of a fleet's series under two row keys, each time into a
// table of sixteen tablets that share fifteen earlier days evenly.
func TestSaltCuresTheHotSpot(t *testing.T) {
	const tablets, today = 16, rowkey.Day(20_015)
	layout := rowkey.Layout{Buckets: tablets}
	busiestOverMean := func(start func(i int) []byte, key func(target []byte) []byte) float64 {
		var c clock
		e := open(t, Options{Now: c.now, HotLoad: 1e9})
		var schema table.Schema
		for i := 1; i < tablets; i++ {
			schema.Splits = append(schema.Splits, start(i))
		}
		var rows []table.RowMutation
		for i := range 50 * 100 {
			target := rowkey.AppendMetric(nil, "default", fmt.Sprint("metric_", i/100))
			target = rowkey.AppendField(rowkey.AppendField(target, "node"), fmt.Sprint("host-", i%100))
			id := rowkey.IDOf(target)
			rows = append(rows, table.RowMutation{Key: slices.Concat(key(target), target, id[:]), Mutations: []table.Mutation{{Family: "f"}}})
		}
		require.NoError(t, create(t, e, schema).Apply(t.Context(), rows))
		c.balance(t, e, 1, time.Second)

		status, err := e.Status(t.Context())
		require.NoError(t, err)
		require.Len(t, status, tablets)
		var busiest, total float64
		for _, s := range status {
			busiest, total = max(busiest, s.Load.RowsWritten), total+s.Load.RowsWritten
		}
		require.EqualValues(t, len(rows), total)
		return busiest / (total / tablets)
	}

	day := func(d rowkey.Day) []byte { return binary.BigEndian.AppendUint16(nil, uint16(d)) }
	timeFirst := busiestOverMean(func(i int) []byte { return day(today - 15 + rowkey.Day(i)) }, func([]byte) []byte { return day(today) })
	require.EqualValues(t, tablets, timeFirst, "one tablet takes every write")
	salted := busiestOverMean(func(i int) []byte { return []byte{byte(i)} }, func(target []byte) []byte {
		return rowkey.AppendDay(nil, layout.Bucket(target), today)
	})
	require.Less(t, salted, 1.3)
}

func TestHistory(t *testing.T) {
	var c clock
	e := open(t, Options{Now: c.now})
	tb := create(t, e, table.Schema{Splits: [][]byte{[]byte("m")}})
	c.balance(t, e, historyFrames, balanceEvery)
	require.NoError(t, tb.Apply(t.Context(), noiseRows("z", 100, 3)))
	countCells(t, tb, table.Scan{Ranges: []table.Range{{}}, Limit: 20})
	c.balance(t, e, 1, balanceEvery)

	frames := e.History()
	require.Len(t, frames, historyFrames)
	require.Equal(t, Frame{Start: c.now().Add(-balanceEvery), End: c.now(), Tablets: []Status{{
		Table:  "test",
		Tablet: table.Tablet{Range: table.Range{Start: []byte("m")}},
		Load:   Load{CellsRead: 2, BytesRead: 20, RowsWritten: 10, BytesWritten: 100},
	}}}, frames[len(frames)-1])
}

func TestBalanceCollectsGarbage(t *testing.T) {
	var c clock
	e := open(t, Options{Now: c.now})
	tb := create(t, e, table.Schema{Families: []table.Family{{Name: "f", GC: table.GCRule{MaxAge: time.Minute}}}})
	rows := noiseRows("", 2*collectRows+1, 1)
	for i := range rows {
		rows[i].Mutations[0].Version = c.now().UnixMicro()
	}
	require.NoError(t, tb.Apply(t.Context(), rows))
	c.balance(t, e, 1, time.Second)
	require.Equal(t, len(rows), countCells(t, tb, tabletest.Everything()))

	c.balance(t, e, 1, collectEvery)
	c.elapsed.Store(0)
	require.Zero(t, countCells(t, tb, tabletest.Everything()), "the cells are gone, not merely hidden")
}
