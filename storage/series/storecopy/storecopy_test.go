package storecopy_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/bigtable/bigtabletest"
	"github.com/salar/salar/storage/cassandra/cassandratest"
	"github.com/salar/salar/storage/engines"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/storecopy"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

func TestCopyToBigtable(t *testing.T) {
	for name, start := range bigtabletest.Starters() {
		t.Run(name, func(t *testing.T) { thereAndBack(t, start(t).Engine(t)) })
	}
}

func TestCopyToCassandra(t *testing.T) {
	engine, err := engines.Open(t.Context(), cassandratest.URL(t), engines.Options{})
	require.NoError(t, err)
	defer engine.Close()
	thereAndBack(t, engine)
}

func thereAndBack(t *testing.T, remote table.Engine) {
	local := richStore(t)
	_, err := copyUntil(t, local, remote, func(p storecopy.Progress) bool { return p.Table == series.SamplesTable })
	require.ErrorIs(t, err, context.Canceled)
	mustCopy(t, local, remote)
	require.Equal(t, answers(t, local), answers(t, remote))

	// Corrections win only if the epoch has carried over. The last stay in a node's log.
	for _, engine := range []table.Engine{local, remote} {
		run(t, engine, series.Options{}, func(store *series.Store) {
			write(t, store, today, today+hour/2, 10*minute, 6)
			require.NoError(t, store.Flush(t.Context()))
			write(t, store, today+hour, today+3*hour, 10*minute, 7)
		})
	}
	back := embedded(t)
	mustCopy(t, remote, back)
	want := answers(t, local)
	require.Equal(t, want, answers(t, remote))
	require.Equal(t, want, answers(t, back))
}

func requireHalfCopied(t *testing.T, engine table.Engine) {
	t.Helper()
	_, err := series.Open(t.Context(), engine, series.Options{Manual: true})
	require.ErrorIs(t, err, series.ErrHalfCopied)
	_, err = storecopy.OpenSource(t.Context(), engine)
	require.ErrorIs(t, err, series.ErrHalfCopied)
}

func TestInterruptedAfterEveryBatch(t *testing.T) {
	from, to := richStore(t), embedded(t)
	var batches int
	_, err := copyUntil(t, from, embedded(t), func(storecopy.Progress) bool { batches++; return false })
	require.NoError(t, err)
	require.Greater(t, batches, 4*len(series.Schemas()))

	for runs := 1; ; runs++ {
		tally, err := copyUntil(t, from, to, func(storecopy.Progress) bool { return true })
		if err == nil {
			require.Equal(t, mustCopy(t, from, embedded(t)), tally)
			require.GreaterOrEqual(t, runs, batches)
			break
		}
		require.ErrorIs(t, err, context.Canceled)
		require.Less(t, runs, 2*batches, "each run goes on from the last")
		requireHalfCopied(t, to)
	}
	require.Equal(t, answers(t, from), answers(t, to))
}

func TestCheckFindsAnyDifference(t *testing.T) {
	from := richStore(t)
	var key []byte
	var last table.Mutation
	require.NoError(t, open(t, from, series.SamplesTable).Scan(t.Context(), tabletest.Everything(), func(row []byte, c *table.Cell) error {
		key, last = append(key[:0], row...), table.Mutation{Family: c.Family, Qualifier: append([]byte{}, c.Qualifier...), Version: c.Version}
		return nil
	}))
	removal := last
	removal.Op = table.DeleteVersion
	for name, damage := range map[string]table.RowMutation{
		"changed value": {Key: key, Mutations: []table.Mutation{last}},
		"missing cell":  {Key: key, Mutations: []table.Mutation{removal}},
		"extra first":   {Key: []byte{0}, Mutations: []table.Mutation{last}},
		"extra last":    {Key: []byte{0xff}, Mutations: []table.Mutation{last}},
	} {
		to := embedded(t)
		_, err := copyUntil(t, from, to, func(p storecopy.Progress) bool { return p.Checking })
		require.ErrorIs(t, err, context.Canceled)
		require.NoError(t, open(t, to, series.SamplesTable).Apply(t.Context(), []table.RowMutation{damage}))
		_, err = copyStore(t.Context(), from, to, storecopy.Options{})
		require.ErrorContains(t, err, "checking the table samples: the target differs", name)
		requireHalfCopied(t, to)
		mustCopy(t, from, to)
	}
}

func TestSourceThatRanAgain(t *testing.T) {
	from, to := richStore(t), bigtabletest.Google(t).Engine(t)
	started := false
	_, err := copyUntil(t, from, to, func(p storecopy.Progress) bool {
		if p.Checking && p.Table == series.HourlyRollupsTable && !started {
			started = true
			run(t, from, series.Options{}, func(store *series.Store) { require.NoError(t, store.FlushHead(t.Context())) })
		}
		return false
	})
	require.ErrorContains(t, err, "the source was started during the copy")
	_, err = copyStore(t.Context(), from, to, storecopy.Options{})
	require.ErrorContains(t, err, "add --restart")
	requireHalfCopied(t, to)

	_, err = copyStore(t.Context(), from, to, storecopy.Options{Restart: true})
	require.NoError(t, err)
	require.Equal(t, answers(t, from), answers(t, to))
}

func TestWholeStoreIsNeverOverwritten(t *testing.T) {
	from, to := richStore(t), embedded(t)
	require.Equal(t, mustCopy(t, from, to), mustCopy(t, from, to), "a finished copy can be repeated")

	run(t, to, series.Options{}, func(store *series.Store) { write(t, store, today+3*hour, today+4*hour, hour, 8) })
	want := answers(t, to)
	_, err := copyStore(t.Context(), from, to, storecopy.Options{Restart: true})
	require.ErrorContains(t, err, "already holds another store")
	require.Equal(t, want, answers(t, to))

	require.NoError(t, open(t, to, series.MetaTable).DropPrefix(t.Context(), nil))
	_, err = copyStore(t.Context(), from, to, storecopy.Options{Restart: true})
	require.ErrorContains(t, err, "rows that belong to no store")
}

func TestSecondCopyStopsTheFirst(t *testing.T) {
	from, to := richStore(t), embedded(t)
	_, err := copyUntil(t, from, to, func(storecopy.Progress) bool { mustCopy(t, from, to); return false })
	require.ErrorContains(t, err, "another process is using the target")
	require.Equal(t, answers(t, from), answers(t, to))
}

// weighed is an engine that notes the largest batch for its samples table, and can fail half of it.
type weighed struct {
	table.Engine
	table.Table
	largest int
	failure error
}

func (w *weighed) CreateTable(ctx context.Context, schema table.Schema) (table.Table, error) {
	t, err := w.Engine.CreateTable(ctx, schema)
	if schema.Name == series.SamplesTable {
		w.Table, t = t, w
	}
	return t, err
}

func (w *weighed) Apply(ctx context.Context, rows []table.RowMutation) error {
	size := 0
	for _, row := range rows {
		size += row.Size()
	}
	w.largest = max(w.largest, size)
	if w.failure != nil {
		rows = rows[len(rows)/2:]
	}
	return errors.Join(w.failure, w.Table.Apply(ctx, rows))
}

func TestWideRowIsCopiedInBatches(t *testing.T) {
	from, to := richStore(t), &weighed{Engine: embedded(t)}
	for version := range int64(200) {
		tabletest.Write(t, open(t, from, series.SamplesTable), "\x01wide", tabletest.Set("c", "", version, strings.Repeat("v", 1000)))
	}
	_, err := copyUntil(t, from, to, func(storecopy.Progress) bool { return false })
	require.NoError(t, err)
	require.InDelta(t, 16<<10, to.largest, 4<<10)
}

func TestFailedBatchIsWrittenAgain(t *testing.T) {
	from, to := richStore(t), &weighed{Engine: embedded(t), failure: table.ErrUnavailable}
	_, err := copyStore(t.Context(), from, to, storecopy.Options{})
	require.ErrorIs(t, err, table.ErrUnavailable)
	mustCopy(t, from, to.Engine)
	require.Equal(t, answers(t, from), answers(t, to.Engine))
}
