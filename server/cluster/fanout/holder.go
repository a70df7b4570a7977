package fanout

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// openSelection is a selection that this node keeps for another.
type openSelection struct {
	localHolding
	job   *scan.Job
	reads sync.WaitGroup
}

type openSelections struct {
	mu   sync.Mutex
	byID map[string]*openSelection
}

func (o *openSelections) add(selection *openSelection) (id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if id = rand.Text(); o.byID == nil {
		o.byID = map[string]*openSelection{}
	}
	o.byID[id] = selection
	return id
}

// remove returns once no read is under way.
func (o *openSelections) remove(id string) {
	o.mu.Lock()
	selection := o.byID[id]
	delete(o.byID, id)
	o.mu.Unlock()
	selection.reads.Wait()
}

// use calls f while the selection is sure to stay open.
func (o *openSelections) use(id string, f func(*openSelection) error) error {
	o.mu.Lock()
	selection := o.byID[id]
	if selection == nil {
		o.mu.Unlock()
		return fmt.Errorf("%w: the selection is no longer open", series.ErrMoved)
	}
	selection.reads.Add(1)
	o.mu.Unlock()
	defer selection.reads.Done()
	return f(selection)
}

// serveSelect keeps a selection open until the caller leaves.
func (s *Store) serveSelect(ctx context.Context, message []byte, send sender) error {
	var request selectRequest
	if err := wire.Decode(message, request.travel); err != nil {
		return err
	}
	job := s.executor.Begin()
	defer job.Close()
	selection, err := job.Select(ctx, s.share(request.buckets), request.query)
	if err != nil {
		return err
	}
	defer selection.Close()
	job.Finish() // The coordinator sets the pace from here on, and may be waiting for a place elsewhere.

	o := opening{id: s.open.add(&openSelection{localHolding: localHolding{selection}, job: job}), bounds: []int{0}}
	defer s.open.remove(o.id)
	for part := range selection.Parts() {
		_, end := selection.Part(part)
		o.bounds = append(o.bounds, end)
	}
	if err := send(wire.Encode(o.travel)); err != nil {
		return err
	}
	if err := sendListing(&outbox{send: send}, selection); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (s *Store) serveRead(ctx context.Context, message []byte, send sender) error {
	var request readRequest
	if err := wire.Decode(message, request.travel); err != nil {
		return err
	}
	return s.open.use(request.id, func(selection *openSelection) error {
		if request.kind == readExplanation {
			e, err := selection.Explain(ctx)
			if err != nil {
				return err
			}
			return send(wire.Encode(func(c *wire.Codec) { wire.Explanation(c, &e) }))
		}
		out := &recorder{outbox: outbox{send: send}, scratch: s.scratch.Get().(*scratch)}
		defer s.scratch.Put(out.scratch)
		return selection.job.Work(ctx, func() error { return out.answer(ctx, selection, request) })
	})
}

// recorder turns what a read finds into records.
type recorder struct {
	outbox
	scratch *scratch
	record  record
}

func (out *recorder) answer(ctx context.Context, from holding, request readRequest) error {
	r := read{kind: request.kind, part: request.part, slot: request.slot, take: out.putRollup, visit: out.putSamples, visitExemplars: out.putExemplars}
	if r.kind != readExemplars {
		first, _ := from.Part(r.part)
		r.keep = func(i int) bool { return request.kept[i-first] }
	}
	resolution, err := from.read(ctx, r)
	if err == nil && resolution > 0 {
		out.record.body = nil
		err = out.put(resolutionRecord, int64(resolution))
	}
	if err != nil {
		return err
	}
	return out.flush()
}

func (out *recorder) put(kind recordKind, number int64) error {
	out.record.kind, out.record.number = kind, number
	out.record.travel(&out.Codec)
	return out.endRecord()
}

func (out *recorder) putSamples(i int, samples *codec.Samples) error {
	out.record.body = out.scratch.encode(out.record.body, samples)
	return out.put(samplesRecord, int64(i))
}

func (out *recorder) putRollup(i int, rollup scan.Rollup) (taken bool, err error) {
	r := &out.record
	r.deltas, r.hidesFalls = rollup.Deltas(), rollup.HidesFalls()
	for a := range rollupColumns {
		if r.columns[a] = r.columns[a][:0]; a == series.Outline || !r.deltas { // Deltas have only an outline.
			r.columns[a] = out.scratch.encode(r.columns[a], rollup.Column(a))
		}
	}
	return true, out.put(rollupRecord, int64(i))
}

func (out *recorder) putExemplars(i int, exemplars []exemplar.Exemplar) error {
	out.record.body = encodeExemplars(out.record.body, exemplars)
	return out.put(exemplarsRecord, int64(i))
}
