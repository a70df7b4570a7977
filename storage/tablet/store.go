package tablet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
	"golang.org/x/time/rate"

	"github.com/salar/salar/storage/table"
)

const (
	// retryPause slows the flushes and compactions that Pebble would otherwise retry at once.
	retryPause = 50 * time.Millisecond
	// deletionWait bounds the wait for obsolete files, which a long scan can hold.
	deletionWait = time.Second
)

// store is one Pebble database, fenced so that no failure of the disk ends the process.
type store struct {
	db      *pebble.DB
	options *pebble.Options
	dir     string
	disk    *disk
	logger  *slog.Logger
	// alive is cancelled, with the reason, when Pebble cannot go on.
	alive context.Context
	kill  context.CancelCauseFunc
	// tidying keeps tidy from removing a file that a checkpoint is copying.
	tidying    sync.Mutex
	complaints rate.Sometimes
	staged     atomic.Uint64
}

func openStore(dir string, options *pebble.Options, fs vfs.FS, logger *slog.Logger) (*store, error) {
	s := &store{options: options, dir: dir, disk: &disk{FS: fs, dir: dir}, logger: logger.With("store", dir)}
	s.complaints.Interval = time.Minute
	s.alive, s.kill = context.WithCancelCause(context.Background())
	options.FS, options.Logger = s.disk, pebbleLogger{s}
	options.EventListener = &pebble.EventListener{
		BackgroundError: func(err error) {
			s.complain(err)
			time.Sleep(retryPause)
		},
		DataCorruption: func(info pebble.DataCorruptionInfo) { s.complain(info.Details) },
	}
	options.Experimental.DisableIngestAsFlushable = s.disk.noReuse.Load
	options.EnsureDefaults()
	err := s.guard(func() (err error) {
		s.db, err = pebble.Open(dir, options)
		return err
	})
	if errors.Is(err, pebble.ErrDBDoesNotExist) || errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("open %s: %w: %w", dir, table.ErrCorrupt, err)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", dir, err)
	}
	s.disk.patient.Store(true)
	return s, nil
}

func (s *store) close() error {
	if err := context.Cause(s.alive); err != nil {
		return err
	}
	return s.guard(s.db.Close)
}

func (s *store) complain(err error) {
	s.complaints.Do(func() { s.logger.Error("Storage error", "err", err.Error()) })
}

func (s *store) fail(reason any) {
	if s.alive.Err() == nil {
		s.logger.Error("Storage has stopped; mend the disk and restart", "err", fmt.Sprint(reason))
	}
	s.kill(fmt.Errorf("%w until a restart: %v", table.ErrUnavailable, reason))
}

// guard runs an operation that writes. When a write to its WAL or manifest fails, Pebble panics or
// calls Fatalf with its locks held, so the operation gets a goroutine that can be left behind.
func (s *store) guard(op func() error) error {
	done := make(chan error, 1)
	go func() {
		defer func() {
			if reason := recover(); reason != nil {
				s.fail(reason)
			}
		}()
		done <- op()
	}()
	select {
	case err := <-done:
		return translate(err)
	case <-s.alive.Done():
		return context.Cause(s.alive)
	}
}

// write is guard for work that should be refused, not queued, while the disk is in trouble.
func (s *store) write(op func() error) error {
	if err := s.health(); err != nil {
		return err
	}
	return s.guard(op)
}

func (s *store) health() error {
	if s.disk.waiting.Load() > 0 {
		return fmt.Errorf("%w: %s: %w", table.ErrUnavailable, s.dir, syscall.ENOSPC)
	}
	return context.Cause(s.alive)
}

// commit makes a batch durable and releases it.
func (s *store) commit(batch *pebble.Batch) error {
	return s.write(func() error { return errors.Join(batch.Commit(pebble.Sync), batch.Close()) })
}

// afterFlush flushes the memtable and runs f. Meanwhile every WAL that comes into use is a new file
// and refers to no other, so that it can be copied while it grows.
func (s *store) afterFlush(f func() error) error {
	s.tidying.Lock()
	defer s.tidying.Unlock()
	s.disk.noReuse.Store(true)
	defer s.disk.noReuse.Store(false)
	if err := s.db.Flush(); err != nil {
		return err
	}
	return f()
}

func (s *store) checkpoint(dir string) error {
	return s.afterFlush(func() error { return s.db.Checkpoint(dir) })
}

// tidy removes every file that holds nothing live.
func (s *store) tidy() error {
	// A flush starts a new WAL, so all those that exist before it are obsolete after it.
	names, err := s.disk.List(s.dir)
	if err != nil {
		return err
	}
	err = s.afterFlush(func() (err error) {
		for _, name := range names {
			if strings.HasSuffix(name, ".log") {
				err = errors.Join(err, s.disk.discard(s.disk.PathJoin(s.dir, name)))
			}
		}
		return errors.Join(err, s.discardOldManifests())
	})
	s.awaitDeletions()
	return err
}

func (s *store) awaitDeletions() {
	for deadline := time.Now().Add(deletionWait); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if m := s.db.Metrics(); m.Table.ObsoleteCount+m.Table.ZombieCount == 0 {
			return
		}
	}
}

func (s *store) discardOldManifests() error {
	current, err := atomicfs.ReadMarker(s.disk, s.dir, "manifest")
	if err != nil {
		return err
	}
	names, err := s.disk.List(s.dir)
	for _, name := range names {
		older := len(name) < len(current) || len(name) == len(current) && name < current
		if older && strings.HasPrefix(name, "MANIFEST-") {
			err = errors.Join(err, s.disk.discard(s.disk.PathJoin(s.dir, name)))
		}
	}
	return err
}

// translate gives Pebble's errors the marks that every engine uses.
func translate(err error) error {
	switch {
	case err == nil || errors.Is(err, table.ErrCorrupt) || errors.Is(err, table.ErrUnavailable):
		return err
	case pebble.IsCorruptionError(err):
		return fmt.Errorf("%w: %w", table.ErrCorrupt, err)
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w: %w", table.ErrUnavailable, err)
	default:
		return err
	}
}

type pebbleLogger struct{ store *store }

func (pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.store.complain(fmt.Errorf(format, args...))
}

// Fatalf must not return, so it stops the store and parks the goroutine.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	l.store.fail(fmt.Sprintf(format, args...))
	select {}
}
