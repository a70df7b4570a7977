package cassandra

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/cassandra/cassandratest"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

func TestPartitionsStayBounded(t *testing.T) {
	eachKind(t, func(t *testing.T, a, b *Table) {
		const total, size = 1000, 1000
		tabletest.Write(t, a, string(rowKey(0)), value(size))
		require.Len(t, keysOf(t, b, tabletest.Everything()), 1)
		original := partitionsOf(t, b)[0].ID
		for _, part := range rand.New(rand.NewPCG(1, 0)).Perm(10) {
			require.NoError(t, a.Apply(t.Context(), rows(part*total/10, (part+1)*total/10, value(size))))
		}

		last := table.Scan{Ranges: []table.Range{table.RowRange(rowKey(total - 1))}}
		require.Len(t, keysOf(t, b, last), 1, "a reader with an old directory finds the new partitions")
		keys := keysOf(t, b, tabletest.Everything())
		require.Len(t, keys, total)
		require.True(t, slices.IsSorted(keys))
		for _, p := range partitionsOf(t, b) {
			count, _ := stored(t, b, p.ID)
			require.LessOrEqual(t, count*size, 2*smallPartition)
		}
		count, _ := stored(t, b, original)
		require.Zero(t, count)
	})
}

// TestWritersRaceSplits has two processes write and read one prefix while both split it.
func TestWritersRaceSplits(t *testing.T) {
	eachKind(t, func(t *testing.T, a, b *Table) {
		const writers, steps, size = 4, 25, 3000
		nodes := []*Table{a, b}
		var acknowledged sync.Map
		var group errgroup.Group
		for w := range writers {
			group.Go(func() error {
				for step := range steps {
					at := 3 * (step*writers + w)
					if err := nodes[w%2].Apply(t.Context(), rows(at, at+3, value(size))); err != nil {
						return err
					}
					acknowledged.Store(string(rowKey(at)), true)
					missing := map[string]bool{}
					acknowledged.Range(func(key, _ any) bool { missing[key.(string)] = true; return true })
					scan, seen := table.Scan{Ranges: []table.Range{table.PrefixRange([]byte("r"))}, Reverse: step%2 == 0}, map[string]bool{}
					err := nodes[(w+1)%2].Scan(t.Context(), scan, func(row []byte, _ *table.Cell) error {
						if seen[string(row)] {
							return fmt.Errorf("row %s came twice", row)
						}
						seen[string(row)] = true
						delete(missing, string(row))
						return nil
					})
					if err != nil || len(missing) > 0 {
						return fmt.Errorf("missing %v: %w", missing, err)
					}
				}
				return nil
			})
		}
		require.NoError(t, group.Wait())
		require.Len(t, keysOf(t, a, tabletest.Everything()), 3*writers*steps)
		require.Greater(t, len(partitionsOf(t, a)), 4)
	})
}

// increment counts in one row, and fails if two calls ever return the same number.
type increment struct{ seen sync.Map }

func (i *increment) once(ctx context.Context, in table.Conditional) error {
	cells, err := in.ReadModifyWrite(ctx, []byte("r"), []table.Modification{{Family: "f", Increment: 1}})
	if err != nil {
		return err
	}
	if _, repeated := i.seen.LoadOrStore(string(cells[0].Value), true); repeated {
		return fmt.Errorf("two increments returned %x", cells[0].Value)
	}
	return nil
}

func (i *increment) check(t *testing.T, in table.Table) {
	var calls int64
	i.seen.Range(func(_, _ any) bool { calls++; return true })
	newest := table.Scan{Ranges: []table.Range{table.RowRange([]byte("r"))}, Filter: table.StripValue{}}
	require.NotEmpty(t, keysOf(t, in, newest))
	newest.Filter = table.ColumnLimit(1)
	require.NoError(t, in.Scan(t.Context(), newest, func(_ []byte, c *table.Cell) error {
		require.Equal(t, table.EncodeInt(calls), c.Value)
		return nil
	}))
}

func TestIncrementsRaceSplits(t *testing.T) {
	a, b := twoNodes(t, cassandratest.SharedURL(t), table.Schema{Conditional: true}, Options{PartitionBytes: smallPartition})
	var counter increment
	var group errgroup.Group
	for n, node := range []*Table{a, b} {
		group.Go(func() (err error) {
			for i := 0; i < 30 && err == nil; i++ {
				if err = counter.once(t.Context(), node); err == nil {
					// Each new key sorts next to the counter, so its partition keeps splitting.
					at := 1000 - 8*i - 4*n
					err = node.Apply(t.Context(), rows(at, at+4, value(2000)))
				}
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	counter.check(t, a)
	require.Greater(t, len(partitionsOf(t, a)), 2)
}

func TestSplitByAProcessThatDied(t *testing.T) {
	eachKind(t, func(t *testing.T, dead, b *Table) {
		require.NoError(t, dead.Apply(t.Context(), rows(0, 10, value(10))))
		p, half := partitionsOf(t, dead)[0], &copier{Table: dead, attempt: newID()}
		require.NoError(t, dead.directories.edit(t.Context(), 'r', func(d *directory) bool {
			d.Partitions[0].Copies = []string{half.attempt}
			return true
		}))
		require.NoError(t, half.run(t.Context(), &p))

		require.Len(t, keysOf(t, b, tabletest.Everything()), 10)
		require.NoError(t, b.Apply(t.Context(), rows(10, 11, value(10))))
		require.Len(t, keysOf(t, dead, tabletest.Everything()), 11)
		for _, id := range []string{p.ID, half.children[0].ID} {
			count, _ := stored(t, b, id)
			require.Zero(t, count)
		}
	})
}

func TestEpochsOutlastSplits(t *testing.T) {
	eachKind(t, func(t *testing.T, a, b *Table) {
		old, current := a.AtEpoch(1), b.AtEpoch(2)
		require.NoError(t, old.Apply(t.Context(), rows(0, 2, tabletest.Set("f", "", 1, "old"))))
		require.NoError(t, current.Apply(t.Context(), slices.Concat(rows(0, 1, table.Mutation{Op: table.DeleteRow}), rows(1, 2, tabletest.Set("f", "", 1, "new")))))
		// Even the deposed holder may be the one to copy, and more than once.
		for range 2 {
			won, err := old.(*Table).rewrite(t.Context(), &partitionsOf(t, a)[0], nil)
			require.NoError(t, err)
			require.True(t, won)
		}
		if err := old.Apply(t.Context(), rows(0, 2, tabletest.Set("f", "", 1, "late"))); a.schema.Conditional {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, table.ErrUnavailable)
		}
		require.Equal(t, []string{"r000001 f:@1=new"}, tabletest.Read(t, b, tabletest.Everything()))
	})
}

func TestWriteAfterAnotherNodesDrop(t *testing.T) {
	eachKind(t, func(t *testing.T, a, b *Table) {
		for _, prefix := range []string{"r", "r0000"} {
			require.NoError(t, a.Apply(t.Context(), rows(0, 3, value(1))))
			require.NoError(t, b.DropPrefix(t.Context(), []byte(prefix)))
			require.NoError(t, a.Apply(t.Context(), rows(1, 2, value(1))))
			require.Equal(t, []string{"r000001"}, keysOf(t, b, tabletest.Everything()))
		}
	})
}

func TestSkewedClocks(t *testing.T) {
	eachKind(t, func(t *testing.T, ahead, behind *Table) {
		ahead.engine.clock.now = func() int64 { return wallClock() + 3600e6 }
		for i, m := range []table.Mutation{value(9), {Op: table.DeleteRow}, {Op: table.DeleteFamily, Family: "f"}} {
			tabletest.Write(t, ahead, "r", value(9), m)
			tabletest.Write(t, behind, "r", tabletest.Set("f", "", 1, strconv.Itoa(i)))
			require.Equal(t, []string{"r f:@1=" + strconv.Itoa(i)}, tabletest.Read(t, ahead, tabletest.Everything()))
		}
	})
}

func TestDeletionsLeaveFewTombstones(t *testing.T) {
	const total, versions = 1500, 4
	var flushes, merge []table.Mutation
	for v := range int64(versions) {
		flushes = append(flushes, tabletest.Set("f", "", v, "v"))
		merge = append(merge, table.Mutation{Op: table.DeleteVersion, Family: "f", Version: v * table.VersionStep})
	}
	for name, c := range map[string]struct {
		epoch     uint32
		mutations []table.Mutation
		left      int
		copied    bool
	}{
		"Merge":               {1, merge[:versions-1], total, false},
		"MergeWithoutAnEpoch": {0, merge[:versions-1], total, true},
		"Pack":                {1, []table.Mutation{{Op: table.DeleteRow}}, 0, true},
	} {
		t.Run(name, func(t *testing.T) {
			a, _ := twoNodes(t, cassandratest.SharedURL(t), table.Schema{}, Options{})
			writer := a.AtEpoch(c.epoch)
			require.NoError(t, writer.Apply(t.Context(), rows(0, total, flushes...)))
			before := partitionsOf(t, a)[0].ID
			require.NoError(t, writer.Apply(t.Context(), rows(0, total, c.mutations...)))
			after := partitionsOf(t, a)[0].ID
			count, warnings := stored(t, a, after)
			require.Equal(t, c.left, count)
			require.Empty(t, warnings)
			require.Equal(t, c.copied, before != after)
			require.Len(t, keysOf(t, a, tabletest.Everything()), c.left)
		})
	}
}

func TestDroppedLogLeavesNothingToRead(t *testing.T) {
	a, b := twoNodes(t, cassandratest.SharedURL(t), table.Schema{Log: true, PartitionPrefix: 6}, Options{})
	for segment := range 5 {
		require.NoError(t, a.Apply(t.Context(), rows(10*segment, 10*segment+3, value(100))))
		if segment > 0 {
			require.NoError(t, a.DropPrefix(t.Context(), rowKey(10 * (segment - 1))[:6]))
		}
	}
	require.Len(t, partitionsOf(t, b), 1)
	require.Equal(t, []string{"r000040", "r000041", "r000042"}, keysOf(t, b, tabletest.Everything()))
	requests, _ := cost(t, a, func() { require.NoError(t, a.Apply(t.Context(), rows(43, 44, value(100)))) })
	require.Equal(t, 1, requests)
}
