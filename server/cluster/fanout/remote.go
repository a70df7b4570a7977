package fanout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// remoteHolding is a selection that is open on another node. Its labels are here, and its samples
// come when they are read.
type remoteHolding struct {
	listing
	opening
	store  *Store
	conn   grpc.ClientConnInterface
	cancel func()
}

func (s *Store) selectRemote(ctx context.Context, q series.Query, from cluster.Share) (holding, error) {
	h := &remoteHolding{store: s, conn: from.Conn}
	ctx, h.cancel = context.WithCancel(ctx)
	if err := h.open(ctx, selectRequest{q, from.Buckets}); err != nil {
		h.cancel()
		return nil, err
	}
	return h, nil
}

func (h *remoteHolding) open(ctx context.Context, request selectRequest) error {
	answer, err := call(ctx, h.conn, selectMethod, request.travel)
	if err != nil {
		return err
	}
	message, err := answer.next()
	if err != nil {
		return err
	}
	if err := wire.Decode(message, h.travel); err != nil {
		return err
	}
	count := h.bounds[h.Parts()]
	for err = request.query.Grow(count); err == nil && h.Len() < count; {
		if message, err = answer.next(); err == nil {
			err = h.add(message)
		}
	}
	return err
}

func (h *remoteHolding) Parts() int                     { return len(h.bounds) - 1 }
func (h *remoteHolding) Part(part int) (first, end int) { return h.bounds[part], h.bounds[part+1] }
func (h *remoteHolding) Close()                         { h.cancel() }

func (h *remoteHolding) Explain(ctx context.Context) (e series.Explanation, _ error) {
	request := readRequest{id: h.id, kind: readExplanation}
	err := callAndReceive(ctx, h.conn, readMethod, request.travel, func(message []byte) error {
		return wire.Decode(message, func(c *wire.Codec) { wire.Explanation(c, &e) })
	})
	return e, err
}

func (h *remoteHolding) read(ctx context.Context, r read) (time.Duration, error) {
	request := readRequest{id: h.id, kind: r.kind, part: r.part, slot: r.slot}
	if r.kind != readExemplars {
		for i, end := h.Part(r.part); i < end; i++ {
			request.kept = append(request.kept, r.keeps(i))
		}
		if !slices.Contains(request.kept, true) {
			return 0, nil
		}
	}
	in := &receiver{read: r, scratch: h.store.scratch.Get().(*scratch), declined: map[int]bool{}}
	err := callAndReceive(ctx, h.conn, readMethod, request.travel, in.receive)
	if h.store.scratch.Put(in.scratch); err != nil || len(in.declined) == 0 {
		return in.resolution, err
	}
	r.kind, r.keep = readHistory, func(i int) bool { return in.declined[i] }
	resolution, err := h.read(ctx, r)
	return max(resolution, in.resolution), err
}

// receiver hands the records of one answer to a read's visitors.
type receiver struct {
	read
	scratch *scratch
	record  record
	samples codec.Samples
	rollup  sentRollup

	declined map[int]bool
	// used says that some record was not declined, so that the holder's resolution applies.
	used       bool
	resolution time.Duration
}

func (in *receiver) receive(message []byte) error {
	for c := wire.Reader(message); c.More(); {
		if in.record.travel(c); c.Err() != nil {
			return c.Err()
		}
		if err := in.deliver(&in.record); err != nil {
			return err
		}
	}
	return nil
}

func (in *receiver) deliver(r *record) (err error) {
	switch i := int(r.number); r.kind {
	case samplesRecord:
		if in.samples, err = in.scratch.decode(&in.scratch.samples, r.body); err != nil {
			return err
		}
		in.used = true
		return in.visit(i, &in.samples)
	case rollupRecord:
		in.rollup.record, in.rollup.scratch = r, in.scratch
		taken, err := in.take(i, &in.rollup)
		if in.used = in.used || taken; !taken {
			in.declined[i] = true
		}
		return cmp.Or(in.rollup.err, err)
	case exemplarsRecord:
		exemplars, err := decodeExemplars(r.body)
		if err != nil {
			return err
		}
		return in.offerExemplars(i, exemplars)
	}
	if in.used {
		in.resolution = time.Duration(r.number)
	}
	return nil
}
