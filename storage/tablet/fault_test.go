package tablet

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

// crasher copies a file system as a loss of power would leave it, before some of the writes to it.
type crasher struct {
	*vfs.MemFS
	mu      sync.Mutex
	random  *rand.Rand
	crashes []*vfs.MemFS
}

func (c *crasher) beforeOp(op errorfs.Op) error {
	if strings.Contains(op.Path, "marker.") {
		c.crash(1)
	} else if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
		c.crash(6)
	}
	return nil
}

func (c *crasher) crash(oneIn int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.random.IntN(oneIn) == 0 {
		c.crashes = append(c.crashes, c.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: []int{0, 50, 50, 100}[c.random.IntN(4)], RNG: c.random}))
	}
}

func (c *crasher) take() []*vfs.MemFS {
	c.mu.Lock()
	defer c.mu.Unlock()
	crashes := c.crashes
	c.crashes = nil
	return crashes
}

func byRow(cells []string) map[string][]string {
	rows := map[string][]string{}
	for _, cell := range cells {
		key, _, _ := strings.Cut(cell, " ")
		rows[key] = append(rows[key], cell)
	}
	return rows
}

// TestPowerLoss checks that whenever power fails, each row is as it was before the call in progress
// or as that call leaves it, and that once the call has returned only the latter will do.
func TestPowerLoss(t *testing.T) {
	for _, log := range []bool{false, true} {
		t.Run(fmt.Sprint("log=", log), func(t *testing.T) {
			model, r := tabletest.NewModel(), tabletest.NewRandom(2)
			model.Schema.Log = log
			disk := &crasher{MemFS: vfs.NewCrashableMem(), random: tabletest.NewRandom(3).Rand}
			tb := create(t, open(t, Options{FS: errorfs.Wrap(disk, errorfs.InjectorFunc(disk.beforeOp))}), model.Schema)
			for _, crashed := range disk.take() {
				require.NoError(t, open(t, Options{FS: crashed}).Close(), "a crash while creating the store")
			}
			for step := range 60 {
				before := byRow(model.Read(tabletest.Everything()))
				randomCall(t, r, model, tb)
				after := byRow(model.Read(tabletest.Everything()))
				for _, crashed := range disk.take() {
					got := recovered(t, crashed)
					for _, keys := range []map[string][]string{before, after, got} {
						for key := range keys {
							require.True(t, slices.Equal(got[key], before[key]) || slices.Equal(got[key], after[key]), "step %d, row %q", step, key)
						}
					}
				}
				require.Equal(t, after, recovered(t, disk.CrashClone(vfs.CrashCloneCfg{})), "step %d", step)
			}
		})
	}
}

func randomCall(t *testing.T, r tabletest.Random, model *tabletest.Model, tb *Table) {
	switch r.IntN(10) {
	case 0:
		require.NoError(t, tb.Compact(t.Context()))
	case 1:
		prefix := r.Bytes(1, 1)
		model.DropPrefix(prefix)
		require.NoError(t, tb.DropPrefix(t.Context(), prefix))
	default:
		rows := r.Batch(model.Schema)
		model.Apply(rows)
		require.NoError(t, tb.Apply(t.Context(), rows))
	}
}

func recovered(t *testing.T, fs vfs.FS) map[string][]string {
	e, err := Open(testDir, Options{FS: fs, Manual: true})
	require.NoError(t, err)
	defer e.Close()
	return byRow(tabletest.Read(t, find(t, e, "test"), tabletest.Everything()))
}

// damage flips a bit at a fraction of the way through the largest file with a suffix.
func damage(t *testing.T, fs vfs.FS, dir, suffix string, at float64) {
	names, err := fs.List(dir)
	require.NoError(t, err)
	var path string
	var size int64
	for _, name := range names {
		if info, err := fs.Stat(fs.PathJoin(dir, name)); err == nil && strings.HasSuffix(name, suffix) && info.Size() > size {
			path, size = fs.PathJoin(dir, name), info.Size()
		}
	}
	file, err := fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	require.NoError(t, err)
	defer file.Close()
	b, offset := make([]byte, 1), int64(at*float64(size-1))
	_, err = file.ReadAt(b, offset)
	require.NoError(t, err)
	_, err = file.WriteAt([]byte{b[0] ^ 1}, offset)
	require.NoError(t, err)
}

func TestCorruptFilesAreNeverServed(t *testing.T) {
	rows := noiseRows("", 2000, 100)
	for _, at := range []float64{0, 0.5, 0.99, 0.999, 1} {
		for _, scan := range []table.Scan{{}, {Reverse: true}, {Filter: table.ColumnLimit(1)}} {
			fs := vfs.NewMem()
			e := open(t, Options{FS: fs})
			tb := create(t, e, table.Schema{})
			require.NoError(t, tb.Apply(t.Context(), rows))
			require.NoError(t, tb.Compact(t.Context()))
			require.NoError(t, e.Close())
			damage(t, fs, e.data.dir, ".sst", at)

			scan.Ranges = []table.Range{{}}
			err := find(t, open(t, Options{FS: fs}), "test").Scan(t.Context(), scan, func(row []byte, c *table.Cell) error {
				i, _ := slices.BinarySearchFunc(rows, row, func(r table.RowMutation, key []byte) int { return slices.Compare(r.Key, key) })
				require.Equal(t, rows[i].Mutations[0].Value, c.Value)
				return nil
			})
			require.ErrorIs(t, err, table.ErrCorrupt, "damage at %v", at)
		}
	}
}

func TestDamageIsFoundOnOpening(t *testing.T) {
	for name, harm := range map[string]func(*testing.T, vfs.FS, *Engine){
		"acknowledged WAL record": func(t *testing.T, fs vfs.FS, e *Engine) { damage(t, fs, e.log.dir, ".log", 0.2) },
		"missing log store":       func(t *testing.T, fs vfs.FS, e *Engine) { require.NoError(t, fs.RemoveAll(e.log.dir)) },
		"missing data store":      func(t *testing.T, fs vfs.FS, e *Engine) { require.NoError(t, fs.RemoveAll(e.data.dir)) },
		"missing file": func(t *testing.T, fs vfs.FS, e *Engine) {
			names, _ := fs.List(e.data.dir)
			slices.Sort(names)
			require.NoError(t, fs.Remove(fs.PathJoin(e.data.dir, names[slices.IndexFunc(names, func(n string) bool { return strings.HasSuffix(n, ".sst") })])))
		},
	} {
		t.Run(name, func(t *testing.T) {
			fs := vfs.NewMem()
			e := open(t, Options{FS: fs})
			require.NoError(t, create(t, e, table.Schema{}).Apply(t.Context(), noiseRows("", 1000, 1000)))
			log := create(t, e, table.Schema{Name: "log", Log: true})
			for i := range 50 {
				require.NoError(t, log.Apply(t.Context(), noiseRows(fmt.Sprint(i), 10, 1000)))
			}
			require.NoError(t, e.Close())
			harm(t, fs, e)
			for range 2 {
				_, err := Open(testDir, Options{FS: fs})
				require.ErrorIs(t, err, table.ErrCorrupt)
			}
		})
	}
}

// failing returns a file system whose chosen operations fail while the flag is set.
func failing(fs vfs.FS, err error, chosen func(errorfs.Op) bool) (vfs.FS, *atomic.Bool) {
	var on atomic.Bool
	return errorfs.Wrap(fs, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if on.Load() && chosen(op) {
			return err
		}
		return nil
	})), &on
}

func TestFullDiskIsWaitedOut(t *testing.T) {
	fs, full := failing(vfs.NewMem(), syscall.ENOSPC, func(op errorfs.Op) bool { return op.Kind == errorfs.OpFileWrite })
	e := open(t, Options{FS: fs})
	tb := create(t, e, table.Schema{})
	tabletest.Write(t, tb, "before", tabletest.Set("f", "", 0, ""))

	full.Store(true)
	require.ErrorIs(t, tb.Apply(t.Context(), noiseRows("bulk", 1000, 1000)), table.ErrUnavailable)
	held := make(chan error)
	go func() { held <- tb.Apply(t.Context(), noiseRows("held", 1, 0)) }()
	require.Eventually(t, func() bool { return errors.Is(e.Health(), syscall.ENOSPC) }, time.Minute, time.Millisecond)
	require.ErrorIs(t, tb.Apply(t.Context(), noiseRows("refused", 1, 0)), table.ErrUnavailable)
	require.Contains(t, tabletest.Read(t, tb, tabletest.Everything()), "before f:@0=")

	full.Store(false)
	require.NoError(t, <-held)
	tabletest.Write(t, tb, "later", tabletest.Set("f", "", 0, ""))
	require.Equal(t, []string{"before f:@0=", "held000000 f:@0=", "later f:@0="}, tabletest.Read(t, tb, tabletest.Everything()))
}

func TestCheckpointToAFullDiskLeavesNothing(t *testing.T) {
	fs, full := failing(vfs.NewMem(), syscall.ENOSPC, func(op errorfs.Op) bool {
		return op.Kind == errorfs.OpFileWrite && strings.HasPrefix(op.Path, "/backup")
	})
	e := open(t, Options{FS: fs})
	full.Store(true)
	require.ErrorIs(t, e.Checkpoint("/backup"), syscall.ENOSPC)
	require.NoError(t, e.Health())
	full.Store(false)
	require.NoError(t, e.Checkpoint("/backup"))
}

// A reused WAL has stale bytes past its end. Copied while writes overtake the copy, it would show
// good records after bad ones, which is corruption.
func TestCheckpointWhileWritesOvertakeIt(t *testing.T) {
	var during atomic.Pointer[func()]
	fs := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.HasPrefix(op.Path, "/backup/log") && strings.HasSuffix(op.Path, ".log") {
			if write := during.Swap(nil); write != nil {
				(*write)()
			}
		}
		return nil
	}))
	e := open(t, Options{FS: fs})
	log, batches := create(t, e, table.Schema{Log: true}), 0
	write := func() {
		for range 10 {
			batches++
			assert.NoError(t, log.Apply(t.Context(), noiseRows(fmt.Sprint(batches, "/"), 10, 1000)))
		}
	}
	for range 4 {
		write()
		require.NoError(t, e.log.db.Flush())
	}
	during.Store(&write)
	require.NoError(t, e.Checkpoint("/backup"))
	restored, err := Open("/backup", Options{FS: fs})
	require.NoError(t, err)
	defer restored.Close()
	require.GreaterOrEqual(t, countCells(t, find(t, restored, "test"), tabletest.Everything()), 400)
}

func TestFailedDiskStopsTheStoreAndNotTheProcess(t *testing.T) {
	for _, file := range []string{".log", "MANIFEST"} {
		t.Run(file, func(t *testing.T) {
			mem := vfs.NewCrashableMem()
			fs, broken := failing(mem, errors.New("I/O error"), func(op errorfs.Op) bool {
				return op.Kind.ReadOrWrite() == errorfs.OpIsWrite && strings.Contains(op.Path, file)
			})
			e := open(t, Options{FS: fs})
			tb := create(t, e, table.Schema{})
			tabletest.Write(t, tb, "kept", tabletest.Set("f", "", 0, ""))

			broken.Store(true)
			err := errors.Join(tb.Apply(t.Context(), noiseRows("x", 1, 0)), tb.Compact(t.Context()))
			require.ErrorIs(t, err, table.ErrUnavailable)
			require.ErrorContains(t, e.Health(), "I/O error")
			require.ErrorIs(t, tb.Apply(t.Context(), noiseRows("y", 1, 0)), table.ErrUnavailable)
			require.ErrorIs(t, e.Close(), table.ErrUnavailable)
			require.Contains(t, recovered(t, mem.CrashClone(vfs.CrashCloneCfg{})), "kept")
		})
	}
}
