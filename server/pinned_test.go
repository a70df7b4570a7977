package server

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"cloud.google.com/go/bigtable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/backup"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tableserver/loopback"
	"github.com/salar/salar/storage/tablet"
)

// pinnedFolder holds a data folder and its backup as format 1 has them. Every later release must read them.
const pinnedFolder = "testdata/format-1"

func preparePinned(t *testing.T, yaml string) *fixture {
	f := prepare(t, yaml)
	f.options.now = pinnedNow
	return f
}

// copyPinned returns a fixture, not yet started, on a copy of the pinned data folder.
func copyPinned(t *testing.T) *fixture {
	f := preparePinned(t, "")
	require.NoError(t, os.CopyFS(filepath.Join(f.dir, "data"), os.DirFS(filepath.Join(pinnedFolder, "data"))))
	return f
}

func TestPinnedStoreReads(t *testing.T) {
	f := copyPinned(t).start()
	f.inEveryState(f.readsAsPinned)
}

func TestPinnedBackupRestores(t *testing.T) {
	f := preparePinned(t, "")
	manifest, err := backup.Restore(vfs.Default, filepath.Join(pinnedFolder, "backup"), filepath.Join(f.dir, "data"))
	require.NoError(t, err)
	f.start().readsAsPinned("from the backup")
	id, err := f.storeID(t.Context())
	require.NoError(t, err)
	require.Equal(t, manifest.Store, id)
}

func (f *fixture) readsAsPinned(state string) {
	require.Equal(f.t, rowkey.Layout{Buckets: 2, Promoted: []string{"job", "instance"}}, f.store.Layout())
	want := map[string]map[string]pinnedSeries{}
	for _, p := range append(pinnedAsWritten("tables"), pinnedAsWritten("log")...) {
		if p.traits.Role == series.Max {
			p = p.with("__name__", p.labels.Get("__name__")+"\xffmax")
		}
		if want[p.tenant] == nil {
			want[p.tenant] = map[string]pinnedSeries{}
		}
		want[p.tenant][p.labels.String()] = p
	}
	bitForBit := cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) })
	for name, all := range want {
		difference := cmp.Diff(all, f.storedSeries(name), bitForBit, cmp.Comparer(labels.Equal), cmpopts.EquateEmpty(), cmp.AllowUnexported(pinnedSeries{}))
		require.Empty(f.t, difference, "tenant %s, %s", name, state)
	}
	for name, readings := range pinnedReadings() {
		for _, r := range readings {
			require.Equal(f.t, r.want, f.values(r.query, r.at, tenant.Header, name), "%s at %s, %s", r.query, r.at, state)
		}
	}
	metadata, err := f.store.Metadata(f.t.Context(), tenant.Default)
	require.NoError(f.t, err)
	require.Equal(f.t, pinnedMetadata(), metadata, state)
	f.readsUserTable(state)
}

// storedSeries returns all that a tenant has, by labels.
func (f *fixture) storedSeries(name string) map[string]pinnedSeries {
	ctx := f.t.Context()
	selection, err := f.store.Select(ctx, series.Query{Tenant: name, Max: math.MaxInt64, Hidden: true, RawDeltas: true})
	require.NoError(f.t, err)
	defer selection.Close()
	all := make([]pinnedSeries, selection.Len())
	for part := range selection.Parts() {
		require.NoError(f.t, selection.Read(ctx, part, nil, func(i int, samples *codec.Samples) error {
			for at := range samples.Len() {
				all[i].samples = append(all[i].samples, samples.At(at))
			}
			return nil
		}))
	}
	require.NoError(f.t, selection.ReadExemplars(ctx, func(i int, exemplars []exemplar.Exemplar) error {
		all[i].exemplars = slices.Clone(exemplars)
		return nil
	}))
	byLabels := map[string]pinnedSeries{}
	for i, p := range all {
		p.tenant, p.labels, p.traits = name, selection.Labels(i), *selection.Traits(i)
		byLabels[p.labels.String()] = p
	}
	return byLabels
}

func (f *fixture) userTable() (*bigtable.AdminClient, *bigtable.Table) {
	clients, err := loopback.Dial(f.t.Context(), f.GRPCAddr(), "p", "i")
	require.NoError(f.t, err)
	f.t.Cleanup(func() { _ = clients.Conn.Close() })
	return clients.Admin, clients.Data.Open("people")
}

func (f *fixture) readsUserTable(state string) {
	ctx := f.t.Context()
	admin, people := f.userTable()
	var lines []string
	require.NoError(f.t, people.ReadRows(ctx, bigtable.InfiniteRange(""), func(row bigtable.Row) bool {
		for _, family := range slices.Sorted(maps.Keys(row)) {
			for _, cell := range row[family] {
				lines = append(lines, fmt.Sprintf("%s %s @%d = %s", cell.Row, cell.Column, cell.Timestamp, cell.Value))
			}
		}
		return true
	}))
	info, err := admin.TableInfo(ctx, "people")
	require.NoError(f.t, err)
	for _, family := range info.FamilyInfos {
		_, sums := family.ValueType.(bigtable.AggregateType)
		lines = append(lines, fmt.Sprintf("family %s keeps %q, sums %t", family.Name, family.GCPolicy, sums))
	}
	splits, err := people.SampleRowKeys(ctx)
	require.NoError(f.t, err)
	require.Equal(f.t, []string{"m"}, splits, state)
	require.ElementsMatch(f.t, []string{
		"ann pay:base @1700000000000000 = 100", "ann pay:base @2000 = 90", "ann visits: @0 = \x00\x00\x00\x00\x00\x00\x00\x05",
		"zo\x00ë pay:a qualifier that is too long for the trailer\x00\xff @0 = ",
		`family pay keeps "versions() > 2", sums false`, `family visits keeps "", sums true`,
	}, lines, state)
}

func scanTable(t testing.TB, engine table.Engine, name string, visit func(row []byte, cell *table.Cell)) table.Table {
	opened, err := engine.OpenTable(t.Context(), name)
	require.NoError(t, err)
	require.NoError(t, opened.Scan(t.Context(), table.Scan{Ranges: []table.Range{{}}}, func(row []byte, cell *table.Cell) error {
		visit(row, cell)
		return nil
	}))
	return opened
}

// The pinned store must have rows in every table, and chunks with each of the flags, start bases,
// forms, predictors and schemes of docs/format-chunks.md.
func TestPinnedStoreHasEveryEncoding(t *testing.T) {
	engine, err := tablet.Open(filepath.Join(copyPinned(t).dir, "data", folder.Store), tablet.Options{})
	require.NoError(t, err)
	defer engine.Close()
	for _, name := range []string{series.LogTable, series.PacksTable, series.TotalsTable, series.FineRollupsTable, series.HourlyRollupsTable} {
		cells := 0
		scanTable(t, engine, name, func([]byte, *table.Cell) { cells++ })
		require.NotZero(t, cells, name)
	}
	seen := map[string]uint{}
	scanTable(t, engine, series.SamplesTable, func(_ []byte, cell *table.Cell) {
		if cell.Family == "c" {
			noteEncodings(seen, cell.Value)
		}
	})
	require.Equal(t, map[string]uint{"flags": 1<<5 - 1, "bases": 1<<3 - 1, "forms": 1<<7 - 1, "predictors": 1<<4 - 1, "schemes": 1<<6 - 1}, seen)
}

// noteEncodings sets a bit for what a chunk starts with, if it is one block of floats at regular times.
func noteEncodings(seen map[string]uint, chunk []byte) {
	const manySamples, withStarts, exactForm = 1, 8, 1
	flags, rest := chunk[0], chunk[1:]
	if seen["flags"] |= uint(flags); flags&^withStarts != manySamples {
		return
	}
	for range 3 + flags/withStarts {
		_, size := binary.Uvarint(rest)
		rest = rest[size:]
	}
	if flags&withStarts != 0 {
		seen["bases"] |= 1 << rest[0]
	} else if seen["forms"] |= 1 << (rest[0] >> 5); rest[0]>>5 == exactForm {
		seen["predictors"] |= 1 << (rest[1] & 3)
		seen["schemes"] |= 1 << (rest[1] >> 2 & 7)
	}
}
