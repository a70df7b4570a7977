package tabletest

import (
	"fmt"
	"strconv"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/table"
)

func (s *suite) at(t table.Table, epoch uint32) table.Table {
	return need[table.Fenced](s, t).AtEpoch(epoch)
}

// removals are the ways to remove f:q at one millisecond.
func removals() []table.Mutation {
	column := func(op table.Op) table.Mutation {
		return table.Mutation{Op: op, Family: "f", Qualifier: []byte("q"), Version: table.VersionStep}
	}
	return []table.Mutation{column(table.DeleteVersion), column(table.DeleteColumn), {Op: table.DeleteFamily, Family: "f"}, {Op: table.DeleteRow}}
}

// lateWrites has a deposed holder, which has written far more than its successor, go on writing.
func (s *suite) lateWrites(schema table.Schema) {
	t := s.create(schema)
	old := s.at(t, 255)
	for i := range 20 {
		Write(s, old, "kept", Set("f", "q", 1, strconv.Itoa(i)))
	}
	s.holds(t, "kept f:q@1=19")

	current := s.at(t, 256)
	Write(s, current, "kept", Set("f", "q", 1, "new"))
	for i, removal := range removals() {
		gone := fmt.Sprint("gone", i)
		Write(s, old, gone, Set("f", "q", 1, "old"))
		Write(s, current, gone, removal)
		Write(s, old, gone, Set("f", "q", 1, "late"))
		Write(s, old, "kept", removal)
	}
	Write(s, old, "kept", Set("f", "q", 1, "late"))
	s.holds(current, "kept f:q@1=new")
	require.Equal(s, []string{"kept f:q@1=new"}, Read(s, t, table.Scan{Ranges: []table.Range{{}}, Limit: 1}), "a deleted row uses none of a limit")

	t = s.reopen()
	Write(s, s.at(t, 254), "kept", Set("f", "q", 1, "later still"))
	Write(s, s.at(t, table.MaxEpoch), "gone3", Set("f", "q", 1, "back"))
	s.holds(t, "gone3 f:q@1=back", "kept f:q@1=new")
}

// firstEpoch changes rows that were written without an epoch, as those of a copied store are.
func (s *suite) firstEpoch() {
	t := s.create(table.Schema{PartitionPrefix: 1})
	first := s.at(t, 1)
	for i, removal := range removals() {
		Write(s, t, fmt.Sprint("gone", i), Set("f", "q", 1, "plain"))
		Write(s, first, fmt.Sprint("gone", i), removal)
	}
	Write(s, t, "r", Set("f", "q", 1, "plain"), Set("g", "q", 1, "plain"))
	Write(s, first, "r", Set("f", "q", 1, "fenced"))
	s.holds(t, "r f:q@1=fenced", "r g:q@1=plain")

	require.NoError(s, first.DropPrefix(s.Context(), []byte("r")))
	s.holds(t)
	Write(s, first, "r", Set("f", "q", 1, "again"))
	s.holds(t, "r f:q@1=again")
}

// epochsSideBySide mixes every kind of write in different rows of one table.
func (s *suite) epochsSideBySide() {
	t := s.create(table.Schema{Conditional: true, PartitionPrefix: 1})
	writers := []table.Table{s.at(t, 9), s.at(t, 2), t}
	var group errgroup.Group
	for n, writer := range writers {
		group.Go(func() (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				mutations := []table.Mutation{{Op: table.DeleteRow}, Set("f", strconv.Itoa(i), 1, "v")}
				err = writer.Apply(s.Context(), []table.RowMutation{{Key: fmt.Append(nil, "r", n), Mutations: mutations}})
			}
			return err
		})
	}
	_, err := need[table.Conditional](s, t).CheckAndMutate(s.Context(), []byte("r3"), nil, nil, []table.Mutation{Set("f", "9", 1, "v")})
	require.NoError(s, group.Wait())
	require.NoError(s, err)
	s.holds(t, "r0 f:9@1=v", "r1 f:9@1=v", "r2 f:9@1=v", "r3 f:9@1=v")
}

// fencedModel checks that the holder of the highest epoch sees an ordinary table.
func (s *suite) fencedModel() {
	var epoch uint32
	s.followModel(200, func(t table.Table) table.Table {
		epoch++
		return s.at(t, epoch)
	})
}
