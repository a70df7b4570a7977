package cluster

import (
	"cmp"
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

const defaultBeat = time.Second

// The cluster's waits, in heartbeats. They decide how soon it heals, never whether it is right.
const (
	// silentBeats without a heartbeat cost a node its session.
	silentBeats = 4
	// mutedBeats take their place while the node still answers, for then the engine may be at fault.
	mutedBeats = 10
	// contactBeats is how long a greeting counts as proof that a node can be reached.
	contactBeats = 3
	// cutOffBeats out of most nodes' reach make a node give up its buckets.
	cutOffBeats = 8
	// engineBeats bound a request to the cluster's table.
	engineBeats = 5
	// moveBeats bound an adoption or a handover. Each strike doubles them.
	moveBeats = 120
	// leaveBeats bound the handover at shutdown.
	leaveBeats = 45
)

// Options configure a node. Address and Seat are required.
type Options struct {
	// Address is the host and port at which the other nodes reach this one's gRPC listener.
	Address string
	// Seat names the machine and the listener that this process has bound. An earlier session
	// with the same seat is therefore over, and is replaced without waiting for its silence.
	Seat string
	// Memory bounds the writes that other nodes forward to this one. Zero means 256 MiB.
	Memory int64
	// Beat is the time between heartbeats. Zero means a second.
	Beat time.Duration
	// Patience is how long a request waits for a bucket to have a holder. Zero means 15 seconds.
	Patience   time.Duration
	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// Store is what a node needs of its series.Store.
type Store interface {
	Layout() rowkey.Layout
	Held() rowkey.BucketSet
	Adopt(ctx context.Context, buckets rowkey.BucketSet) error
	HandOver(ctx context.Context, buckets rowkey.BucketSet) error
	Abandon()
	Census(tenant string) series.Census
	Flush(ctx context.Context) error

	NewBatch(tenant string) *series.Batch
	Release(b *series.Batch)
	Dispatch(ctx context.Context, b *series.Batch, d series.Describer) (*series.Dispatch, error)
	Receive(ctx context.Context, parcel []byte) (receipt []byte, err error)
}

// Node is one process's part in a cluster. It is the series.Cluster of its store, the Router of
// its reads and the series.Appender of its writes. Call Open, Start, Leave and Close in that order.
type Node struct {
	opts     Options
	logger   *slog.Logger
	metrics  *metrics
	registry registry
	// name begins the id of each of this process's sessions.
	name     string
	wireSeed uint64
	tls      *tls.Config

	store   Store
	buckets rowkey.BucketSet

	session  atomic.Pointer[session]
	view     atomic.Pointer[view]
	learning sync.Mutex
	record   record
	turns    turns

	server    *grpc.Server
	entrance  *entrance
	forwarded *semaphore.Weighted
	flush     *errand

	leaving  context.Context
	leave    context.CancelFunc
	lifetime context.Context
	stop     context.CancelFunc
	// living ends with the last session.
	living, serving sync.WaitGroup
}

// Open prepares a node, which takes no part in the cluster until Start.
func Open(ctx context.Context, engine table.Engine, opts Options) (_ *Node, err error) {
	opts.Beat, opts.Patience = cmp.Or(opts.Beat, defaultBeat), cmp.Or(opts.Patience, 15*time.Second)
	opts.Memory = cmp.Or(opts.Memory, 256<<20)
	n := &Node{
		opts: opts, logger: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), name: rand.Text()[:10],
		entrance: newEntrance(), forwarded: semaphore.NewWeighted(opts.Memory), turns: turns{byTenant: map[string]*turn{}},
	}
	if n.registry, err = openRegistry(ctx, engine); err != nil {
		return nil, err
	}
	if err := n.deriveKeys(ctx); err != nil {
		return nil, fmt.Errorf("reading the cluster's secret: %w", err)
	}
	n.view.Store(&view{outdated: make(chan struct{})})
	n.lifetime, n.stop = context.WithCancel(context.Background())
	n.leaving, n.leave = context.WithCancel(n.lifetime)
	n.metrics, n.server = newMetrics(opts.Registerer), n.newServer()
	n.handle(greetMethod, n.answerGreeting)
	n.handle(turnMethod, n.answerTurn)
	n.handleStream(writeMethod, n.answerWrite)
	n.flush = n.newErrand("Flush", func(ctx context.Context, _ errandRequest) ([]byte, error) { return nil, n.store.Flush(ctx) })
	return n, nil
}

func (n *Node) deriveKeys(ctx context.Context) error {
	secret, err := n.registry.secret(ctx)
	if err != nil {
		return err
	}
	keys, err := hkdf.Key(sha256.New, secret, nil, "salar cluster", 40)
	if err != nil {
		return err
	}
	n.wireSeed = binary.BigEndian.Uint64(keys)
	n.tls, err = newTLS(keys[8:])
	return err
}

// Secret returns the value for series.Options.Secret, which is the same on every node.
func (n *Node) Secret() uint64 { return n.wireSeed }

// Start joins the cluster in the background. The store must have been opened with this node.
func (n *Node) Start(store Store) {
	n.store, n.buckets = store, store.Layout().AllBuckets()
	n.registerGauges()
	n.serving.Go(func() { _ = n.server.Serve(n.entrance) }) // The entrance fails only once it is closed.
	n.living.Go(n.live)
}

// live runs one session after another until the node leaves.
func (n *Node) live() {
	for number := 1; n.leaving.Err() == nil; number++ {
		s, err := n.openSession(number)
		if err != nil {
			n.logger.Warn("joining the cluster failed; trying again", "err", err)
			sleep(n.leaving, n.opts.Beat, nil)
			continue
		}
		err = s.run()
		// Confirm fails from the end of one session until the next begins.
		n.store.Abandon()
		if n.leaving.Err() != nil {
			s.resign()
			return
		}
		n.logger.Warn("this node lost its session and its buckets, and joins afresh", "session", s.id, "err", err)
		n.metrics.sessionsLost.Inc()
		n.record.strike()
	}
}

// AwaitReady returns once the others reach this node, it serves its leases, and no bucket lacks one.
func (n *Node) AwaitReady(ctx context.Context) error {
	for pauses := n.newPauses(); ctx.Err() == nil; {
		v := n.view.Load()
		if me := v.member(n.sessionID()); me != nil && me.State == Active && me.Leases == n.store.Held() {
			return nil
		}
		sleep(ctx, pauses.NextBackOff(), v.outdated)
	}
	return ctx.Err()
}

// Health returns an error while the node cannot keep a session in the engine.
func (n *Node) Health() error {
	if s := n.session.Load(); s == nil || !s.beaten.within(n.beats(mutedBeats)) {
		return errors.New("this node cannot reach the engine")
	}
	return nil
}

// Flush returns when every node has flushed, merged and compacted its buckets.
func (n *Node) Flush(ctx context.Context) error {
	_, err := n.flush.run(ctx, "")
	return err
}

// Leave hands the node's buckets to the others and ends its session. If that fails or takes too
// long, they replay its log instead.
func (n *Node) Leave() {
	n.leave()
	defer time.AfterFunc(n.beats(leaveBeats), n.stop).Stop()
	n.living.Wait()
}

// Close ends all of the node's work. Without Leave, the others see it as a crash.
func (n *Node) Close() {
	n.stop()
	n.living.Wait()
	n.server.Stop()
	_ = n.entrance.Close()
	n.serving.Wait()
	n.learn(chart{version: 1 << 62})
}

func (n *Node) beats(count int) time.Duration { return time.Duration(count) * n.opts.Beat }

// sessionID is empty before the first session.
func (n *Node) sessionID() string {
	if s := n.session.Load(); s != nil {
		return s.id
	}
	return ""
}

// moment is a time on this process's monotonic clock, or never.
type moment struct{ at atomic.Pointer[time.Time] }

func (m *moment) mark() { m.at.Store(new(time.Now())) }

func (m *moment) within(d time.Duration) bool {
	at := m.at.Load()
	return at != nil && time.Since(*at) < d
}

// record counts a node's recent failures, so that one which keeps failing rests for ever longer
// before it takes buckets again. Only the goroutine of live uses it.
type record struct {
	strikes int
	last    moment
}

const (
	maxStrikes   = 7
	forgiveBeats = 900
)

func (r *record) strike() {
	r.strikes = min(r.strikes+1, maxStrikes)
	r.last.mark()
}

func (n *Node) resting() bool {
	if !n.record.last.within(n.beats(forgiveBeats)) {
		n.record.strikes = 0
	}
	return n.record.last.within(n.beats(2 << n.record.strikes))
}
