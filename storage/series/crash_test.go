package series_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/tablet"
)

// step is one thing done to a store, and to the model beside it.
type step struct {
	name  string
	do    func(*series.Store) error
	model func(model)
}

// script returns writes, flushes, merges and deletions. Each write has one series, so that it
// lands whole or not at all.
func script(t *testing.T, seed int) (steps []step) {
	g, ctx, f := newGenerator(seed), context.Background(), &fixture{t: t, tenant: "default"}
	flushHead := step{"flush", func(s *series.Store) error { return s.FlushHead(ctx) }, func(model) {}}
	merge := step{"merge", func(s *series.Store) error { return s.Flush(ctx) }, func(model) {}}
	deletion := func(q series.Query) step {
		return step{"delete", func(s *series.Store) error { return s.Delete(ctx, q) }, func(m model) { m.delete(q) }}
	}
	for _, ending := range []step{flushHead, merge, deletion(f.query(today-3*day, today-day, `{instance=~"1|3"}`)), merge} {
		for _, in := range slices.Concat(g.inputs(), g.inputs(), g.inputs()) {
			steps = append(steps, step{"write", func(s *series.Store) error {
				result, err := tryWrite(s, "default", in)
				return errors.Join(err, result.Err)
			}, func(m model) { m.write("default", in) }})
		}
		steps = append(steps, ending)
	}
	return steps
}

// expectOneOf checks that the store holds what the steps before the interrupted one left, with
// or without the whole of that one.
func expectOneOf(f *fixture, steps []step, interrupted int) {
	f.t.Helper()
	m, all, recent := model{}, f.ever(`{__name__=~".+"}`), f.query(today-day, today, "d")
	for _, s := range steps[:interrupted] {
		s.model(m)
	}
	allowed := [][]answer{{m.read(all), m.read(recent)}}
	steps[interrupted].model(m)
	allowed = append(allowed, []answer{m.read(all), m.read(recent)})
	got := []answer{f.read(all), f.read(recent)}
	require.Contains(f.t, allowed, got, "during step %d (%s)", interrupted, steps[interrupted].name)
	require.NoError(f.t, f.Flush(context.Background()))
	require.Equal(f.t, got, []answer{f.read(all), f.read(recent)}, "flushed after step %d (%s)", interrupted, steps[interrupted].name)
}

// failingDisk records what a loss of power just before each sync would leave. Some of what was not
// synced survives.
type failingDisk struct {
	vfs.FS
	injector errorfs.Injector
	mu       sync.Mutex
	step     int
	crashes  []crash
}

type crash struct {
	fs   *vfs.MemFS
	step int
}

func newFailingDisk(seed uint64) *failingDisk {
	d, disk, r := &failingDisk{step: -1}, vfs.NewCrashableMem(), rand.New(rand.NewPCG(seed, seed+1))
	d.injector = errorfs.InjectorFunc(func(op errorfs.Op) error {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.step >= 0 && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			d.crashes = append(d.crashes, crash{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: r.IntN(3) * 50, RNG: r}), d.step})
		}
		return nil
	})
	d.FS = errorfs.Wrap(disk, d.injector)
	return d
}

// ReuseForWrite watches recycled logs too, which errorfs lets through.
func (d *failingDisk) ReuseForWrite(oldName, newName string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.ReuseForWrite(oldName, newName, category)
	if err != nil {
		return nil, err
	}
	return errorfs.WrapFile(file, d.injector), nil
}

func (d *failingDisk) begin(step int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.step = step
}

func TestPowerLossLosesAndRevivesNothing(t *testing.T) {
	disk := newFailingDisk(1)
	f, steps := openFixture(t, disk, series.Options{Buckets: 2}), script(t, 1)
	for i, s := range steps {
		disk.begin(i)
		require.NoError(t, s.do(f.Store))
	}
	f.shut()

	during := map[string]int{}
	for _, c := range disk.crashes {
		recovered := openFixture(t, c.fs, series.Options{})
		expectOneOf(recovered, steps, c.step)
		recovered.shut()
		during[steps[c.step].name]++
	}
	t.Log("crashes:", during)
	require.Len(t, during, 4)
}

// faultyEngine fails one change to its tables, before or after making it.
type faultyEngine struct {
	table.Engine
	mu    sync.Mutex
	left  int
	lands bool
}

type faultyTable struct {
	table.Table
	table.Conditional
	engine *faultyEngine
}

var errInjected = errors.New("injected fault")

func (e *faultyEngine) OpenTable(ctx context.Context, name string) (table.Table, error) {
	t, err := e.Engine.OpenTable(ctx, name)
	conditional, _ := t.(table.Conditional)
	return faultyTable{t, conditional, e}, err
}

func (e *faultyEngine) change(do func() error) error {
	e.mu.Lock()
	e.left--
	fails := e.left == 0
	e.mu.Unlock()
	if !fails {
		return do()
	}
	if e.lands {
		return errors.Join(errInjected, do())
	}
	return errInjected
}

func (t faultyTable) Apply(ctx context.Context, rows []table.RowMutation) error {
	return t.engine.change(func() error { return t.Table.Apply(ctx, rows) })
}

func (t faultyTable) DropPrefix(ctx context.Context, prefix []byte) error {
	return t.engine.change(func() error { return t.Table.DropPrefix(ctx, prefix) })
}

// A step that fails is tried again, as senders and the store's own background work do.
func TestFailedStepsCanBeRetried(t *testing.T) {
	steps, ctx := script(t, 2), context.Background()
	for fault, failed := 1, true; failed; fault++ {
		f := newFixture(t, series.Options{Buckets: 2})
		f.shut()
		engine, err := tablet.Open("data", tablet.Options{FS: f.fs, Manual: true})
		require.NoError(t, err)
		faulty := &faultyEngine{Engine: engine, lands: fault%2 == 0}
		f.Store, err = series.Open(ctx, faulty, f.opts)
		require.NoError(t, err)
		faulty.left, failed = (fault+1)/2, false

		m := model{}
		for _, s := range steps {
			if err := s.do(f.Store); err != nil {
				require.ErrorIs(t, err, errInjected)
				require.NoError(t, f.Maintain(ctx, time.Second))
				require.NoError(t, s.do(f.Store))
				failed = true
			}
			s.model(m)
		}
		all, recent := f.ever(`{__name__=~".+"}`), f.query(today-day, today, "d")
		require.Equal(t, m.read(all), f.read(all), fmt.Sprint("fault ", fault))
		require.NoError(t, errors.Join(f.Close(), engine.Close()))
		f.restart()
		require.Equal(t, m.read(all), f.read(all), fmt.Sprint("fault ", fault))
		require.Equal(t, m.read(recent), f.read(recent), fmt.Sprint("fault ", fault))
		f.shut()
	}
}
