// Package series keeps metrics in tables.
//
// A write goes to the log and then to the head, which holds each bucket's newest generations in
// memory. A flush turns a generation into one more version of each series' row for the day and
// enters new series in the catalog; later a merge leaves one version. A read pins the head, finds
// series there and in the catalog, scans their rows and lays the head on top.
package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// ErrClosed means that the store was used after Close.
var ErrClosed = errors.New("the store is closed")

// Store is a metrics store on an engine. It is safe for concurrent use.
type Store struct {
	tables  tables
	rollups rollups
	layout  rowkey.Layout
	policy  atomic.Pointer[Policy]
	now     func() time.Time
	logger  *slog.Logger
	metrics *metrics

	cluster Cluster // nil for a store that has its engine to itself
	guarded []*guardedTable
	tenure  atomic.Pointer[tenure]
	// moving is held while buckets come or go.
	moving sync.Mutex

	// gate is shared by writers from look-up to acknowledgement, and closed to seal a generation.
	// A batch therefore lies in one generation of each bucket, and its handles stay valid.
	gate           sync.RWMutex
	closed         bool
	lastGeneration generationID

	buckets         []*bucket
	secret          uint64
	wire, routes    wireIndex // routes lead only to buckets
	journal         journal
	truncating      sync.Mutex // held while parts of logs are removed
	census          census
	pressure        pressure
	committer       committer
	batches, writes sync.Pool

	directory directory
	catalogs  catalogCache
	metadata  metadataSet
	changes   changeLog
	readers   sync.Pool

	// rewriting is held by a deletion or a retention pass, and shared by the steps of merges.
	rewriting sync.RWMutex
	deletions pendingDeletions
	clock     trustedClock
	// rulesApplied is the day and the policy for which retention rules last ran.
	rulesApplied appliedRules
	// forgottenOn is the day on which forgetUnused last ran.
	forgottenOn rowkey.Day

	lifetime   context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open creates or recovers the store. It returns once the log is replayed, or in a cluster at once.
func Open(ctx context.Context, engine table.Engine, opts Options) (*Store, error) {
	memory := cmp.Or(opts.Memory, defaultMemory)
	s := &Store{now: opts.Now, logger: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), secret: cmp.Or(opts.Secret, rand.Uint64()), cluster: opts.Cluster}
	s.tenure.Store(&tenure{})
	s.beginLog(0)
	s.directory.tenants, s.metadata.tenants = map[string][]dayEntry{}, map[string]map[string]storedMetadata{}
	if s.now == nil {
		s.now = time.Now
	}
	s.lifetime, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.census = census{memory: memory / 4, tenants: map[string]*tenantCensus{}}
	s.pressure = pressure{census: &s.census, ceiling: memory / 12, unlimited: opts.Manual, wake: make(chan struct{}, 1)}
	s.catalogs.init(min(memory/16, 1<<30))
	s.metrics = newMetrics(s)
	s.SetPolicy(opts.Policy)

	err := s.recover(ctx, engine, opts)
	if err == nil {
		err = s.metrics.register(opts.Registerer)
	}
	if err != nil {
		s.shutDown()
		return nil, err
	}
	if !opts.Manual {
		s.startBackground()
	}
	return s, nil
}

func (s *Store) recover(ctx context.Context, engine table.Engine, opts Options) error {
	if s.cluster != nil && opts.Policy.RetentionSize > 0 {
		return errors.New("a shared engine cannot say promptly how much it holds: use --retention instead of --retention-size")
	}
	if err := s.openTables(ctx, engine, opts); err != nil {
		return err
	}
	for number := range s.layout.Buckets {
		s.buckets = append(s.buckets, &bucket{number: number, active: s.newGeneration(newRoster())})
	}
	if err := s.loadClock(ctx); err != nil || s.cluster != nil {
		return err
	}
	if err := s.loadMetadata(ctx, table.PrefixRange(metaKey(metadataRow))); err != nil {
		return err
	}
	return s.Adopt(ctx, s.layout.AllBuckets())
}

// remoteWorkers is how many buckets are worked on at once where most of the time goes on waiting.
const remoteWorkers = 16

// eachBucket runs f for the buckets, on all cores.
func (s *Store) eachBucket(ctx context.Context, buckets rowkey.BucketSet, f func(context.Context, *bucket) error) error {
	group, ctx := errgroup.WithContext(ctx)
	if group.SetLimit(runtime.GOMAXPROCS(0)); s.cluster != nil {
		group.SetLimit(max(remoteWorkers, runtime.GOMAXPROCS(0)))
	}
	for number := range buckets.All() {
		group.Go(func() error { return f(ctx, s.buckets[number]) })
	}
	return group.Wait()
}

// Close waits for writes under way and stops background work. It flushes nothing, since the log
// holds the head, and leaves the engine open.
func (s *Store) Close() error {
	if s.shutDown() {
		s.metrics.unregister()
	}
	return nil
}

func (s *Store) shutDown() (wasOpen bool) {
	s.gate.Lock()
	wasOpen, s.closed = !s.closed, true
	s.gate.Unlock()
	if !wasOpen {
		return false
	}
	s.stop()
	s.background.Wait()
	s.moving.Lock()
	defer s.moving.Unlock()
	for _, b := range s.buckets {
		b.maintenance.Lock()
		b.mu.Lock()
		for _, g := range b.generationsLocked() {
			g.unpin()
		}
		b.closed, b.sealed = true, nil
		b.mu.Unlock()
		b.maintenance.Unlock()
	}
	s.wire.free()
	s.routes.free()
	return true
}

// SetPolicy replaces limits and retention.
func (s *Store) SetPolicy(p Policy) {
	p.Limits = p.Limits.withDefaults()
	s.policy.Store(&p)
}

func (s *Store) today() rowkey.Day { return rowkey.DayOf(s.now().UnixMilli()) }

// Layout returns the shape of the row keys.
func (s *Store) Layout() rowkey.Layout { return s.layout }

// FlushHead writes the head to the tables, without merging or compacting.
func (s *Store) FlushHead(ctx context.Context) error {
	if err := s.flushHeads(ctx, s.Held()); err != nil {
		return err
	}
	return s.trimLogs(ctx)
}

func (s *Store) flushHeads(ctx context.Context, buckets rowkey.BucketSet) error {
	s.journal.cut()
	s.seal(buckets)
	return s.eachBucket(ctx, buckets, s.flushSealed)
}

// Flush returns when all that was written is flushed, merged and compacted.
func (s *Store) Flush(ctx context.Context) error {
	if err := s.FlushHead(ctx); err != nil {
		return err
	}
	err := s.eachBucket(ctx, s.Held(), func(ctx context.Context, b *bucket) error {
		return s.tidy(ctx, b, func(rowkey.Day, bucketDay) bool { return true })
	})
	if err != nil {
		return err
	}
	for _, t := range append(s.tables.all(), s.rollups.tables...) {
		if err := t.Compact(ctx); err != nil {
			return fmt.Errorf("compacting: %w", err)
		}
	}
	return nil
}

// Freeze holds off flushes, merges, deletions and log truncation while f runs. Writes go on.
func (s *Store) Freeze(f func() error) error {
	for _, b := range s.buckets {
		b.maintenance.Lock()
		defer b.maintenance.Unlock()
	}
	s.truncating.Lock()
	defer s.truncating.Unlock()
	return f()
}
