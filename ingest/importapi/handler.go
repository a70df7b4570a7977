package importapi

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// maxListedRefusals is more than the command prints.
const maxListedRefusals = 100

// NewHandler returns the handler of Path. It answers 200 if the batch was read, whatever the
// store refused of it: the reply lists that.
func NewHandler(receiver *ingest.Receiver) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b := batchReader{request: receiver.Begin(r.Context(), "import")}
		if err := b.request.Run(func() error { return b.serve(w, r) }); err != nil {
			intake.WriteError(w, err)
			return
		}
		written := b.request.Written()
		b.reply.Samples, b.reply.Histograms, b.reply.Exemplars = written.Samples, written.Histograms, written.Exemplars
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"status": "success", "data": b.reply}) // a sender that has left needs no answer
	})
}

type description struct {
	key     series.WireKey
	encoded []byte
}

// openEntry is an entry of the store's batch: its description, and its number among the sender's.
type openEntry struct{ description, number int32 }

// batchReader moves one body into the store.
type batchReader struct {
	request      *ingest.Request
	in           decoder
	descriptions []description
	entries      []openEntry
	// time is that of the last point, and start that of the next.
	time, start int64
	reply       reply
}

func (b *batchReader) serve(w http.ResponseWriter, r *http.Request) error {
	if r.Header.Get("Content-Type") != contentType {
		return intake.Unsupported("this endpoint takes %s, as `salar import` of the server's version sends it", contentType)
	}
	body, err := b.request.Read(intake.HTTPSource(w, r))
	if err != nil {
		return err
	}
	b.in = decoder{encoding.Decbuf{B: body}}
	for b.in.Len() > 0 {
		if b.request.Full() {
			if err := b.commit(); err != nil {
				return err
			}
		}
		if b.readOperation(); b.in.E != nil {
			return errMalformed
		}
	}
	err = b.commit()
	if refused := b.request.Refusal(); refused != nil && b.reply.RefusalCount == 0 {
		b.reply.Refusals, b.reply.RefusalCount = []refusal{{Entry: noEntry, Message: refused.Error()}}, 1
	}
	return err
}

func (b *batchReader) readOperation() {
	in, q := &b.in, b.request
	switch op := in.Byte(); {
	case op == opSeries && len(b.descriptions) < maxDescriptions:
		encoded := in.sized()
		b.descriptions = append(b.descriptions, description{key: q.Batch.Hash(encoded), encoded: encoded})
		b.openNext(len(b.descriptions) - 1)
	case op == opSeriesAgain:
		if number := in.count(len(b.descriptions) - 1); in.E == nil {
			b.openNext(number)
		}
	case op == opMetadata:
		before := in.Len()
		q.Batch.AddMetadata(in.metadata())
		q.Weigh(before - in.Len() + 64)
	case len(b.entries) == 0:
		in.E = errMalformed
	default:
		b.readPoint(op)
	}
}

func (b *batchReader) readPoint(op byte) {
	const objectBytes, bytesPerByte = 200, 8 // what a histogram's or an exemplar's encoding becomes in memory
	in, q := &b.in, b.request
	before := in.Len()
	switch op {
	case opStart:
		b.start = b.time + in.Varint64()
	case opFloat:
		b.time += in.Varint64()
		q.Batch.AddFloat(b.time, b.start, in.Be64Float64())
		b.start = 0
	case opHistogram:
		if b.time += in.Varint64(); in.E != nil {
			return
		}
		var h codec.Histogram
		h, in.B, in.E = codec.ReadHistogram(in.B)
		q.Batch.AddHistogram(b.time, b.start, h)
		q.Weigh(objectBytes + bytesPerByte*(before-in.Len()))
		b.start = 0
	case opExemplar:
		e, rest, err := codec.ReadExemplar(in.B)
		in.B, in.E = rest, err
		q.Batch.AddExemplar(e)
		q.WeighLabels(before - in.Len())
	default:
		in.E = errMalformed
	}
}

func (b *batchReader) openNext(description int) {
	next := openEntry{description: int32(description)}
	if n := len(b.entries); n > 0 {
		next.number = b.entries[n-1].number + 1
	}
	b.open(next)
}

func (b *batchReader) open(e openEntry) {
	d := &b.descriptions[e.description]
	b.request.AddSeries(d.key, len(d.encoded))
	b.entries = append(b.entries, e)
}

// commit stores the batch so far, and opens its last entry again for any points that follow.
func (b *batchReader) commit() error {
	refusals, err := b.request.Commit(b)
	if err != nil {
		return err
	}
	for _, r := range refusals {
		if b.reply.RefusalCount++; len(b.reply.Refusals) < maxListedRefusals {
			b.reply.Refusals = append(b.reply.Refusals, refusal{Entry: int(b.entries[r.Entry].number), Message: b.explain(r)})
		}
	}
	if n := len(b.entries); n > 0 {
		last := b.entries[n-1]
		b.entries = b.entries[:0]
		b.open(last)
	}
	return nil
}

// explain uses the store's words for the first refusal, the only one that it explains.
func (b *batchReader) explain(r series.Refusal) string {
	if err := b.request.Refusal(); len(b.reply.Refusals) == 0 && err != nil {
		return err.Error()
	}
	points := r.Points.Samples + r.Points.Histograms + r.Points.Exemplars
	return fmt.Sprintf("the server refused %d of its points (%s)", points, r.Reason)
}

// Describe implements series.Describer.
func (b *batchReader) Describe(entry int, out *series.Description) error {
	return readDescription(b.descriptions[b.entries[entry].description].encoded, out)
}
