package fanout

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// mostMoves is how often a selection follows its series before it gives up.
const mostMoves = 16

// piece is one share of a union. If its buckets move or their holder is lost, it selects them again
// wherever they are now, knows its series there by their labels, and reads on where it stopped. Those
// that it does not find have been deleted since, and those that it did not have are newer than the query.
type piece struct {
	holding
	union                  *union
	buckets                rowkey.BucketSet
	firstSeries, firstPart int

	following sync.Mutex
	successor atomic.Pointer[successor]
}

type successor struct {
	*union
	// numbers has, for each of its series, the number in the piece or -1; parts has, for each of the
	// piece's series, the part here or -1.
	numbers, parts []int
}

func (p *piece) numberInUnion(i int) int { return p.firstSeries + i }

func (p *piece) read(ctx context.Context, r read) (resolution time.Duration, err error) {
	first, end := 0, p.Len()
	if r.kind != readExemplars {
		first, end = p.Part(r.part)
	}
	r = r.resumable(first, end)
	if p.successor.Load() == nil {
		if resolution, err = p.holding.read(ctx, r); !isMoved(err) {
			return resolution, err
		}
	}
	next, err := p.follow()
	if err != nil {
		return 0, err
	}
	parts := []int{0}
	if r.kind != readExemplars {
		parts = slices.Compact(slices.Sorted(slices.Values(next.parts[first:end])))
	}
	for _, part := range parts {
		if part < 0 {
			continue
		}
		used, err := next.read(ctx, r.renumbered(part, func(i int) int { return next.numbers[i] }))
		if resolution = max(resolution, used); err != nil {
			return 0, err
		}
	}
	return resolution, nil
}

func (p *piece) follow() (*successor, error) {
	p.following.Lock()
	defer p.following.Unlock()
	if next := p.successor.Load(); next != nil {
		return next, nil
	}
	u := p.union
	if u.moves == mostMoves {
		return nil, fmt.Errorf("%w: the series moved %d times while they were being read", table.ErrUnavailable, mostMoves)
	}
	found, err := u.store.selectIn(u.ctx, u.query, p.buckets)
	if err != nil {
		return nil, err
	}
	found.moves = u.moves + 1
	p.successor.Store(p.match(found))
	return p.successor.Load(), nil
}

func (p *piece) match(found *union) *successor {
	next := &successor{union: found, numbers: slices.Repeat([]int{-1}, found.Len()), parts: slices.Repeat([]int{-1}, p.Len())}
	own := make(map[string]int, p.Len())
	var key []byte
	for i := range p.Len() {
		key = strconv.AppendBool(p.Labels(i).Bytes(key), p.Traits(i).Delta)
		own[string(key)] = i
	}
	for part := range found.Parts() {
		for i, end := found.Part(part); i < end; i++ {
			key = strconv.AppendBool(found.Labels(i).Bytes(key), found.Traits(i).Delta)
			if number, known := own[string(key)]; known {
				next.numbers[i], next.parts[number] = number, part
			}
		}
	}
	return next
}

func (p *piece) Explain(ctx context.Context) (series.Explanation, error) {
	if p.successor.Load() == nil {
		if e, err := p.holding.Explain(ctx); !isMoved(err) {
			return e, err
		}
	}
	next, err := p.follow()
	if err != nil {
		return series.Explanation{}, err
	}
	return next.Explain(ctx)
}

func (p *piece) Close() {
	p.holding.Close()
	if next := p.successor.Load(); next != nil {
		next.Close()
	}
}
