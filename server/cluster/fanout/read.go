package fanout

import (
	"context"
	"time"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// holding is the selected series of one share, here or on another node.
type holding interface {
	Len() int
	Labels(i int) labels.Labels
	Label(i int, name string) string
	Traits(i int) *series.Traits
	Parts() int
	Part(part int) (first, end int)
	Explain(ctx context.Context) (series.Explanation, error)
	Close()
	// read returns the resolution of the rollups that stood in for expired samples.
	read(ctx context.Context, r read) (time.Duration, error)
}

type readKind uint8

const (
	readSamples readKind = iota
	readHistory
	readRollups
	// readExemplars covers every part.
	readExemplars
	readExplanation
)

// read is any of the ways to read a selection.
type read struct {
	kind readKind
	part int
	slot int64

	keep           func(i int) bool
	take           func(i int, r scan.Rollup) (bool, error)
	visit          func(i int, samples *codec.Samples) error
	visitExemplars func(i int, exemplars []exemplar.Exemplar) error
}

func (r read) keeps(i int) bool { return r.keep == nil || r.keep(i) }

// renumbered returns the same read of another selection, whose series i is number(i) to r. Those
// that have a negative number are left out.
func (r read) renumbered(part int, number func(i int) int) read {
	return read{
		kind: r.kind, part: part, slot: r.slot,
		keep:           func(i int) bool { return number(i) >= 0 && r.keeps(number(i)) },
		take:           func(i int, rollup scan.Rollup) (bool, error) { return r.take(number(i), rollup) },
		visit:          func(i int, samples *codec.Samples) error { return r.visit(number(i), samples) },
		visitExemplars: func(i int, exemplars []exemplar.Exemplar) error { return r.visitExemplars(number(i), exemplars) },
	}
}

// resumable returns a read of the series from first up to end that, if it is made again, leaves out
// those that it has delivered.
func (r read) resumable(first, end int) read {
	delivered, once := make([]bool, end-first), r
	once.keep = func(i int) bool { return first <= i && i < end && !delivered[i-first] && r.keeps(i) }
	once.take = func(i int, rollup scan.Rollup) (taken bool, err error) {
		delivered[i-first], err = r.take(i, rollup)
		return delivered[i-first], err
	}
	once.visit = func(i int, samples *codec.Samples) error {
		delivered[i-first] = true
		return r.visit(i, samples)
	}
	once.visitExemplars = func(i int, exemplars []exemplar.Exemplar) error {
		delivered[i-first] = true
		return r.visitExemplars(i, exemplars)
	}
	return once
}

func (r read) offerExemplars(i int, exemplars []exemplar.Exemplar) error {
	if !r.keeps(i) {
		return nil
	}
	return r.visitExemplars(i, exemplars)
}

// localHolding is a selection of this node's store.
type localHolding struct{ scan.Selection }

func (l localHolding) read(ctx context.Context, r read) (_ time.Duration, err error) {
	history := l.History()
	switch r.kind {
	case readSamples:
		err = l.Read(ctx, r.part, r.keep, r.visit)
	case readHistory:
		err = history.Read(ctx, r.part, r.keep, r.visit)
	case readRollups:
		err = history.ReadRollups(ctx, r.part, r.keep, r.slot, r.take, r.visit)
	default:
		err = l.ReadExemplars(ctx, r.offerExemplars)
	}
	return history.Resolution(), err
}
