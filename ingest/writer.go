package ingest

import (
	"github.com/salar/salar/storage/series"
)

// Limits that keep a decoder's own memory and time in bounds, far above those of ordinary data.
const (
	// MaxLabels bounds the labels or attributes in one list. The store has a limit of its own.
	MaxLabels = 4096
	// MaxBuckets bounds each list in a histogram or summary: buckets, spans, bounds or quantiles.
	MaxBuckets = 1 << 16
)

// Format is the slow path of a decoder. An origin, of type O, says where in the body an entry is.
type Format[O any] interface {
	// Describe parses a series that the store does not know, as series.Describer does.
	Describe(origin *O, d *series.Description) error
	// Refused hears of each entry that the store did not take whole, in order.
	Refused(origin *O, refusal series.Refusal)
}

// Writer fills a request's batch, remembers each entry's origin, and commits whenever the batch is
// full. After a failure it discards what is added, so a decoder need only look at Err now and then.
// It can be reused for another request.
type Writer[O any] struct {
	*Request
	format  Format[O]
	origins []O
	// The current entry, which may have to be started again in the next instalment.
	key        series.WireKey
	labelBytes int
	err        error
}

// Attach points the writer at a request.
func (w *Writer[O]) Attach(q *Request, format Format[O]) {
	w.Request, w.format, w.err = q, format, nil
}

// Start begins an entry, whose labels take about the given number of bytes.
func (w *Writer[O]) Start(key series.WireKey, labelBytes int, origin O) {
	w.MakeRoom()
	w.key, w.labelBytes = key, labelBytes
	w.origins = append(w.origins, origin)
	w.AddSeries(key, labelBytes)
}

// Continue makes room for one more point in the current entry.
func (w *Writer[O]) Continue() {
	if w.Full() {
		w.restart()
	}
}

// Refuse is the request's, but lets the store speak first, so that the reply names the earliest
// bad series whoever finds it.
func (w *Writer[O]) Refuse(explain func() error) {
	if w.err == nil && w.Refusal() == nil && len(w.origins) > 0 {
		w.restart()
	}
	w.Request.Refuse(explain)
}

// restart commits the batch, and goes on with the current entry in the next.
func (w *Writer[O]) restart() {
	origin := w.origins[len(w.origins)-1]
	w.commit()
	w.Start(w.key, w.labelBytes, origin)
}

// MakeRoom commits the batch if it is full, which ends the current entry.
func (w *Writer[O]) MakeRoom() {
	if w.Full() {
		w.commit()
	}
}

func (w *Writer[O]) commit() {
	if w.err == nil {
		var refusals []series.Refusal
		refusals, w.err = w.Commit(w)
		for _, refusal := range refusals {
			w.format.Refused(&w.origins[refusal.Entry], refusal)
		}
	}
	w.discard()
	clear(w.origins)
	w.origins = w.origins[:0]
}

// Describe implements series.Describer.
func (w *Writer[O]) Describe(entry int, d *series.Description) error {
	return w.format.Describe(&w.origins[entry], d)
}

// Fail ends the request with err, unless that is nil or the request has failed already.
func (w *Writer[O]) Fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// Err returns the failure of the request as a whole.
func (w *Writer[O]) Err() error { return w.err }

// Finish commits what is left, lets go of the request, and returns Err.
func (w *Writer[O]) Finish() error {
	w.commit()
	w.Request = nil
	return w.err
}
