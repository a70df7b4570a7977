package series

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/zeebo/xxh3"

	"github.com/salar/salar/rowkey"
)

// maxAhead is how far in the future a sample may be.
const maxAhead = 24 * time.Hour

// maxPooledPoints keeps the buffers of a rare huge batch from staying for ever.
const maxPooledPoints = 1 << 17

// NewBatch returns an empty batch from a pool.
func (s *Store) NewBatch(tenant string) *Batch {
	b, _ := s.batches.Get().(*Batch)
	if b == nil {
		b = &Batch{}
	}
	b.tenant, b.seed = tenant, xxh3.HashStringSeed(tenant, s.secret)
	return b
}

// Release returns a batch to the pool.
func (s *Store) Release(b *Batch) {
	if max(cap(b.points), cap(b.entries)) <= maxPooledPoints {
		b.Reset()
		s.batches.Put(b)
	}
}

// Append returns once the batch's good points are durable and visible. An error means that
// nothing is promised and the sender should retry; bad points are reported in the Result.
func (s *Store) Append(ctx context.Context, b *Batch, d Describer) (Result, error) {
	return s.write(ctx, b, d, func(w *write) error {
		if w.screen(); w.err != nil {
			return w.err
		}
		return w.recordMetadata(ctx)
	})
}

// write looks a batch up, has sort put its points into buckets, and commits them.
func (s *Store) write(ctx context.Context, b *Batch, d Describer, sort func(*write) error) (Result, error) {
	if err := s.pressure.admit(ctx); err != nil {
		return Result{}, err
	}
	s.gate.RLock()
	defer s.gate.RUnlock()
	if s.closed {
		return Result{}, ErrClosed
	}
	w := s.newWrite(ctx, b, d)
	defer s.releaseWrite(w)

	s.wire.lookUp(b, w.handles)
	err := sort(w)
	if w.endTurn(); err != nil {
		return Result{}, err
	}
	if len(w.learned) > 0 {
		s.wire.learn(w.learned, 4*int(s.census.series.Load())+maxPooledPoints)
	}
	if err := w.encode(); err != nil {
		return Result{}, err
	}
	if len(w.commit.records) > 0 {
		if err := s.commit(&w.commit); err != nil {
			return Result{}, err
		}
		s.changes.note(b.tenant, w.earliest)
	}
	return w.result, nil
}

// write is one batch being checked and sorted.
type write struct {
	ctx       context.Context
	store     *Store
	batch     *Batch
	describer Describer
	limits    *Limits
	// The times that a point may have.
	oldest, newest int64
	// routing says that series are only traced to their buckets, and not enrolled.
	routing bool
	// done ends the write's turn to add series to its tenant in a cluster.
	done func()

	// err fails the whole write.
	err      error
	result   Result
	earliest int64 // the earliest time whose reading the batch changes

	writeBuffers
}

// writeBuffers are kept from one write to the next.
type writeBuffers struct {
	handles  []handle // by entry; zero if the entry has nothing to store
	byBucket [][]sortedEntry
	learned  []knownKey
	metadata []Metadata

	description Description
	identity    identity
	writer      recordWriter
	commit      commit
}

// sortedEntry is an entry with points to store, among those of its bucket.
type sortedEntry struct {
	series, first, end uint32
	parsed             bool // it went through the describer, and may have new traits
}

func (s *Store) newWrite(ctx context.Context, b *Batch, d Describer) *write {
	w, _ := s.writes.Get().(*write)
	if w == nil {
		w = &write{store: s}
		w.byBucket, w.commit.wake = make([][]sortedEntry, len(s.buckets)), make(chan bool, 1)
	}
	policy, now := s.policy.Load(), s.now().UnixMilli()
	w.ctx, w.batch, w.describer, w.limits, w.routing, w.err = ctx, b, d, &policy.Limits, false, nil
	w.oldest = max(0, policy.horizon(s.clock.earlier(now)))
	if s.rollups.retention > 0 { // Older samples wait to be rolled up, and then expire.
		w.oldest = max(0, min(w.oldest, horizon(s.clock.earlier(now), s.rollups.retention)))
	}
	w.newest = min(rowkey.MaxTime, s.clock.later(now)+maxAhead.Milliseconds())
	w.result, w.earliest = Result{}, math.MaxInt64
	w.handles = slices.Grow(w.handles[:0], len(b.entries))[:len(b.entries)]
	for i := range w.byBucket {
		w.byBucket[i] = w.byBucket[i][:0]
	}
	w.learned, w.metadata, w.commit.records = w.learned[:0], w.metadata[:0], w.commit.records[:0]
	w.writer.reset()
	return w
}

func (s *Store) releaseWrite(w *write) {
	if cap(w.handles) > maxPooledPoints || cap(w.writer.data) > 16*maxPooledPoints {
		return
	}
	// Borrowed strings would keep a request's body alive.
	clear(w.metadata)
	clear(w.description.Labels[:cap(w.description.Labels)])
	clear(w.identity.labels[:cap(w.identity.labels)])
	w.ctx, w.batch, w.describer, w.identity.metric = nil, nil, nil, ""
	attributes := w.description.Traits.Attributes
	clear(attributes[:cap(attributes)])
	w.description = Description{Labels: w.description.Labels, Traits: Traits{Attributes: attributes}}
	s.writes.Put(w)
}

// screen checks each entry, finds or enrols its series, and sorts it into its bucket.
func (w *write) screen() {
	entries, points := w.batch.entries, w.batch.points
	for entry, known := range w.handles {
		h, first, end := known, entries[entry].first, uint32(len(points))
		if entry+1 < len(entries) {
			end = entries[entry+1].first
		}
		if end-first == 1 && h != 0 && !h.isDelta() && points[first].kind == floatPoint && w.inTime(&points[first]) {
			points[first].refused = false
			w.result.Written.Samples++
			w.earliest = min(w.earliest, points[first].t)
		} else if h = w.screenEntry(entry, points[first:end]); h == 0 {
			continue
		}
		e := extend(&w.byBucket[h.bucket()])
		e.series, e.first, e.end, e.parsed = h.series(), first, end, known == 0
	}
}

func (w *write) inTime(p *point) bool {
	return w.oldest <= p.t && p.t <= w.newest && -rowkey.MaxTime <= p.st && p.st <= rowkey.MaxTime
}

// screenEntry returns the handle of an entry that has points to store, or zero.
func (w *write) screenEntry(entry int, points []point) handle {
	var good, bad Counts
	var reason Reason
	var problem error
	for i := range points {
		p := &points[i]
		why, err := w.checkPoint(p, problem == nil)
		if p.refused = why != ""; !p.refused {
			good.add(p.kind)
			continue
		}
		if bad.add(p.kind); problem == nil {
			reason, problem = why, err
		}
	}
	if w.handles[entry] == 0 {
		if why, err := w.resolve(entry, good != Counts{}); err != nil {
			reason, problem = why, err
			good, bad = Counts{}, bad.plus(good)
		}
	}
	if problem != nil {
		w.refuse(Refusal{Entry: entry, Points: bad, Reason: reason}, problem)
	}
	if good == (Counts{}) {
		return 0
	}
	w.result.Written = w.result.Written.plus(good)
	w.noteEarliest(w.handles[entry], points)
	return w.handles[entry]
}

func (w *write) noteEarliest(h handle, points []point) {
	for i := range points {
		if p := &points[i]; !p.refused && h.isDelta() {
			w.earliest = min(w.earliest, deltaStart(p.t, p.st))
		} else if !p.refused {
			w.earliest = min(w.earliest, p.t)
		}
	}
}

// checkPoint returns no reason for a good point. It spells out a bad time only if asked.
func (w *write) checkPoint(p *point, explain bool) (Reason, error) {
	var err error
	switch {
	case p.t < w.oldest || p.t > w.newest:
		reason, text := TooNew, "more than 24 hours ahead; check the sender's clock, and that times are in milliseconds"
		if p.t < 0 {
			reason, text = TooOld, "before 1970"
		} else if p.t < w.oldest {
			reason, text = TooOld, "older than the longest retention"
		}
		if explain {
			err = fmt.Errorf("timestamp %d (%s) is %s", p.t, time.UnixMilli(p.t).UTC().Format(time.RFC3339), text)
		}
		return reason, err
	case !w.inTime(p):
		err = fmt.Errorf("start timestamp %d is out of range", p.st)
	case p.kind == histogramPoint:
		err = checkHistogram(w.batch, p)
	case p.kind == exemplarPoint:
		err = w.checkExemplar(w.batch.exemplars[p.payload].Labels)
	}
	if err != nil {
		return InvalidPoint, err
	}
	return "", nil
}

func checkHistogram(b *Batch, p *point) (err error) {
	switch h := b.histograms[p.payload]; {
	case h.Int != nil:
		err = h.Int.Validate()
	case h.Float != nil:
		err = h.Float.Validate()
	default:
		err = errors.New("it is empty")
	}
	if err != nil {
		return fmt.Errorf("invalid histogram at %d: %w", p.t, err)
	}
	return nil
}

func (w *write) checkExemplar(set labels.Labels) error {
	all := w.identity.labels[:0]
	set.Range(func(l labels.Label) { all = append(all, l) })
	w.identity.labels = all
	if err := checkLabels(all, w.limits); err != nil {
		return fmt.Errorf("invalid exemplar: %w", err)
	}
	return nil
}

func (w *write) describe(entry int) (*Description, error) {
	return &w.description, describe(w.describer, entry, &w.description)
}

// describe fills in a description whose memory is being used again.
func describe(describer Describer, entry int, d *Description) error {
	*d = Description{Labels: d.Labels[:0], Traits: Traits{Attributes: d.Traits.Attributes[:0]}}
	return describer.Describe(entry, d)
}

// resolve is the slow path: it parses an unknown entry, and enrols its series if it has points.
func (w *write) resolve(entry int, hasPoints bool) (Reason, error) {
	d, err := w.describe(entry)
	if err == nil {
		err = w.identity.describe(w.batch.tenant, d, w.limits)
	}
	if err == nil && d.Metadata.Family != "" {
		err = checkMetadata(d.Metadata, w.limits)
	}
	if err != nil {
		return InvalidSeries, err
	}
	if hasPoints && w.routing {
		w.learn(entry, newHandle(w.identity.bucket(w.store.layout), 0, false))
	} else if hasPoints {
		if err := w.enrol(entry, &w.identity); err != nil {
			return OverLimit, err
		}
	}
	if n := len(w.metadata); d.Metadata.Family != "" && (n == 0 || w.metadata[n-1] != d.Metadata) {
		w.metadata = append(w.metadata, d.Metadata)
	}
	return "", nil
}

// enrol gives an entry its handle, or says why it can have none.
func (w *write) enrol(entry int, ident *identity) error {
	s := w.store
	b := s.buckets[ident.bucket(s.layout)]
	if s.cluster != nil && w.err == nil {
		w.err = w.clearWithCluster(b, ident)
	}
	if w.err != nil {
		return w.err
	}
	series, err := s.enrol(b, ident, w.limits)
	if err != nil {
		return err
	}
	if ident.lane.flags() == hasReplicas {
		s.changes.noteReplicas(ident.tenant)
	}
	w.learn(entry, newHandle(b.number, series, ident.lane == deltaLane))
	return nil
}

func (w *write) learn(entry int, h handle) {
	key := w.batch.keyOf(&w.batch.entries[entry])
	key.handle = h
	w.handles[entry], w.learned = h, append(w.learned, key)
}

// clearWithCluster checks that the bucket is served here. Before the first series that counts
// toward a limit of the whole cluster, it takes the tenant's turn and learns what others hold.
func (w *write) clearWithCluster(b *bucket, ident *identity) error {
	if !w.store.Held().Has(b.number) {
		return ErrMoved
	}
	if w.done != nil || w.limits.SeriesPerTenant == 0 && w.limits.SeriesPerMetric == 0 {
		return nil
	}
	b.mu.RLock()
	_, known := b.active.roster.find(ident)
	b.mu.RUnlock()
	if known {
		return nil
	}
	others, done, err := w.store.cluster.Admit(w.ctx, w.batch.tenant)
	if err == nil {
		w.limits, w.done = new(*w.limits), done
		w.limits.elsewhere = &others
	}
	return err
}

func (w *write) endTurn() {
	if w.done != nil {
		w.done()
		w.done = nil
	}
}

func (w *write) refuse(r Refusal, problem error) {
	w.result.Refusals = append(w.result.Refusals, r)
	if w.result.Err == nil {
		d, _ := w.describe(r.Entry) // Whatever it gives helps to find the series.
		w.result.Err = fmt.Errorf("series %s: %w", displayName(d.Labels), problem)
	}
}

// recordMetadata stores the metadata that is new. What it refuses goes in the result.
func (w *write) recordMetadata(ctx context.Context) error {
	var refusal error
	for _, m := range w.batch.metadata {
		if err := checkMetadata(m, w.limits); err == nil {
			w.metadata = append(w.metadata, m)
		} else if refusal == nil {
			refusal = err
		}
	}
	if len(w.metadata) > 0 {
		overLimit, err := w.store.putMetadata(ctx, w.batch.tenant, w.metadata, w.limits)
		if err != nil {
			return err
		}
		refusal = errors.Join(refusal, overLimit)
	}
	if w.result.Err == nil {
		w.result.Err = refusal
	}
	return nil
}

// encode turns the entries of each bucket into log records.
func (w *write) encode() error {
	served := w.store.Held()
	for number, entries := range w.byBucket {
		if len(entries) == 0 {
			continue
		}
		if !served.Has(number) {
			return ErrMoved
		}
		w.encodeBucket(w.store.buckets[number], entries)
	}
	w.commit.data = w.writer.data
	return nil
}

// encodeBucket defines each series that has no point in the generation yet. Two writers may both
// do so; what matters is that no record leans on one that might not have reached the log.
func (w *write) encodeBucket(b *bucket, entries []sortedEntry) {
	finish := func() {
		start, end := w.writer.finishLogged()
		w.commit.records = append(w.commit.records, record{b, start, end})
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	g := b.active
	w.writer.beginLogged(b.number, g.id)
	for _, e := range entries {
		series, points := e.series, w.batch.points[e.first:e.end]
		needsDefinition := e.parsed || !g.streams.Has(series)
		undefined := needsDefinition
		for i := range points {
			if points[i].refused {
				continue
			}
			if w.writer.size() >= maxCellBytes {
				finish()
				w.writer.beginLogged(b.number, g.id)
				undefined = needsDefinition
			}
			if undefined {
				g.roster.identify(series, &w.identity)
				w.writer.define(series, &w.identity)
				undefined = false
			}
			w.writer.add(series, &points[i], w.batch)
		}
	}
	finish()
}
