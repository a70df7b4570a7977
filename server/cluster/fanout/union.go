package fanout

import (
	"context"
	"sort"
	"sync"
	"time"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// union is a selection whose pieces lie on their holders. Its series and parts are theirs, one piece after another.
type union struct {
	store *Store
	// ctx is that of Select. The holders keep their pieces open until it ends.
	ctx    context.Context
	cancel func()
	query  series.Query
	// moves counts the selections that this one has succeeded.
	moves int

	pieces        []*piece
	series, parts int
}

// Select implements scan.Source.
func (s *Store) Select(ctx context.Context, q series.Query) (scan.Selection, error) {
	u, err := s.selectIn(ctx, q, s.local.BucketsOf(q))
	if err != nil {
		return nil, err
	}
	return u, nil
}

func (s *Store) selectIn(ctx context.Context, q series.Query, buckets rowkey.BucketSet) (*union, error) {
	u := &union{store: s, ctx: ctx, query: q}
	u.query.Grow = nil
	var growing sync.Mutex
	grow := q.Grow
	q.Grow = func(more int) error {
		if grow == nil {
			return nil
		}
		growing.Lock()
		defer growing.Unlock()
		return grow(more)
	}
	var err error
	u.pieces, u.cancel, err = each(ctx, s.node, buckets, func(ctx context.Context, from cluster.Share) (*piece, error) {
		h, err := s.selectShare(ctx, q, from)
		return &piece{holding: h, union: u, buckets: from.Buckets}, err
	}, (*piece).Close)
	if err != nil {
		u.cancel()
		return nil, err
	}
	for _, p := range u.pieces {
		p.firstSeries, p.firstPart = u.series, u.parts
		u.series, u.parts = u.series+p.Len(), u.parts+p.Parts()
	}
	return u, nil
}

func (s *Store) selectShare(ctx context.Context, q series.Query, from cluster.Share) (holding, error) {
	if from.Conn != nil {
		return s.selectRemote(ctx, q, from)
	}
	selection, err := s.share(from.Buckets).Select(ctx, q)
	return localHolding{selection}, err
}

// locate returns the piece of a series, and its number there.
func (u *union) locate(i int) (*piece, int) {
	p := u.pieces[sort.Search(len(u.pieces), func(k int) bool { return u.pieces[k].firstSeries > i })-1]
	return p, i - p.firstSeries
}

func (u *union) locatePart(part int) (*piece, int) {
	p := u.pieces[sort.Search(len(u.pieces), func(k int) bool { return u.pieces[k].firstPart > part })-1]
	return p, part - p.firstPart
}

func (u *union) Len() int   { return u.series }
func (u *union) Parts() int { return u.parts }

func (u *union) Labels(i int) labels.Labels {
	p, i := u.locate(i)
	return p.Labels(i)
}

func (u *union) Label(i int, name string) string {
	p, i := u.locate(i)
	return p.Label(i, name)
}

func (u *union) Traits(i int) *series.Traits {
	p, i := u.locate(i)
	return p.Traits(i)
}

func (u *union) Part(part int) (first, end int) {
	p, part := u.locatePart(part)
	first, end = p.Part(part)
	return p.firstSeries + first, p.firstSeries + end
}

func (u *union) read(ctx context.Context, r read) (time.Duration, error) {
	if r.kind != readExemplars {
		p, part := u.locatePart(r.part)
		return p.read(ctx, r.renumbered(part, p.numberInUnion))
	}
	for _, p := range u.pieces {
		if _, err := p.read(ctx, r.renumbered(0, p.numberInUnion)); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (u *union) Read(ctx context.Context, part int, keep func(int) bool, visit func(int, *codec.Samples) error) error {
	_, err := u.read(ctx, read{kind: readSamples, part: part, keep: keep, visit: visit})
	return err
}

func (u *union) ReadExemplars(ctx context.Context, visit func(int, []exemplar.Exemplar) error) error {
	_, err := u.read(ctx, read{kind: readExemplars, visitExemplars: visit})
	return err
}

func (u *union) Explain(ctx context.Context) (_ series.Explanation, err error) {
	shares := make([]series.Explanation, len(u.pieces))
	for i := 0; i < len(shares) && err == nil; i++ {
		shares[i], err = u.pieces[i].Explain(ctx)
	}
	return scan.JoinExplanations(shares), err
}

func (u *union) Close() {
	u.cancel()
	for _, p := range u.pieces {
		p.Close()
	}
}

func (u *union) History() scan.History { return &history{union: u} }

type history struct {
	union *union

	mu         sync.Mutex
	resolution time.Duration
}

func (h *history) Read(ctx context.Context, part int, keep func(int) bool, visit func(int, *codec.Samples) error) error {
	return h.note(h.union.read(ctx, read{kind: readHistory, part: part, keep: keep, visit: visit}))
}

func (h *history) ReadRollups(ctx context.Context, part int, keep func(int) bool, slot int64,
	take func(int, scan.Rollup) (bool, error), visit func(int, *codec.Samples) error,
) error {
	return h.note(h.union.read(ctx, read{kind: readRollups, part: part, slot: slot, keep: keep, take: take, visit: visit}))
}

func (h *history) note(resolution time.Duration, err error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.resolution = max(h.resolution, resolution)
	return err
}

func (h *history) Resolution() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.resolution
}
