package ingest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/series"
)

// A few bytes on the wire can stand for far more in memory, so a request reaches the store in
// instalments of a bounded weight. An ordinary request is a single instalment.
const (
	instalmentWeight = 8 << 20
	entryWeight      = 96
	pointWeight      = 48
	labelWeight      = 8
)

// Series share strings: symbols, resources, common blocks. These bound a request's labels, written
// out for each series, as multiples of the limit on the body. Only new series cost their full size.
const (
	maxNewExpansion = 8
	maxExpansion    = 128
)

var errPanic = &intake.Error{Status: http.StatusInternalServerError, Reason: "panic", Err: errors.New("the decoder panicked")}

// Request is one write in progress. A decoder reads the body, fills Batch, and calls Commit
// whenever the request is Full and once at the end.
type Request struct {
	intake.Lease
	Batch *series.Batch
	// Options are those in force when the request began. They are shared.
	Options *Options

	ctx      context.Context
	receiver *Receiver
	counters *counters

	labelBytes, otherBytes int // of the current instalment
	expanded               int64
	meter                  meter
	written                series.Counts
	refusal                error
}

// Begin starts a request for the context's tenant. The protocol labels its metrics.
func (r *Receiver) Begin(ctx context.Context, protocol string) *Request {
	opts := r.options.Load()
	return &Request{
		Lease:    r.pool.Lease(ctx, opts.MaxBodyBytes),
		Batch:    r.store.NewBatch(tenant.FromContext(ctx)),
		Options:  opts,
		ctx:      ctx,
		receiver: r,
		counters: r.metrics.of(protocol),
	}
}

// end records the outcome, where err is the failure of the request as a whole, and frees the
// request's memory.
func (q *Request) end(err error) {
	q.counters.bytes.Add(float64(q.Received()))
	q.counters.countRequest(err, q.refusal != nil)
	q.receiver.store.Release(q.Batch)
	q.Batch = nil
	q.Close()
}

// Run calls write and then ends the request, even after a panic, which would otherwise shrink the
// budget for good. Answer afterwards, so that a slow reader holds nothing.
func (q *Request) Run(write func() error) (err error) {
	err = errPanic
	defer func() { q.end(err) }()
	return write()
}

// AddSeries starts an entry of the batch, whose labels take about the given number of bytes.
func (q *Request) AddSeries(key series.WireKey, labelBytes int) {
	q.Batch.AddSeries(key)
	q.labelBytes += labelBytes
}

// Weigh notes memory that the batch holds besides its entries and points, such as buckets.
func (q *Request) Weigh(bytes int) { q.otherBytes += bytes }

// WeighLabels notes the text of metadata, which counts as labels do.
func (q *Request) WeighLabels(bytes int) { q.labelBytes += bytes }

func (q *Request) weight() int {
	return q.labelBytes + q.otherBytes + q.Batch.Entries()*entryWeight + q.Batch.Points()*pointWeight
}

// Full reports whether the batch should be committed before more is added.
func (q *Request) Full() bool { return q.weight() >= instalmentWeight }

// Commit stores the batch and empties it. An error fails the request; refused points do not.
func (q *Request) Commit(d series.Describer) ([]series.Refusal, error) {
	if err := q.admit(); err != nil {
		return nil, err
	}
	weight := q.weight()
	if err := q.Reserve(weight); err != nil {
		return nil, err
	}
	defer q.Release(weight)

	q.meter.Describer = d
	result, err := q.receiver.store.Append(q.ctx, q.Batch, &q.meter)
	if err != nil {
		return nil, intake.Unavailable("storage", fmt.Errorf("storing the request: %w", err))
	}
	q.written.Samples += result.Written.Samples
	q.written.Histograms += result.Written.Histograms
	q.written.Exemplars += result.Written.Exemplars
	q.counters.countResult(result)
	if q.refusal == nil {
		q.refusal = result.Err
	}
	refusals := slices.Clone(result.Refusals) // The batch may own them.
	q.discard()
	return refusals, nil
}

func (q *Request) admit() error {
	const message = "the labels of the request's %s, written out for each, are over the limit of %s (%d times that of the body)"
	q.expanded += int64(q.labelBytes)
	if limit := maxExpansion * q.Options.MaxBodyBytes; q.expanded > limit {
		return intake.TooLarge(message, "series", humanize.IBytes(uint64(limit)), maxExpansion)
	}
	if limit := maxNewExpansion * q.Options.MaxBodyBytes; q.meter.bytes > limit {
		return intake.TooLarge(message, "new series", humanize.IBytes(uint64(limit)), maxNewExpansion)
	}
	if q.Options.Admit != nil {
		if err := q.Options.Admit(); err != nil {
			return intake.Unavailable("not_admitted", err)
		}
	}
	return nil
}

// meter adds up the size of the series that the store asks about.
type meter struct {
	series.Describer
	bytes int64
}

func (m *meter) Describe(entry int, d *series.Description) error {
	err := m.Describer.Describe(entry, d)
	size := len(d.Metadata.Help) + len(d.Metadata.Unit)
	for _, label := range d.Labels {
		size += labelWeight + len(label.Name) + len(label.Value)
	}
	m.bytes += int64(size)
	return err
}

func (q *Request) discard() {
	q.Batch.Reset()
	q.labelBytes, q.otherBytes = 0, 0
}

// Refuse notes a point that the decoder could not add. Only the first refusal is explained.
func (q *Request) Refuse(explain func() error) {
	q.counters.refused.WithLabelValues(string(series.InvalidPoint)).Inc()
	if q.refusal == nil {
		q.refusal = explain()
	}
}

// Written counts the points that are stored so far.
func (q *Request) Written() series.Counts { return q.written }

// Refusal names the first refused series and the reason. It is nil if nothing was refused.
func (q *Request) Refusal() error { return q.refusal }
