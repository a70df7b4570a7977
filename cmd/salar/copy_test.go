package main

import (
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/server/cluster/clustertest"
	"github.com/salar/salar/server/folder"
	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/storecopy"
	"github.com/salar/salar/storage/table"
)

// withStore opens the store in a place, creating it if need be.
func withStore(t *testing.T, where string, opts series.Options, use func(table.Engine, *series.Store)) {
	p, err := openPlace(t.Context(), where)
	require.NoError(t, err)
	opts.Manual = true
	store, err := series.Open(t.Context(), p.engine, opts)
	require.NoError(t, err)
	use(p.engine, store)
	require.NoError(t, store.Close())
	require.NoError(t, p.close())
}

func TestCopyThereAndBack(t *testing.T) {
	first, url, second := t.TempDir(), bigtabletest.Google(t).Setenv(t), filepath.Join(t.TempDir(), "new")
	withStore(t, first, series.Options{Buckets: 3, Promote: []string{"host"}}, func(engine table.Engine, store *series.Store) {
		require.NoError(t, store.SetState(t.Context(), "note", []byte("kept")))
		_, err := engine.CreateTable(t.Context(), table.Schema{Name: "shop/projects/p/instances/i/tables/orders"})
		require.NoError(t, err)
	})
	stdout, stderr, err := execute(t, "copy", "--from", first, "--to", url)
	require.NoError(t, err)
	require.Regexp(t, `^Copied and checked \d+ cells \(.*\)\. The store has 3 buckets and promotes "host"\.`, stdout)
	require.Contains(t, stderr, "Not copied: projects/p/instances/i/tables/orders of the tenant shop")

	_, stderr, err = execute(t, "copy", "--from", url, "--to", second)
	require.NoError(t, err)
	require.Empty(t, stderr)
	withStore(t, second, series.Options{Buckets: 3, Promote: []string{"host"}}, func(_ table.Engine, store *series.Store) {
		note, err := store.State(t.Context(), "note")
		require.NoError(t, err)
		require.Equal(t, "kept", string(note))
	})
}

func TestCopyRefusals(t *testing.T) {
	url, unused := bigtabletest.Google(t).Setenv(t), filepath.Join(t.TempDir(), "unused")
	source, other, newer := t.TempDir(), t.TempDir(), t.TempDir()
	withStore(t, source, series.Options{}, func(table.Engine, *series.Store) {})
	withStore(t, other, series.Options{Buckets: 1}, func(table.Engine, *series.Store) {})
	withStore(t, newer, series.Options{}, func(engine table.Engine, _ *series.Store) {
		meta, err := engine.OpenTable(t.Context(), series.MetaTable)
		require.NoError(t, err)
		require.NoError(t, meta.Apply(t.Context(), []table.RowMutation{series.LayoutRow([]byte(`{"format":99}`))}))
	})
	refused := func(from, to, want string) {
		t.Helper()
		_, _, err := execute(t, "copy", "--from", from, "--to", to, "--restart")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "secret")
		require.NoDirExists(t, unused)
	}
	refused(source, source+"/", "two different places")
	refused(unused, url, "is not a data folder")
	refused(source, "cassandra:/me:secret@host/keyspace", "the target: an engine's URL is")
	refused(url, unused, "the source: it holds no store")
	refused(source, "mysql://me:secret@host/db", "the target: an engine's URL is")
	refused(source, other, "already holds another store")
	refused(newer, unused, "run a newer Salar")

	lock, err := folder.Lock(vfs.Default, source)
	require.NoError(t, err)
	defer lock.Close()
	refused(source, unused, "the source: locking the folder")
	refused(other, source, "the target: locking the folder")
}

func TestCopyWaitsForAClusterToStop(t *testing.T) {
	nodes := clustertest.New(t, clustertest.Options{})
	node := nodes.Add()
	nodes.AwaitBalance()
	url, dir := nodes.Server.Setenv(t), t.TempDir()
	_, _, err := execute(t, "copy", "--from", url, "--to", dir)
	require.ErrorContains(t, err, "nodes are running on it")

	nodes.Stop(node)
	_, _, err = execute(t, "copy", "--from", url, "--to", dir)
	require.NoError(t, err)
	withStore(t, dir, series.Options{}, func(engine table.Engine, _ *series.Store) {
		_, err := engine.OpenTable(t.Context(), cluster.Table)
		require.ErrorIs(t, err, table.ErrNotFound, "leases and the secret stay behind")
	})
}

func TestCopyProgress(t *testing.T) {
	tally := storecopy.Tally{Cells: 1234, Bytes: 2 << 20}
	require.Equal(t, "checking samples, 25%: 1,234 cells (2.0 MiB) so far", describeProgress(storecopy.Progress{Checking: true, Table: "samples", Share: 0.25, Tally: tally}))
	require.Equal(t, "copying log: 1,234 cells (2.0 MiB) so far", describeProgress(storecopy.Progress{Table: "log", Share: -1, Tally: tally}))
}
