package server

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/backup"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tablet"
)

// contents returns every file and folder under dir, but for the empty files that are only locked.
func contents(t testing.TB, dir string) map[string]string {
	all := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && !entry.IsDir() {
			data, err = os.ReadFile(path)
		}
		if filepath.Base(path) != folder.LockFile || len(data) > 0 {
			all[path] = string(data)
		}
		return err
	}))
	return all
}

func raiseLayoutFormat(t *testing.T, store string) {
	engine, err := tablet.Open(store, tablet.Options{})
	require.NoError(t, err)
	defer engine.Close()
	meta, err := engine.OpenTable(t.Context(), series.MetaTable)
	require.NoError(t, err)
	layout := table.Mutation{Family: "m", Value: []byte(`{"format": 2, "buckets": {"in a shape": "not known today"}}`)}
	require.NoError(t, meta.Apply(t.Context(), []table.RowMutation{{Key: []byte("l"), Mutations: []table.Mutation{layout}}}))
}

func raisePebbleFormat(name string) func(*testing.T, string) {
	return func(t *testing.T, store string) {
		require.NoError(t, os.WriteFile(filepath.Join(store, name, "marker.format-version.000099.099"), nil, 0o600))
	}
}

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

func raiseKeyFormat(t *testing.T, store string) {
	data, comparer := filepath.Join(store, "data"), *pebble.DefaultComparer
	comparer.Name = "salar.cells.v2"
	require.NoError(t, os.RemoveAll(data))
	db, err := pebble.Open(data, &pebble.Options{Comparer: &comparer, Logger: quietLogger{pebble.DefaultLogger}})
	require.NoError(t, err)
	require.NoError(t, db.Close())
}

func TestNewerStoreIsRefusedUntouched(t *testing.T) {
	for name, raise := range map[string]func(t *testing.T, store string){
		"metrics": raiseLayoutFormat, "keys": raiseKeyFormat, "data files": raisePebbleFormat("data"), "log files": raisePebbleFormat("log"),
	} {
		t.Run(name, func(t *testing.T) {
			f := copyPinned(t)
			store := filepath.Join(f.dir, "data", folder.Store)
			raise(t, store)
			require.NoError(t, os.MkdirAll(filepath.Join(store, "staging", "1"), 0o750))
			before := contents(t, f.dir)
			require.NoError(t, f.listen())
			require.ErrorContains(t, f.Open(t.Context()), "run a newer Salar")
			f.stop()
			require.Equal(t, before, contents(t, f.dir))
		})
	}
}

func TestNewerBackupIsRefusedUntouched(t *testing.T) {
	f, dir := copyPinned(t).start(), t.TempDir()
	taken := filepath.Join(dir, "backup")
	require.NoError(t, os.CopyFS(taken, os.DirFS(filepath.Join(pinnedFolder, "backup"))))
	require.NoError(t, os.WriteFile(filepath.Join(taken, "manifest.json"), []byte(`{"format": 2, "files": "in a shape not known today"}`), 0o600))
	before := contents(t, dir)
	_, err := backup.Restore(vfs.Default, taken, filepath.Join(dir, "restored"))
	require.ErrorContains(t, err, "format 2")
	require.ErrorContains(t, f.backUp(taken), "format 2")
	require.Equal(t, before, contents(t, dir))
}

// newerChunk has a flag that this release does not know.
const newerChunk = "\x21\x01\x02\x03\x1e"

// plantNewerChunk adds one to the row of the metric that a query names, below its other versions.
func (f *fixture) plantNewerChunk(q series.Query) (remove func()) {
	var key []byte
	samples := scanTable(f.t, f.engine, series.SamplesTable, func(row []byte, _ *table.Cell) {
		if bytes.HasPrefix(row[rowkey.DayPrefixSize:], rowkey.AppendMetric(nil, q.Tenant, q.Selectors[0][0].Value)) {
			key = slices.Clone(row)
		}
	})
	apply := func(m table.Mutation) {
		require.NoError(f.t, samples.Apply(f.t.Context(), []table.RowMutation{{Key: key, Mutations: []table.Mutation{m}}}))
	}
	apply(table.Mutation{Family: "c", Value: []byte(newerChunk)})
	return func() { apply(table.Mutation{Op: table.DeleteVersion, Family: "c"}) }
}

// A release that changes chunks raises the store's format, so this is only a second line of defence.
func TestNewerChunkIsNeitherReadNorRewritten(t *testing.T) {
	f := copyPinned(t).start()
	corrected := historyQuery("corrected", 0, rowkey.MaxTime)
	f.plantNewerChunk(corrected)
	reply := f.get("/api/v1/query?query=corrected&time="+timeText(pinnedTime(0, -7)), tenant.Header, "history")
	require.GreaterOrEqual(t, reply.status, http.StatusInternalServerError, reply.body)
	require.ErrorIs(t, f.store.Flush(t.Context()), table.ErrCorrupt)
	require.ErrorIs(t, f.store.Delete(t.Context(), corrected), table.ErrCorrupt)
	var values strings.Builder
	scanTable(f.t, f.engine, series.SamplesTable, func(_ []byte, cell *table.Cell) { values.Write(cell.Value) })
	require.Contains(t, values.String(), newerChunk)
}
