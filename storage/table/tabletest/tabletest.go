// Package tabletest is the conformance suite that every table.Engine must pass.
package tabletest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
)

// Opener opens an engine. Each call after the first sees what earlier, closed engines stored.
type Opener func() (table.Engine, error)

// Trait is a way in which an engine may differ from the embedded one.
type Trait int

const (
	// LazyGC marks an engine that hides condemned cells on reading and collects them later, so that
	// deleting a cell may uncover an older one that a count of versions had condemned.
	LazyGC Trait = iota
	// CarelessIncrements marks Google's emulator. Asked to increment what is no integer, it gives
	// an error without a code and keeps the rules that came before.
	CarelessIncrements
)

// Run checks an engine, giving each check empty storage from newStorage. Checks of table.Admin,
// table.Conditional and table.Fenced are skipped for an engine that lacks them, and so are those of
// GC rules and aggregates if CreateTable refuses them with errors.ErrUnsupported.
func Run(t *testing.T, newStorage func(t *testing.T) Opener, traits ...Trait) {
	for _, check := range []struct {
		name string
		run  func(*suite)
	}{
		{"Tables", (*suite).tables},
		{"Order", (*suite).order},
		{"InvalidInput", (*suite).invalidInput},
		{"OwnsItsBytes", (*suite).ownsItsBytes},
		{"StopAndCancel", (*suite).stopAndCancel},
		{"RowsAreAtomic", (*suite).rowsAreAtomic},
		{"Filters", (*suite).filters},
		{"GC", (*suite).gc},
		{"Aggregates", (*suite).aggregates},
		{"CheckAndMutate", (*suite).checkAndMutate},
		{"ReadModifyWrite", (*suite).readModifyWrite},
		{"Admin", (*suite).admin},
		{"Log", (*suite).log},
		{"Model", (*suite).model},
		{"LateWrites", func(s *suite) { s.lateWrites(table.Schema{PartitionPrefix: 1}) }},
		{"LateWritesBesideConditions", func(s *suite) { s.lateWrites(table.Schema{PartitionPrefix: 1, Conditional: true}) }},
		{"FirstEpoch", (*suite).firstEpoch},
		{"EpochsSideBySide", (*suite).epochsSideBySide},
		{"FencedModel", (*suite).fencedModel},
	} {
		t.Run(check.name, func(t *testing.T) {
			s := &suite{T: t, open: newStorage(t), traits: traits}
			s.start()
			defer func() { require.NoError(t, s.engine.Close()) }()
			check.run(s)
		})
	}
}

type suite struct {
	*testing.T
	open   Opener
	engine table.Engine
	traits []Trait
}

func (s *suite) has(trait Trait) bool { return slices.Contains(s.traits, trait) }

func (s *suite) start() {
	var err error
	s.engine, err = s.open()
	require.NoError(s, err)
}

// reopen restarts the engine and returns the table that create made.
func (s *suite) reopen() table.Table {
	require.NoError(s, s.engine.Close())
	s.start()
	t, err := s.engine.OpenTable(s.Context(), tableName)
	require.NoError(s, err)
	return t
}

const tableName = "test"

// create makes a table. Given no families, it has f and g, in different locality groups.
func (s *suite) create(schema table.Schema) table.Table {
	schema.Name = tableName
	if schema.Families == nil {
		schema.Families = []table.Family{{Name: "g"}, {Name: "f", LocalityGroup: "other"}}
	}
	t, err := s.engine.CreateTable(s.Context(), schema)
	if errors.Is(err, errors.ErrUnsupported) && slices.ContainsFunc(schema.Families, isOptional) {
		s.Skip(err)
	}
	require.NoError(s, err)
	return t
}

func isOptional(f table.Family) bool { return !f.GC.IsZero() || f.Aggregate != table.NoAggregate }

func need[T any](s *suite, value any) T {
	able, ok := value.(T)
	if !ok {
		s.Skipf("the engine lacks %T", (*T)(nil))
	}
	return able
}

// Set returns a mutation that writes a cell at a version given in milliseconds.
func Set(family, qualifier string, millis int64, value string) table.Mutation {
	return table.Mutation{Family: family, Qualifier: []byte(qualifier), Version: millis * table.VersionStep, Value: []byte(value)}
}

// Write applies mutations to one row.
func Write(t testing.TB, to table.Table, key string, mutations ...table.Mutation) {
	t.Helper()
	require.NoError(t, to.Apply(t.Context(), []table.RowMutation{{Key: []byte(key), Mutations: mutations}}))
}

// Everything returns a scan of a whole table.
func Everything() table.Scan { return table.Scan{Ranges: []table.Range{{}}} }

// Read returns the cells of a scan, each as "row family:qualifier@millis=value" and any "#label".
func Read(t testing.TB, from table.Table, scan table.Scan) (cells []string) {
	t.Helper()
	require.NoError(t, from.Scan(t.Context(), scan, func(row []byte, c *table.Cell) error {
		cells = append(cells, format(row, c))
		return nil
	}))
	return cells
}

func format(row []byte, c *table.Cell) string {
	text := fmt.Sprintf("%s %s:%s@%d=%s", row, c.Family, c.Qualifier, c.Version/table.VersionStep, c.Value)
	if c.Label != "" {
		text += "#" + c.Label
	}
	return text
}

// holds checks all that a table holds.
func (s *suite) holds(t table.Table, cells ...string) {
	s.Helper()
	require.Equal(s, cells, Read(s, t, Everything()))
}
