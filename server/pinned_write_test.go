package server

import (
	"bytes"
	"flag"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"cloud.google.com/go/bigtable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/backup"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

var repin = flag.Bool("repin", false, "write "+pinnedFolder+" afresh; never for a format that has been released")

func TestWritePinnedStore(t *testing.T) {
	if !*repin {
		t.Skip("it runs only with -repin")
	}
	const settings = "buckets: 2\nrollup_retention: 30d\n"
	f := preparePinned(t, settings).start()
	f.put(append(pinnedAsWritten("tables"), pinnedHistory()...), pinnedMetadata()...)
	f.writeUserTable()
	f.flush()

	f.configure(settings + "retention: 10d\n")
	require.NoError(t, f.Reload())
	require.NoError(t, f.store.Expire(t.Context(), 0))
	require.NoError(t, f.store.Delete(t.Context(), historyQuery("deleted", pinnedTime(0, -9), pinnedTime(0, -8))))
	f.flush()
	f.restart()

	// A deletion that fails stays on record, for the next start to finish.
	f.put(pinnedVersions())
	doomed := historyQuery("doomed", 0, rowkey.MaxTime)
	remove := f.plantNewerChunk(doomed)
	require.ErrorIs(t, f.store.Delete(t.Context(), doomed), table.ErrCorrupt)
	remove()
	f.put(append(pinnedAsWritten("log"), pinnedTail()...))

	// A backup moves what Pebble's own logs hold into tables, so the folder is copied first.
	require.NoError(t, os.RemoveAll(pinnedFolder))
	require.NoError(t, os.CopyFS(filepath.Join(pinnedFolder, "data"), os.DirFS(filepath.Join(f.dir, "data"))))
	require.NoError(t, f.backUp(filepath.Join(pinnedFolder, "backup")))
	require.NoError(t, filepath.WalkDir(pinnedFolder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == folder.LockFile {
			return os.Remove(path)
		}
		return err
	}))
}

func (f *fixture) backUp(dir string) error {
	_, err := backup.Take(vfs.Default, dir, func(request []byte) (io.ReadCloser, error) {
		reply := f.do(http.MethodPost, backup.Path, request)
		f.expect(reply, http.StatusOK, "")
		return io.NopCloser(bytes.NewBufferString(reply.body)), nil
	})
	return err
}

func historyQuery(metric string, from, to int64) series.Query {
	selector := []*labels.Matcher{labels.MustNewMatcher(labels.MatchEqual, "__name__", metric), labels.MustNewMatcher(labels.MatchNotRegexp, "spared", ".+")}
	return series.Query{Tenant: "history", Min: from, Max: to, Selectors: [][]*labels.Matcher{selector}}
}

// Describe implements series.Describer.
func (p pinnedSeries) Describe(_ int, d *series.Description) error {
	p.labels.Range(func(l labels.Label) { d.Labels = append(d.Labels, l) })
	d.Traits = p.traits
	return nil
}

// put writes each series in a batch of its own, and the metadata with the first.
func (f *fixture) put(all []pinnedSeries, metadata ...series.Metadata) {
	for _, p := range all {
		batch := f.store.NewBatch(p.tenant)
		batch.AddSeries(batch.Hash(p.labels.Bytes(nil)))
		for _, s := range p.samples {
			if s.H.IsZero() {
				batch.AddFloat(s.T, s.ST, s.V)
			} else {
				batch.AddHistogram(s.T, s.ST, s.H)
			}
		}
		for _, e := range p.exemplars {
			batch.AddExemplar(e)
		}
		for ; len(metadata) > 0; metadata = metadata[1:] {
			batch.AddMetadata(metadata[0])
		}
		result, err := f.store.Append(f.t.Context(), batch, p)
		require.NoError(f.t, err)
		require.NoError(f.t, result.Err)
		f.store.Release(batch)
	}
}

func (f *fixture) writeUserTable() {
	ctx := f.t.Context()
	admin, people := f.userTable()
	require.NoError(f.t, admin.CreateTableFromConf(ctx, &bigtable.TableConf{
		TableID: "people", SplitKeys: []string{"m"},
		ColumnFamilies: map[string]bigtable.Family{
			"pay":    {GCPolicy: bigtable.MaxVersionsPolicy(2)},
			"former": {},
			"visits": {ValueType: bigtable.AggregateType{Input: bigtable.Int64Type{}, Aggregator: bigtable.SumAggregator{}}},
		},
	}))
	ann, zoe := bigtable.NewMutation(), bigtable.NewMutation()
	ann.Set("pay", "base", 1000, []byte("condemned"))
	ann.Set("pay", "base", 2000, []byte("90"))
	ann.Set("pay", "base", 1_700_000_000_000_000, []byte("100"))
	ann.Set("former", "gone", 0, []byte("with its family"))
	ann.AddIntToCell("visits", "", 0, 2)
	ann.AddIntToCell("visits", "", 0, 3)
	zoe.Set("pay", "a qualifier that is too long for the trailer\x00\xff", 0, nil)
	require.NoError(f.t, people.Apply(ctx, "ann", ann))
	require.NoError(f.t, people.Apply(ctx, "zo\x00ë", zoe))
	require.NoError(f.t, admin.DeleteColumnFamily(ctx, "people", "former"))
}
