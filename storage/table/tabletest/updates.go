package tabletest

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/table"
)

func (s *suite) gc() {
	one, hour := table.GCRule{MaxVersions: 1}, table.GCRule{MaxAge: time.Hour}
	t := s.create(table.Schema{Families: []table.Family{
		{Name: "age", GC: hour},
		{Name: "both", GC: table.GCRule{Intersection: []table.GCRule{one, hour}}},
		{Name: "either", GC: table.GCRule{Union: []table.GCRule{one, hour}}},
		{Name: "versions", GC: one},
	}})
	now := time.Now().UnixMilli()
	for _, f := range []string{"age", "both", "either", "versions"} {
		Write(s, t, "r", Set(f, "mixed", now, ""), Set(f, "mixed", now-1, ""), Set(f, "mixed", 1, ""), Set(f, "old", 2, ""), Set(f, "old", 1, ""))
	}
	cell := func(column string, millis int64) string { return fmt.Sprintf("r %s@%d=", column, millis) }
	want := []string{
		cell("age:mixed", now), cell("age:mixed", now-1),
		cell("both:mixed", now), cell("both:mixed", now-1), cell("both:old", 2),
		cell("either:mixed", now),
		cell("versions:mixed", now), cell("versions:old", 2),
	}
	s.holds(t, want...)

	if !s.has(LazyGC) {
		Write(s, t, "r", table.Mutation{Op: table.DeleteVersion, Family: "versions", Qualifier: []byte("old"), Version: 2000})
		want = want[:len(want)-1]
		s.holds(t, want...)
	}
	require.NoError(s, t.Compact(s.Context()))
	s.holds(s.reopen(), want...)
}

func (s *suite) aggregates() {
	t := s.create(table.Schema{Families: []table.Family{
		{Name: "max", Aggregate: table.Max}, {Name: "min", Aggregate: table.Min}, {Name: "sum", Aggregate: table.Sum},
	}})
	var group errgroup.Group
	for _, n := range []int64{5, -3, 9, 4} {
		group.Go(func() error {
			var adds []table.Mutation
			for _, f := range []string{"max", "min", "sum", "sum"} {
				adds = append(adds, table.Mutation{Op: table.AddToCell, Family: f, Value: table.EncodeInt(n)})
			}
			return t.Apply(s.Context(), []table.RowMutation{{Key: []byte("r"), Mutations: adds}})
		})
	}
	require.NoError(s, group.Wait())
	s.holds(t, "r max:@0="+integer(9), "r min:@0="+integer(-3), "r sum:@0="+integer(30))
	err := t.Apply(s.Context(), []table.RowMutation{{Key: []byte("r"), Mutations: []table.Mutation{Set("sum", "", 0, "x")}}})
	require.ErrorIs(s, err, table.ErrInvalid)
}

func integer(n int64) string { return string(table.EncodeInt(n)) }

// checkAndMutate races for a lease.
func (s *suite) checkAndMutate() {
	t := s.create(table.Schema{Conditional: true})
	conditional := need[table.Conditional](s, t)
	var group errgroup.Group
	var winners atomic.Int32
	for range 8 {
		group.Go(func() error {
			taken, err := conditional.CheckAndMutate(s.Context(), []byte("lease"), nil, nil, []table.Mutation{Set("f", "owner", 1, "me")})
			if !taken {
				winners.Add(1)
			}
			return err
		})
	}
	require.NoError(s, group.Wait())
	require.EqualValues(s, 1, winners.Load())

	for _, owner := range []string{"you", "me"} {
		matched, err := conditional.CheckAndMutate(s.Context(), []byte("lease"), table.ValuePattern(owner),
			[]table.Mutation{Set("g", owner, 1, "yes")}, []table.Mutation{Set("g", owner, 1, "no")})
		require.NoError(s, err)
		require.Equal(s, owner == "me", matched)
	}
	s.holds(s.reopen(), "lease f:owner@1=me", "lease g:me@1=yes", "lease g:you@1=no")
}

func (s *suite) readModifyWrite() {
	t := s.create(table.Schema{Conditional: true})
	conditional, key := need[table.Conditional](s, t), []byte("r")
	var group errgroup.Group
	for range 20 {
		group.Go(func() error {
			_, err := conditional.ReadModifyWrite(s.Context(), key, []table.Modification{{Family: "f", Increment: 2}, {Family: "f", Increment: -1}})
			return err
		})
	}
	require.NoError(s, group.Wait())

	future := time.Now().Add(time.Hour).UnixMilli()
	Write(s, t, "r", Set("g", "", future, "a"))
	cells, err := conditional.ReadModifyWrite(s.Context(), key, []table.Modification{
		{Family: "g", Append: []byte("b")}, {Family: "f"}, {Family: "g", Append: []byte("c")},
	})
	require.NoError(s, err)
	require.Len(s, cells, 2)
	require.Equal(s, integer(20), string(cells[0].Value))
	require.Equal(s, fmt.Sprintf("r g:@%d=abc", future), format(key, &cells[1]))

	before := Read(s, t, Everything())
	_, err = conditional.ReadModifyWrite(s.Context(), key, []table.Modification{{Family: "f", Increment: 1}, {Family: "g", Increment: 1}})
	require.Error(s, err, "abc is not an integer")
	if !s.has(CarelessIncrements) {
		require.ErrorIs(s, err, table.ErrInvalid)
		s.holds(t, before...)
	}
}

func (s *suite) admin() {
	need[table.Admin](s, s.engine)
	t := s.create(table.Schema{})
	alter := func(change func(*table.Schema)) error {
		return need[table.Admin](s, s.engine).AlterTable(s.Context(), tableName, func(schema *table.Schema) error { change(schema); return nil })
	}
	setRule := func(rule table.GCRule) {
		require.NoError(s, alter(func(schema *table.Schema) {
			f, _ := schema.Family("f")
			f.GC = rule
		}))
	}
	dropG := func(schema *table.Schema) {
		schema.Families = slices.DeleteFunc(schema.Families, func(f table.Family) bool { return f.Name == "g" })
	}
	Write(s, t, "r", Set("f", "", 1, "old"), Set("f", "", 2, "new"), Set("g", "", 1, "other"))
	setRule(table.GCRule{MaxVersions: 1})
	s.holds(t, "r f:@2=new", "r g:@1=other")
	setRule(table.GCRule{})
	s.holds(t, "r f:@2=new", "r g:@1=other")

	require.NoError(s, alter(dropG))
	t = s.reopen()
	s.holds(t, "r f:@2=new")
	require.NoError(s, alter(func(schema *table.Schema) {
		schema.Families, schema.Protected = append(schema.Families, table.Family{Name: "g"}), true
	}))
	s.holds(t, "r f:@2=new")

	admin := need[table.Admin](s, s.engine)
	require.ErrorIs(s, alter(dropG), table.ErrProtected)
	require.ErrorIs(s, admin.DeleteTable(s.Context(), tableName), table.ErrProtected)
	require.ErrorIs(s, alter(func(schema *table.Schema) { schema.Log = true }), table.ErrInvalid)
	require.NoError(s, alter(func(schema *table.Schema) { schema.Protected = false }))
	require.NoError(s, admin.DeleteTable(s.Context(), tableName))
	require.ErrorIs(s, t.Scan(s.Context(), Everything(), nil), table.ErrNotFound)
	schemas, err := admin.Schemas(s.Context(), "")
	require.NoError(s, err)
	require.Empty(s, schemas)

	require.NoError(s, s.engine.Close())
	s.start()
	s.holds(s.create(table.Schema{}))
}
