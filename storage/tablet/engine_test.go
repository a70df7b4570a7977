package tablet

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

const testDir = "/salar/store"

// open returns an engine that is closed with the test, in memory unless opts say otherwise.
func open(t testing.TB, opts Options) *Engine {
	t.Helper()
	if opts.FS == nil {
		opts.FS = vfs.NewMem()
	}
	opts.Manual = true
	e, err := Open(testDir, opts)
	require.NoError(t, err)
	t.Cleanup(func() { _ = e.Close() })
	return e
}

// create makes a table, by default "test" with the family f.
func create(t testing.TB, e *Engine, schema table.Schema) *Table {
	t.Helper()
	if schema.Name == "" {
		schema.Name = "test"
	}
	if schema.Families == nil {
		schema.Families = []table.Family{{Name: "f"}}
	}
	_, err := e.CreateTable(t.Context(), schema)
	require.NoError(t, err)
	return find(t, e, schema.Name)
}

func find(t testing.TB, e *Engine, name string) *Table {
	t.Helper()
	found, err := e.find(name)
	require.NoError(t, err)
	return found
}

// noiseRows returns sorted rows that each hold one cell of incompressible bytes in the family f.
func noiseRows(prefix string, count, size int) (rows []table.RowMutation) {
	noise := rand.NewChaCha8([32]byte{byte(count), byte(size)})
	for i := range count {
		value := make([]byte, size)
		_, _ = noise.Read(value)
		rows = append(rows, table.RowMutation{Key: fmt.Appendf(nil, "%s%06d", prefix, i), Mutations: []table.Mutation{{Family: "f", Value: value}}})
	}
	return rows
}

func countCells(t testing.TB, from *Table, scan table.Scan) (n int) {
	t.Helper()
	require.NoError(t, from.Scan(t.Context(), scan, func([]byte, *table.Cell) error { n++; return nil }))
	return n
}

// fileBytes returns the size of a store's files.
func fileBytes(t testing.TB, s *store) (size int64) {
	t.Helper()
	names, err := s.disk.List(s.dir)
	require.NoError(t, err)
	for _, name := range names {
		// A file may be deleted after it is listed.
		if info, err := s.disk.Stat(s.disk.PathJoin(s.dir, name)); err == nil {
			size += info.Size()
		}
	}
	return size
}

func TestConformance(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	tabletest.Run(t, func(*testing.T) tabletest.Opener {
		fs := vfs.NewMem()
		return func() (table.Engine, error) { return Open(testDir, Options{FS: fs, Logger: logger}) }
	})
	require.Empty(t, log.String(), "a healthy engine logs nothing")
}

func TestFolderInUse(t *testing.T) {
	dir := t.TempDir()
	e, err := Open(dir, Options{})
	require.NoError(t, err)
	_, err = Open(dir, Options{})
	require.ErrorIs(t, err, ErrLocked)
	require.ErrorContains(t, err, dir)
	require.NoError(t, e.Close())

	e, err = Open(dir, Options{})
	require.NoError(t, err)
	require.NoError(t, e.Close())
}

func TestClosedEngineRefusesCalls(t *testing.T) {
	e := open(t, Options{})
	tb := create(t, e, table.Schema{})
	require.NoError(t, e.Close())
	require.ErrorIs(t, tb.Apply(t.Context(), noiseRows("", 1, 1)), table.ErrUnavailable)
	require.ErrorIs(t, tb.Scan(t.Context(), tabletest.Everything(), nil), table.ErrUnavailable)
	require.ErrorIs(t, e.Health(), table.ErrUnavailable)
}

func TestLargestKeys(t *testing.T) {
	tb := create(t, open(t, Options{}), table.Schema{Bloom: true})
	qualifier := strings.Repeat("q", table.MaxQualifierBytes)
	var want []string
	for _, last := range "abc" {
		key := strings.Repeat("k", table.MaxKeyBytes-1) + string(last)
		tabletest.Write(t, tb, key, tabletest.Set("f", qualifier, 1, "v"))
		want = append(want, key+" f:"+qualifier+"@1=v")
	}
	require.NoError(t, tb.Compact(t.Context()))
	require.Equal(t, want, tabletest.Read(t, tb, tabletest.Everything()))
}

func TestWideDeletions(t *testing.T) {
	tb := create(t, open(t, Options{}), table.Schema{Families: []table.Family{{Name: "e"}, {Name: "f"}, {Name: "g"}}})
	wide := []table.Mutation{tabletest.Set("e", "", 0, ""), tabletest.Set("g", "", 0, "")}
	for i := range 3 * maxPointDeletes {
		wide = append(wide, tabletest.Set("f", fmt.Sprint(i), 0, ""))
	}
	for _, key := range []string{"a", "b", "c"} {
		tabletest.Write(t, tb, key, wide...)
	}
	require.NoError(t, tb.Compact(t.Context()))
	tabletest.Write(t, tb, "a", table.Mutation{Op: table.DeleteFamily, Family: "f"}, tabletest.Set("f", "9", 0, "again"))
	tabletest.Write(t, tb, "b", table.Mutation{Op: table.DeleteRow})
	for range 2 {
		beforeC := table.Scan{Ranges: []table.Range{{End: []byte("c")}}}
		require.Equal(t, []string{"a e:@0=", "a f:9@0=again", "a g:@0="}, tabletest.Read(t, tb, beforeC))
		require.Equal(t, 3+len(wide), countCells(t, tb, tabletest.Everything()))
		require.NoError(t, tb.Compact(t.Context()))
	}
}

func TestCheckpoint(t *testing.T) {
	fs := vfs.NewCrashableMem()
	e := open(t, Options{FS: fs})
	for _, schema := range []table.Schema{{Name: "data"}, {Name: "log", Log: true}} {
		tb := create(t, e, schema)
		require.NoError(t, tb.Apply(t.Context(), noiseRows("a", 1000, 1000)))
		require.NoError(t, tb.Compact(t.Context()))
		tabletest.Write(t, tb, "unflushed", tabletest.Set("f", "", 0, ""))
	}
	require.NoError(t, e.Checkpoint("/backups/one"))
	require.ErrorIs(t, e.Checkpoint("/backups/one"), table.ErrExists)
	for _, tb := range e.sortedTables() {
		require.NoError(t, tb.DropPrefix(t.Context(), nil))
		require.NoError(t, tb.Compact(t.Context()))
	}

	restored, err := Open("/backups/one", Options{FS: fs.CrashClone(vfs.CrashCloneCfg{})})
	require.NoError(t, err)
	defer restored.Close()
	for _, name := range []string{"data", "log"} {
		require.Equal(t, 1001, countCells(t, find(t, restored, name), tabletest.Everything()), name)
	}
}

func TestMetrics(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	e := open(t, Options{Registerer: registry})
	families, err := registry.Gather()
	require.NoError(t, err)
	require.Len(t, families, len(storeMetrics()))
	require.NoError(t, e.Close())
	open(t, Options{Registerer: registry})
}

func TestKeyOrder(t *testing.T) {
	r := tabletest.NewRandom(1)
	type parts struct {
		row, column []byte
		version     int64
	}
	draw := func() (parts, []byte) {
		row, qualifier, tick := r.Bytes(0, 6), append(make([]byte, 26*r.IntN(2)), r.Bytes(0, 3)...), r.Uint64N(newestTick)>>r.IntN(56)
		if r.IntN(4) == 0 {
			return parts{row: row}, group(256).appendRow(nil, row)
		}
		return parts{row, append([]byte("f\x00"), qualifier...), int64(tick) * table.VersionStep}, group(256).appendCell(nil, row, "f", qualifier, tick)
	}
	for range 50_000 {
		x, xKey := draw()
		y, yKey := draw()
		want := cmp.Or(bytes.Compare(x.row, y.row), bytes.Compare(x.column, y.column), cmp.Compare(y.version, x.version))
		if got := compareKeys(xKey, yKey); got != want {
			require.Equal(t, want, got, "%v and %v", x, y)
		}
		if between := appendSeparator(nil, xKey, yKey); want < 0 && (compareKeys(xKey, between) > 0 || compareKeys(between, yKey) >= 0) {
			t.Fatalf("%x does not separate %x from %x", between, xKey, yKey)
		}
		if x.column != nil {
			row, column, version := parseCell(xKey)
			require.Equal(t, x, parts{row, column, version})
		}
	}
}

// TestKeyFormat pins the example in docs/format-engine.md.
func TestKeyFormat(t *testing.T) {
	key := (1<<tableIDShift | groupBloom).appendCell(nil, []byte("ann"), "pay", []byte("base"), 1000)
	require.Equal(t, "00000101"+"616e6e00"+"70617900"+"62617365"+"03e8"+"43", fmt.Sprintf("%x", key))
}

// files returns the files of a store, less those that describe tables.
func files(t testing.TB, s *store) []pebble.SSTableInfo {
	levels, err := s.db.SSTables(pebble.WithProperties())
	require.NoError(t, err)
	return slices.DeleteFunc(slices.Concat(levels...), func(f pebble.SSTableInfo) bool { return groupOf(f.Smallest.UserKey) == systemGroup })
}
