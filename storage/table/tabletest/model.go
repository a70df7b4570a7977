package tabletest

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
)

// Model is the plainest table: a map from row keys to cells. It honours GC by version count.
type Model struct {
	Schema table.Schema
	rows   map[string][]table.Cell
}

// NewModel returns an empty model whose families cover every way of storing one.
func NewModel() *Model {
	return &Model{rows: map[string][]table.Cell{}, Schema: table.Schema{Name: tableName, Bloom: true, Families: []table.Family{
		{Name: "a"},
		{Name: "a-", LocalityGroup: "apart", Compression: table.CompressFast},
		{Name: "ab"},
		{Name: "two", GC: table.GCRule{MaxVersions: 2}},
	}}}
}

// Apply changes the model as table.Table's Apply does.
func (m *Model) Apply(rows []table.RowMutation) {
	for _, row := range rows {
		for _, mutation := range row.Mutations {
			m.rows[string(row.Key)] = m.mutate(m.rows[string(row.Key)], mutation)
		}
	}
}

func (m *Model) mutate(cells []table.Cell, change table.Mutation) []table.Cell {
	inColumn := func(c table.Cell) bool {
		return c.Family == change.Family && bytes.Equal(c.Qualifier, change.Qualifier)
	}
	cells = slices.DeleteFunc(cells, func(c table.Cell) bool {
		switch change.Op {
		case table.DeleteRow:
			return true
		case table.DeleteFamily:
			return c.Family == change.Family
		case table.DeleteColumn:
			return inColumn(c) && c.Version >= change.Version && (change.EndVersion == 0 || c.Version < change.EndVersion)
		default:
			return inColumn(c) && c.Version == change.Version
		}
	})
	if change.Op != table.SetCell {
		return cells
	}
	cells = append(cells, table.Cell{Family: change.Family, Qualifier: change.Qualifier, Version: change.Version, Value: change.Value})
	slices.SortFunc(cells, table.CompareCells)
	family, _ := m.Schema.Family(change.Family)
	if extra := slices.IndexFunc(cells, inColumn) + family.GC.MaxVersions; family.GC.MaxVersions > 0 && extra < len(cells) && inColumn(cells[extra]) {
		cells = slices.Delete(cells, extra, extra+1)
	}
	return cells
}

// DropPrefix changes the model as table.Table's DropPrefix does.
func (m *Model) DropPrefix(prefix []byte) {
	maps.DeleteFunc(m.rows, func(key string, _ []table.Cell) bool { return strings.HasPrefix(key, string(prefix)) })
}

// Read returns what Read would for a scan without a filter.
func (m *Model) Read(scan table.Scan) (cells []string) {
	keys := slices.Sorted(maps.Keys(m.rows))
	if scan.Reverse {
		slices.Reverse(keys)
	}
	var rows int64
	for _, key := range keys {
		inRange := func(r table.Range) bool { return key >= string(r.Start) && (len(r.End) == 0 || key < string(r.End)) }
		before := len(cells)
		for _, c := range m.rows[key] {
			if slices.ContainsFunc(scan.Ranges, inRange) && (scan.Families == nil || slices.Contains(scan.Families, c.Family)) {
				cells = append(cells, format([]byte(key), &c))
			}
		}
		if rows += int64(min(len(cells)-before, 1)); scan.Limit > 0 && rows == scan.Limit {
			break
		}
	}
	return cells
}

// Random draws inputs for a Model from a space small enough that they often meet.
type Random struct{ *rand.Rand }

// NewRandom returns the same inputs for the same seed.
func NewRandom(seed uint64) Random { return Random{rand.New(rand.NewPCG(seed, 0))} }

// Bytes returns from least to most bytes, chosen to trouble a key encoding.
func (r Random) Bytes(least, most int) []byte {
	b := make([]byte, least+r.IntN(most-least+1))
	for i := range b {
		b[i] = "\x00\x01a\xff"[r.IntN(4)]
	}
	return b
}

func (r Random) version() int64 {
	return []int64{0, 1, 2, 255, 256, 1 << 40}[r.IntN(6)] * table.VersionStep
}

// Batch returns mutations of a few rows. One batch in eight is large and sorted, as a flush is.
func (r Random) Batch(schema table.Schema) (rows []table.RowMutation) {
	families, bulk := schema.Families, r.IntN(8) == 0
	ops := []table.Op{table.SetCell, table.SetCell, table.SetCell, table.DeleteVersion}
	if bulk {
		families = slices.DeleteFunc(slices.Clone(families), func(f table.Family) bool { return !f.GC.IsZero() })
	} else {
		ops = append(slices.Repeat(ops, 4), table.DeleteColumn, table.DeleteColumn, table.DeleteFamily, table.DeleteRow)
	}
	for range 1 + r.IntN(12) {
		row := table.RowMutation{Key: r.Bytes(1, 3)}
		for range 1 + r.IntN(8) {
			m := table.Mutation{Op: ops[r.IntN(len(ops))], Family: families[r.IntN(len(families))].Name, Qualifier: r.Bytes(0, 1), Version: r.version(), Value: r.Bytes(0, 8)}
			if end := r.version(); end >= m.Version {
				m.EndVersion = end
			}
			if r.IntN(8) == 0 {
				m.Qualifier = bytes.Repeat([]byte{'a'}, 25+r.IntN(5))
			}
			row.Mutations = append(row.Mutations, m)
		}
		rows = append(rows, row)
	}
	if bulk {
		// The filler is overwritten at once, so it makes the batch large and leaves the table small.
		filler := table.Mutation{Family: families[0].Name, Value: make([]byte, 1<<20)}
		rows[0].Mutations = append([]table.Mutation{filler, {Family: filler.Family}}, rows[0].Mutations...)
		slices.SortStableFunc(rows, func(a, b table.RowMutation) int { return bytes.Compare(a.Key, b.Key) })
		rows = slices.CompactFunc(rows, func(a, b table.RowMutation) bool { return bytes.Equal(a.Key, b.Key) })
	}
	return rows
}

// Scan returns a scan without a filter.
func (r Random) Scan(schema table.Schema) table.Scan {
	scan := table.Scan{Reverse: r.IntN(3) == 0, Limit: int64(max(0, r.IntN(12)-8))}
	for range 1 + r.IntN(6) {
		key := r.Bytes(1, 3)
		kinds := []table.Range{table.RowRange(key), table.PrefixRange(key), {Start: r.Bytes(0, 3), End: r.Bytes(0, 3)}}
		scan.Ranges = append(scan.Ranges, kinds[r.IntN(len(kinds))])
	}
	for range r.IntN(3) {
		scan.Families = append(scan.Families, schema.Families[r.IntN(len(schema.Families))].Name)
	}
	return scan
}

// model checks that compacting and reopening never change an answer.
func (s *suite) model() { s.followModel(600, func(t table.Table) table.Table { return t }) }

// followModel uses the table that hold returns, which it calls after each opening.
func (s *suite) followModel(steps int, hold func(table.Table) table.Table) {
	model, r := NewModel(), NewRandom(1)
	if s.has(LazyGC) {
		model.Schema.Families = slices.DeleteFunc(model.Schema.Families, isOptional)
	}
	t := hold(s.create(model.Schema))
	for step := range steps {
		switch r.IntN(40) {
		case 0:
			t = hold(s.reopen())
		case 1:
			require.NoError(s, t.Compact(s.Context()))
		case 2, 3:
			prefix := r.Bytes(1, 2)
			model.DropPrefix(prefix)
			require.NoError(s, t.DropPrefix(s.Context(), prefix))
		default:
			rows := r.Batch(model.Schema)
			model.Apply(rows)
			require.NoError(s, t.Apply(s.Context(), rows))
		}
		scan := r.Scan(model.Schema)
		want := model.Read(scan)
		scan.Ranges = table.Normalize(scan.Ranges)
		require.Equal(s, want, Read(s, t, scan), "step %d: %+v", step, scan)
	}
	s.holds(t, model.Read(Everything())...)
}
