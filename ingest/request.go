package ingest

import (
	"context"
	"fmt"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/series"
)

// A few bytes on the wire can stand for far more in memory, so a request reaches the store in
// instalments of a bounded weight. An ordinary request is a single instalment.
const (
	instalmentWeight = 8 << 20
	entryWeight      = 96
	pointWeight      = 48
	// maxExpansion bounds a request's labels, with every shared string written out for each of its
	// series, as a multiple of the limit on the body.
	maxExpansion = 8
)

// Request is one write in progress. A decoder reads the body, fills Batch, and calls Commit
// whenever the request is Full and once at the end.
type Request struct {
	Batch *series.Batch
	// Options are those in force when the request began. They are shared.
	Options *Options

	ctx      context.Context
	receiver *Receiver
	counters *counters
	lease    lease
	body     *buffer

	labelBytes, otherBytes int // of the current instalment
	expanded               int64
	written                series.Counts
	refusal                error
}

// Begin starts a request for the context's tenant. The protocol labels its metrics.
func (r *Receiver) Begin(ctx context.Context, protocol string) *Request {
	return &Request{
		Batch:    r.store.NewBatch(tenant.FromContext(ctx)),
		Options:  r.options.Load(),
		ctx:      ctx,
		receiver: r,
		counters: r.metrics.of(protocol),
	}
}

// End records the outcome, where err is the failure of the request as a whole, and frees the
// request's memory. Call it before answering, so that a slow reader holds nothing.
func (q *Request) End(err error) {
	q.counters.countRequest(err, q.refusal != nil)
	q.receiver.store.Release(q.Batch)
	if q.body != nil {
		q.receiver.buffers.put(q.body)
	}
	q.Batch, q.body = nil, nil
	q.receiver.budget.close(&q.lease)
}

// Reserve charges memory that the caller is about to allocate to the shared budget, until End.
func (q *Request) Reserve(bytes int) error {
	return q.receiver.budget.acquire(q.ctx, &q.lease, int64(bytes))
}

// AddSeries starts an entry of the batch, whose labels take about the given number of bytes.
func (q *Request) AddSeries(key series.WireKey, labelBytes int) {
	q.Batch.AddSeries(key)
	q.labelBytes += labelBytes
}

// Weigh notes memory that the batch holds besides its entries and points, such as buckets.
func (q *Request) Weigh(bytes int) { q.otherBytes += bytes }

// WeighLabels notes the labels of an exemplar or the text of metadata.
func (q *Request) WeighLabels(bytes int) { q.labelBytes += bytes }

func (q *Request) weight() int {
	return q.labelBytes + q.otherBytes + q.Batch.Entries()*entryWeight + q.Batch.Points()*pointWeight
}

// Full reports whether the batch should be committed before more is added.
func (q *Request) Full() bool { return q.weight() >= instalmentWeight }

// Commit stores the batch and empties it. An error fails the request; refused points do not.
func (q *Request) Commit(d series.Describer) ([]series.Refusal, error) {
	q.expanded += int64(q.labelBytes)
	if limit := maxExpansion * q.Options.MaxBodyBytes; q.expanded > limit {
		return nil, TooLarge("the request's labels, written out for each series, are over the limit of %s (%d times that of the body)",
			sizeText(limit), maxExpansion)
	}
	weight := q.weight()
	if err := q.Reserve(weight); err != nil {
		return nil, err
	}
	defer q.receiver.budget.release(&q.lease, int64(weight))

	result, err := q.receiver.store.Append(q.ctx, q.Batch, d)
	if err != nil {
		return nil, unavailable("storage", fmt.Errorf("storing the request: %w", err))
	}
	q.written.Samples += result.Written.Samples
	q.written.Histograms += result.Written.Histograms
	q.written.Exemplars += result.Written.Exemplars
	q.counters.countResult(result)
	if q.refusal == nil {
		q.refusal = result.Err
	}
	q.Batch.Reset()
	q.labelBytes, q.otherBytes = 0, 0
	return result.Refusals, nil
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
