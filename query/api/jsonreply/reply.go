// Package jsonreply streams the JSON of Prometheus's HTTP API, byte for byte as Prometheus writes
// it, in memory that does not grow with the reply.
package jsonreply

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

const (
	// spillBytes is large enough to make system calls rare and small enough to stay in a core's cache.
	spillBytes = 256 << 10
	// A buffer that one huge string has stretched past maxPooledBytes is not kept.
	maxPooledBytes = 4 * spillBytes
)

// Pool makes replies and reuses their buffers. The zero value is ready.
type Pool struct{ encoders sync.Pool }

func (p *Pool) get(spill func(*Encoder)) *Encoder {
	e, ok := p.encoders.Get().(*Encoder)
	if !ok {
		e = &Encoder{buf: make([]byte, 0, 4<<10)}
	}
	e.spill = spill
	return e
}

func (p *Pool) put(e *Encoder) {
	if cap(e.buf) <= maxPooledBytes {
		e.buf, e.spill = e.buf[:0], nil
		p.encoders.Put(e)
	}
}

// Reply is a successful reply that is being written. Nothing is sent until it is large or finished.
type Reply struct {
	*Encoder

	pool     *Pool
	w        http.ResponseWriter
	patience time.Duration
	started  bool
	err      error
}

// Start opens the envelope, up to the place of its data. The client has the given time to read
// the reply, so that a stalled one cannot hold an answer in memory.
func (p *Pool) Start(w http.ResponseWriter, patience time.Duration) *Reply {
	r := &Reply{pool: p, w: w, patience: patience}
	r.Encoder = p.get(r.send)
	r.Raw(`{"status":"success","data":`)
	return r
}

// Started reports whether the client has been sent anything.
func (r *Reply) Started() bool { return r.started }

// Finish closes the envelope and sends what is left.
func (r *Reply) Finish(warnings, infos []string) error {
	if len(warnings) > 0 {
		r.Raw(`,"warnings":`)
		r.Value(warnings)
	}
	if len(infos) > 0 {
		r.Raw(`,"infos":`)
		r.Value(infos)
	}
	r.Raw("}")
	if !r.started && r.err == nil {
		r.w.Header()["Content-Length"] = []string{strconv.Itoa(len(r.buf))}
	}
	r.send(r.Encoder)
	return r.err
}

// Release ends the use of the reply, finished or not.
func (r *Reply) Release() { r.pool.put(r.Encoder) }

func (r *Reply) send(e *Encoder) {
	if r.err == nil {
		if !r.started {
			r.started = true
			r.w.Header()["Content-Type"] = []string{"application/json"}
			_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(r.patience)) // only a connection can stall
		}
		_, r.err = r.w.Write(e.buf)
	}
	e.buf = e.buf[:0]
}

// Value appends anything that encoding/json can marshal. It is for small values.
func (r *Reply) Value(v any) {
	text, err := json.Marshal(v)
	if r.err == nil {
		r.err = err
	}
	r.buf = append(r.buf, text...)
}

// From appends the JSON that the source writes.
func (r *Reply) From(source io.WriterTo) {
	if _, err := source.WriteTo(r); r.err == nil {
		r.err = err
	}
}

// AvailableBuffer returns an empty buffer to append to and pass to Write, which spares a copy.
func (r *Reply) AvailableBuffer() []byte { return r.buf[len(r.buf):] }

// Write appends text that is already JSON.
func (r *Reply) Write(text []byte) (int, error) {
	r.buf = append(r.buf, text...)
	r.spillIfFull()
	return len(text), r.err
}

// Strings appends a list of strings. Prometheus escapes HTML in these, though not in labels.
func (r *Reply) Strings(values []string) {
	r.Raw("[")
	for i, v := range values {
		r.separate(i)
		if strings.ContainsAny(v, "<>&") {
			r.Value(v)
		} else {
			r.String(v)
		}
	}
	r.Raw("]")
}

// Grid is the steps of a range query in milliseconds, or zero for an instant query. It only makes
// encoding quicker: points off the grid are written correctly too.
type Grid struct{ Start, Step int64 }

// Result appends the value of a PromQL query.
func (r *Reply) Result(value parser.Value, grid Grid) {
	switch v := value.(type) {
	case promql.Matrix:
		r.List(len(v),
			func(i int) int { return v[i].Metric.Len() + len(v[i].Floats) + histogramCost*len(v[i].Histograms) },
			func(e *Encoder, i int) { e.series(&v[i], grid) })
	case promql.Vector:
		r.List(len(v), func(int) int { return sampleCost }, func(e *Encoder, i int) { e.sample(&v[i]) })
	default:
		r.Value(v)
	}
}
