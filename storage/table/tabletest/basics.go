package tabletest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/table"
)

func (s *suite) tables() {
	_, err := s.engine.OpenTable(s.Context(), tableName)
	require.ErrorIs(s, err, table.ErrNotFound)
	t := s.create(table.Schema{})
	_, err = s.engine.CreateTable(s.Context(), table.Schema{Name: tableName})
	require.ErrorIs(s, err, table.ErrExists)

	other, err := s.engine.CreateTable(s.Context(), table.Schema{Name: "other", Families: []table.Family{{Name: "f"}}})
	require.NoError(s, err)
	Write(s, t, "r", Set("f", "q", 1, "mine"))
	Write(s, other, "r", Set("f", "q", 1, "theirs"))
	require.NoError(s, other.DropPrefix(s.Context(), nil))
	s.holds(other)
	t = s.reopen()
	s.holds(t, "r f:q@1=mine")

	tablets, err := t.Tablets(s.Context())
	require.NoError(s, err)
	require.Empty(s, tablets[0].Range.Start)
	require.Empty(s, tablets[len(tablets)-1].Range.End)
}

func (s *suite) order() {
	t := s.create(table.Schema{})
	const latest = math.MaxInt64 / table.VersionStep
	long := strings.Repeat("q", 300)
	Write(s, t, "a\x00", Set("f", "", 0, ""))
	Write(s, t, "\xff\xff", Set("f", "", 0, "last"))
	Write(s, t, "a", Set("g", "", 1, "1"), Set("f", long, 1, "2"), Set("f", "q\x00", 1, "3"),
		Set("f", "q", 255, "4"), Set("f", "q", latest, "5"), Set("f", "q", 256, "6"), Set("f", "q", 0, "7"), Set("f", "q", 255, "8"))
	s.holds(t, fmt.Sprintf("a f:q@%d=5", latest), "a f:q@256=6", "a f:q@255=8", "a f:q@0=7", "a f:q\x00@1=3",
		"a f:"+long+"@1=2", "a g:@1=1", "a\x00 f:@0=", "\xff\xff f:@0=last")
	require.Empty(s, Read(s, t, table.Scan{}), "no ranges select no rows")
}

func (s *suite) invalidInput() {
	t := s.create(table.Schema{})
	apply := func(key string, m table.Mutation) error {
		return t.Apply(s.Context(), []table.RowMutation{{Key: []byte(key), Mutations: []table.Mutation{Set("f", "ok", 1, ""), m}}})
	}
	require.ErrorIs(s, apply("r", Set("missing", "", 1, "")), table.ErrNotFound)
	require.ErrorIs(s, apply("", Set("f", "", 1, "")), table.ErrInvalid)
	require.ErrorIs(s, apply(strings.Repeat("k", table.MaxKeyBytes+1), Set("f", "", 1, "")), table.ErrInvalid)
	require.ErrorIs(s, apply("r", Set("f", strings.Repeat("q", table.MaxQualifierBytes+1), 1, "")), table.ErrInvalid)
	require.ErrorIs(s, apply("r", Set("f", "", -1, "")), table.ErrInvalid)
	require.ErrorIs(s, apply("r", table.Mutation{Family: "f", Version: 1}), table.ErrInvalid)
	require.ErrorIs(s, apply("r", table.Mutation{Op: table.AddToCell, Family: "f", Value: table.EncodeInt(1)}), table.ErrInvalid)
	s.holds(t)

	overlapping := table.Scan{Ranges: []table.Range{{Start: []byte("a"), End: []byte("c")}, {Start: []byte("b")}}}
	require.ErrorIs(s, t.Scan(s.Context(), overlapping, nil), table.ErrInvalid)
	require.ErrorIs(s, t.Scan(s.Context(), table.Scan{Ranges: []table.Range{{}}, Filter: table.KeyPattern("a)(b")}, nil), table.ErrInvalid)
	_, err := s.engine.CreateTable(s.Context(), table.Schema{Name: "bad", Families: []table.Family{{Name: "a b"}}})
	require.ErrorIs(s, err, table.ErrInvalid)
}

func (s *suite) ownsItsBytes() {
	t := s.create(table.Schema{})
	row := table.RowMutation{Key: []byte("r"), Mutations: []table.Mutation{Set("f", "q", 1, "v")}}
	require.NoError(s, t.Apply(s.Context(), []table.RowMutation{row}))
	row.Key[0], row.Mutations[0].Qualifier[0], row.Mutations[0].Value[0] = 'x', 'x', 'x'
	s.holds(t, "r f:q@1=v")
}

func (s *suite) stopAndCancel() {
	t := s.create(table.Schema{})
	const total = 5000
	var rows []table.RowMutation
	for i := range total {
		rows = append(rows, table.RowMutation{Key: []byte(strconv.Itoa(i)), Mutations: []table.Mutation{Set("f", "", 1, "")}})
	}
	require.NoError(s, t.Apply(s.Context(), rows))

	scan := func(ctx context.Context, result func() error) (visits int, err error) {
		err = t.Scan(ctx, Everything(), func([]byte, *table.Cell) error { visits++; return result() })
		return visits, err
	}
	visits, err := scan(s.Context(), func() error { return table.ErrStopScan })
	require.NoError(s, err)
	require.Equal(s, 1, visits)

	failure := errors.New("the visitor failed")
	_, err = scan(s.Context(), func() error { return failure })
	require.ErrorIs(s, err, failure)

	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	visits, err = scan(ctx, func() error { cancel(); return nil })
	require.ErrorIs(s, err, context.Canceled)
	require.Less(s, visits, total)
	require.ErrorIs(s, t.Apply(ctx, rows), context.Canceled)
}

// rowsAreAtomic has writers replace a row that spans locality groups, while readers look for a mixture.
func (s *suite) rowsAreAtomic() {
	t := s.create(table.Schema{})
	Write(s, t, "r", Set("f", "first", 1, "first"), Set("g", "first", 1, "first"))
	var group errgroup.Group
	for worker := range 3 {
		group.Go(func() error {
			for i := range 100 {
				name := fmt.Sprint(worker, "-", i)
				replace := []table.Mutation{{Op: table.DeleteRow}, Set("f", name, 1, name), Set("g", name, 1, name)}
				if err := t.Apply(s.Context(), []table.RowMutation{{Key: []byte("r"), Mutations: replace}}); err != nil {
					return err
				}
				var values []string
				err := t.Scan(s.Context(), Everything(), func(_ []byte, c *table.Cell) error {
					values = append(values, string(c.Value))
					return nil
				})
				if err != nil || len(values) != 2 || values[0] != values[1] {
					return errors.Join(err, fmt.Errorf("the row holds %q", values))
				}
			}
			return nil
		})
	}
	require.NoError(s, group.Wait())
}

func (s *suite) log() {
	t := s.create(table.Schema{Log: true, PartitionPrefix: 1, Families: []table.Family{{Name: "f"}}})
	for _, key := range []string{"a11", "b11", "a12", "a21", "b12"} {
		Write(s, t, key, Set("f", "", 0, "v"))
	}
	require.NoError(s, t.DropPrefix(s.Context(), []byte("a1")))
	Write(s, t, "a22", Set("f", "", 0, "v"))
	t = s.reopen()
	require.NoError(s, t.Compact(s.Context()))
	s.holds(t, "a21 f:@0=v", "a22 f:@0=v", "b11 f:@0=v", "b12 f:@0=v")
}

func (s *suite) filters() {
	t := s.create(table.Schema{})
	Write(s, t, "a", Set("f", "x", 2, "new"), Set("f", "x", 1, "old"), Set("f", "y", 1, "\x07"), Set("g", "\xff", 3, "z"))
	Write(s, t, "b", Set("g", "x", 1, "\x05"))
	const (
		newer, older, y, high, b = "a f:x@2=new", "a f:x@1=old", "a f:y@1=\x07", "a g:\xff@3=z", "b g:x@1=\x05"
	)
	hasOld := table.ValuePattern("old")
	for _, c := range []struct {
		filter table.Filter
		want   []string
	}{
		{table.BlockAll{}, nil},
		{table.KeyPattern("b|"), []string{b}},
		{table.FamilyPattern("g"), []string{high, b}},
		{table.QualifierPattern("\xff"), []string{high}},
		{table.QualifierPattern("\\\xff"), []string{high}},
		{table.ValuePattern(`ne|\C`), []string{y, high, b}},
		{table.ColumnRange{Family: "f", Qualifiers: table.Range{Start: []byte("x\x00")}}, []string{y}},
		{table.VersionRange{Start: 2000, End: 3000}, []string{newer}},
		{table.ValueRange{Start: []byte("new"), End: []byte("z")}, []string{newer, older}},
		{table.ValueMask{6}, []string{y}},
		{table.RowOffset(3), []string{high}},
		{table.RowLimit(1), []string{newer, b}},
		{table.ColumnLimit(1), []string{newer, y, high, b}},
		{table.Chain{hasOld, table.StripValue{}, table.ApplyLabel("l")}, []string{"a f:x@1=#l"}},
		{table.Chain{table.Interleave{table.PassAll{}, table.RowLimit(1)}, table.RowLimit(3)}, []string{newer, newer, older, b, b}},
		{table.Condition{Predicate: hasOld, True: table.RowLimit(1)}, []string{newer}},
		{table.Chain{table.ColumnLimit(1), table.Condition{Predicate: hasOld, False: table.RowLimit(1)}}, []string{newer, b}},
		{table.Chain{table.Condition{Predicate: hasOld, True: table.RowOffset(2), False: table.PassAll{}}, table.Condition{Predicate: table.FamilyPattern("f"), True: table.PassAll{}}}, []string{y, high}},
		{table.Chain{table.Interleave{table.PassAll{}, table.Condition{Predicate: table.ValuePattern("z"), True: table.PassAll{}}}, table.RowLimit(2)}, []string{newer, newer, b}},
		{table.Chain{table.Interleave{table.PassAll{}, table.Chain{hasOld, table.Sink{}}}, table.BlockAll{}}, []string{older}},
	} {
		require.Equal(s, c.want, Read(s, t, table.Scan{Ranges: []table.Range{{}}, Filter: c.filter}), "%#v", c.filter)
	}

	var seen table.Count
	require.Equal(s, []string{b}, Read(s, t, table.Scan{Ranges: []table.Range{{}}, Filter: table.ValuePattern("\x05"), Limit: 1, Seen: &seen}))
	require.Equal(s, table.Count{Rows: 2, Cells: 5}, seen)
}
