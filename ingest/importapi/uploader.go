package importapi

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"net/http"

	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/ingest/file/record"
	"github.com/salar/salar/internal/client"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

const (
	// batchBytes is about 100,000 samples, which makes the cost of a sync negligible.
	batchBytes = 1 << 20
	// batchLabelBytes bounds a batch's labels, written out for each entry, as the server does.
	batchLabelBytes = 8 * batchBytes
)

// Listener hears how an upload goes, always in the goroutine that uses the Uploader.
type Listener interface {
	// Stored reports points that are now durable.
	Stored(points series.Counts)
	// Reject reports a record that is not stored whole. Its line is zero if it has none.
	Reject(source string, line int, reason error)
	// RejectMore counts further such records, which the server did not explain.
	RejectMore(records int)
}

// origin is where an entry came from.
type origin struct {
	source string
	line   int
}

// batch is a body, and what is needed to make sense of the answer to it.
type batch struct {
	body       encoding.Encbuf
	origins    []origin
	numbers    map[string]int
	labelBytes int
	time       int64
}

func (b *batch) full() bool {
	return b.body.Len() >= batchBytes || b.labelBytes >= batchLabelBytes || len(b.numbers) == maxDescriptions
}

type answer struct {
	reply reply
	err   error
}

// Uploader is a record.Sink that sends to a server. One batch travels while the next is filled.
// No more do, because where a file has two values for one timestamp the later must win.
type Uploader struct {
	ctx      context.Context
	server   *client.Client
	listener Listener

	filling, sending *batch
	answers          chan answer // nil while no batch travels
	err              error

	description encoding.Encbuf
}

// NewUploader returns an uploader whose requests end with the context.
func NewUploader(ctx context.Context, server *client.Client, listener Listener) *Uploader {
	newBatch := func() *batch { return &batch{numbers: map[string]int{}} }
	return &Uploader{ctx: ctx, server: server, listener: listener, filling: newBatch(), sending: newBatch()}
}

// Err returns the failure that ended the upload, if there was one.
func (u *Uploader) Err() error { return u.err }

// WriteMetadata implements record.Sink.
func (u *Uploader) WriteMetadata(m series.Metadata) error {
	u.filling.body.PutByte(opMetadata)
	putMetadata(&u.filling.body, m)
	return u.sendIfFull()
}

// Write implements record.Sink.
func (u *Uploader) Write(r *record.Record) error {
	u.description.Reset()
	putDescription(&u.description, r.Labels, &r.Traits)
	samples := r.Samples.Len()
	for next, end := 0, samples+len(r.Exemplars); next < end; {
		b := u.filling
		b.open(u.description.B, origin{r.Source, r.Line})
		for ; next < end; next++ {
			if next < samples {
				b.putSample(r.Samples.At(next))
			} else {
				b.body.B = codec.AppendExemplar(append(b.body.B, opExemplar), r.Exemplars[next-samples])
			}
			if b.body.Len() >= batchBytes {
				next++
				break
			}
		}
		if err := u.sendIfFull(); err != nil {
			return err
		}
	}
	return u.err
}

func (b *batch) open(description []byte, from origin) {
	b.origins, b.labelBytes = append(b.origins, from), b.labelBytes+len(description)
	if number, known := b.numbers[string(description)]; known {
		b.body.PutByte(opSeriesAgain)
		b.body.PutUvarint(number)
		return
	}
	b.numbers[string(description)] = len(b.numbers)
	b.body.PutByte(opSeries)
	b.body.PutUvarintBytes(description)
}

func (b *batch) putSample(s codec.Sample) {
	body := b.body.B
	if s.ST != 0 {
		body = binary.AppendVarint(append(body, opStart), s.ST-b.time)
	}
	if s.H.IsZero() {
		body = binary.BigEndian.AppendUint64(binary.AppendVarint(append(body, opFloat), s.T-b.time), math.Float64bits(s.V))
	} else {
		body = codec.AppendHistogram(binary.AppendVarint(append(body, opHistogram), s.T-b.time), s.H)
	}
	b.body.B, b.time = body, s.T
}

func (u *Uploader) sendIfFull() error {
	if u.filling.full() {
		u.send()
	}
	return u.err
}

// Flush returns once all that was written is stored or rejected.
func (u *Uploader) Flush() error {
	u.send()
	u.await()
	return u.err
}

func (u *Uploader) send() {
	if u.await(); u.err != nil {
		return
	}
	full, empty, answers := u.filling, u.sending, make(chan answer, 1)
	// The body is not reused, since the HTTP transport may still read it after an early answer.
	clear(empty.numbers)
	*empty = batch{body: encoding.Encbuf{B: make([]byte, 0, cap(full.body.B))}, origins: empty.origins[:0], numbers: empty.numbers}
	u.filling, u.sending, u.answers = empty, full, answers
	go func() {
		var a answer
		request := client.Request{Method: http.MethodPost, Path: Path, Header: http.Header{"Content-Type": {contentType}}, Body: full.body.B}
		_, a.err = u.server.Call(u.ctx, request, &a.reply)
		answers <- a
	}()
}

func (u *Uploader) await() {
	if u.answers == nil {
		return
	}
	a := <-u.answers
	if u.answers, u.err = nil, a.err; a.err != nil {
		return
	}
	u.listener.Stored(series.Counts{Samples: a.reply.Samples, Histograms: a.reply.Histograms, Exemplars: a.reply.Exemplars})
	for _, r := range a.reply.Refusals {
		from := origin{source: "metadata"}
		if r.Entry > noEntry && r.Entry < len(u.sending.origins) {
			from = u.sending.origins[r.Entry]
		}
		u.listener.Reject(from.source, from.line, errors.New(r.Message))
	}
	u.listener.RejectMore(a.reply.RefusalCount - len(a.reply.Refusals))
}
