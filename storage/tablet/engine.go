// Package tablet is the embedded engine: tables whose tablets are key ranges over Pebble.
package tablet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/salar/salar/internal/durable"
	"github.com/salar/salar/storage/table"
)

// The contents of the engine's folder.
const (
	lockFile   = "LOCK"
	dataDir    = "data"
	logDir     = "log"
	stagingDir = "staging"
)

// ErrLocked means that another engine has the folder open.
var ErrLocked = errors.New("in use by another process")

// Options configure an engine. The zero value is right for production.
type Options struct {
	// FS is nil for the operating system's.
	FS     vfs.FS
	Logger *slog.Logger
	// Registerer, if not nil, exposes the engine's metrics until it is closed.
	Registerer prometheus.Registerer
	// Memory is the process's memory limit in bytes; reads can fill an eighth. Zero means 4 GiB.
	Memory int64
	Now    func() time.Time
	// SplitBytes is the size at which a tablet splits. Zero means 256 MiB.
	SplitBytes int64
	// HotLoad is the cells read and rows written, each second, at which a tablet is hot. Zero means 2,500.
	HotLoad float64
	// Accept, if not nil, can refuse an existing folder before anything in it has changed. During
	// the call it may read the tables that are not logs.
	Accept func(table.Engine) error
	// Manual turns off background work, so that a test decides when to call Balance.
	Manual bool
}

func (o Options) withDefaults() Options {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Memory = cmp.Or(o.Memory, 4<<30)
	o.SplitBytes = cmp.Or(o.SplitBytes, 256<<20)
	o.HotLoad = cmp.Or(o.HotLoad, 2500)
	return o
}

// Engine keeps tables in a folder. It implements table.Admin.
type Engine struct {
	opts      Options
	dir       string
	lock      io.Closer
	cache     *blockCache
	data, log *store

	// open is cancelled by Close, which then waits for the calls in progress.
	open  context.Context
	stop  context.CancelCauseFunc
	gate  sync.RWMutex
	calls sync.WaitGroup

	// mu guards the set of tables.
	mu     sync.RWMutex
	tables map[string]*Table
	lastID uint32

	// balancing lets one Balance run at a time.
	balancing sync.Mutex
	history   history
	metrics   *metrics
}

var _ table.Admin = (*Engine)(nil)

// Open creates or recovers the engine in dir.
func Open(dir string, opts Options) (*Engine, error) {
	opts = opts.withDefaults()
	lock, err := lockFolder(opts.FS, dir)
	if err != nil {
		return nil, err
	}
	e := &Engine{opts: opts, dir: dir, lock: lock, cache: newBlockCache(opts.Memory), tables: map[string]*Table{}}
	e.open, e.stop = context.WithCancelCause(context.Background())
	e.metrics = &metrics{engine: e}
	if err = e.recover(); err == nil && opts.Registerer != nil {
		err = opts.Registerer.Register(e.metrics)
	}
	if err != nil {
		_ = e.Close() // The first error is the one that explains.
		return nil, err
	}
	e.history.since = opts.Now()
	if !opts.Manual {
		e.calls.Go(e.keepBalanced)
	}
	return e, nil
}

func lockFolder(disk vfs.FS, dir string) (io.Closer, error) {
	if err := durable.MakeFolder(disk, dir); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock, err := disk.Lock(disk.PathJoin(dir, lockFile))
	if _, cannotCreate := errors.AsType[*fs.PathError](err); cannotCreate {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("the data folder %s is %w: stop that one, or choose another folder (%w)", dir, ErrLocked, err)
	}
	return lock, nil
}

func (e *Engine) path(name string) string { return e.opts.FS.PathJoin(e.dir, name) }

func (e *Engine) recover() (err error) {
	if err := e.inspect(); err != nil {
		return err
	}
	disk := e.opts.FS
	if err := errors.Join(disk.RemoveAll(e.path(stagingDir)), disk.MkdirAll(e.path(stagingDir), 0o750)); err != nil {
		return err
	}
	// The data store is made first, then the log store, then tables. Whatever is missing while
	// something later exists has been lost, and must not be replaced by an empty one.
	data, log := dataOptions(e.cache.Cache), logOptions()
	_, err = disk.Stat(e.path(logDir))
	data.ErrorIfNotExists = err == nil
	if e.data, err = openStore(e.path(dataDir), data, disk, e.opts.Logger); err != nil {
		return err
	}
	if err := e.loadTables(); err != nil {
		return err
	}
	log.ErrorIfNotExists = len(e.tables) > 0
	e.log, err = openStore(e.path(logDir), log, disk, e.opts.Logger)
	return err
}

// enter admits a call, which must end with e.calls.Done.
func (e *Engine) enter(ctx context.Context) error {
	e.gate.RLock()
	defer e.gate.RUnlock()
	if err := cmp.Or(context.Cause(e.open), ctx.Err()); err != nil {
		return err
	}
	e.calls.Add(1)
	return nil
}

// call runs f unless the engine is closed.
func (e *Engine) call(ctx context.Context, f func() error) error {
	if err := e.enter(ctx); err != nil {
		return err
	}
	defer e.calls.Done()
	return translate(f())
}

// Close waits for the calls in progress and releases the folder. Later calls fail.
func (e *Engine) Close() error {
	e.gate.Lock()
	closed := e.open.Err() != nil
	e.stop(fmt.Errorf("%w: the engine is closed", table.ErrUnavailable))
	e.gate.Unlock()
	if closed {
		return nil
	}
	if e.opts.Registerer != nil {
		e.opts.Registerer.Unregister(e.metrics)
	}
	var stores []*store
	for _, s := range []*store{e.data, e.log} {
		if s != nil {
			s.disk.patient.Store(false)
			stores = append(stores, s)
		}
	}
	e.calls.Wait()
	var err error
	for _, s := range stores {
		err = errors.Join(err, s.close())
	}
	e.cache.Unref()
	return errors.Join(err, e.lock.Close())
}

// Health returns nil if the engine takes writes, and otherwise the reason that it does not. A full
// disk, which passes when space is freed, wraps syscall.ENOSPC.
func (e *Engine) Health() error {
	return cmp.Or(context.Cause(e.open), e.data.health(), e.log.health())
}

// Checkpoint makes dir, which must not exist, a folder that Open accepts. It holds every write
// acknowledged before the call. Files are hard links where the file system allows. Log tables are
// copied last, so they are no older than the others.
func (e *Engine) Checkpoint(dir string) error {
	return e.call(context.Background(), func() error {
		disk := e.opts.FS
		if _, err := disk.Stat(dir); err == nil {
			return fmt.Errorf("checkpoint folder %s: %w", dir, table.ErrExists)
		}
		err := durable.MakeFolder(disk, dir)
		for _, s := range []*store{e.data, e.log} {
			if err == nil {
				err = s.write(func() error { return s.checkpoint(disk.PathJoin(dir, disk.PathBase(s.dir))) })
			}
		}
		if err != nil {
			return errors.Join(fmt.Errorf("checkpoint to %s: %w", dir, err), disk.RemoveAll(dir))
		}
		return nil
	})
}
