package nrql

import (
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
)

func (t *task) travel(c *wire.Codec) {
	wire.String(c, &t.text)
	wire.Strings(c, &t.names)
	for _, n := range []*int{&t.source, &t.reading, &t.most, &t.timeline.panes, &t.timeline.perWindow} {
		wire.Int(c, n)
	}
	wire.Int(c, &t.timeline.begin)
	wire.Int(c, &t.timeline.pane)
	if wire.Present(c, t.only != nil) {
		wire.Map(c, &t.only, wire.String, wire.Bool)
	}
	wire.Bool(c, &t.explain)
}

func (r *report) travel(c *wire.Codec) {
	wire.Bool(c, &r.found)
	wire.Bool(c, &r.tooMany)
	wire.Pointer(c, &r.invalid, func(c *wire.Codec, e *InvalidError) {
		wire.Int(c, &e.Line)
		wire.Int(c, &e.Column)
		wire.String(c, &e.Reason)
	})
	wire.Int(c, &r.resolution)
	wire.Explanation(c, &r.scan)
	wire.Int(c, &r.maxt)
}

func (a *aggregation) travelGroup(c *wire.Codec, g *group) {
	wire.String(c, &g.key)
	wire.Strings(c, &g.facet)
	wire.Int(c, &g.series)
	if c.Reading() {
		g.folds = make([]fold, len(a.aggregates))
	}
	for _, src := range a.sources {
		for _, agg := range src.aggregates {
			if !wire.Present(c, g.folds[agg.index] != nil) {
				continue
			}
			if c.Reading() {
				g.folds[agg.index] = agg.newFold()
			}
			g.folds[agg.index].travel(c)
		}
	}
}

func (f *panes[C, P]) travel(c *wire.Codec) {
	wire.Slice(c, &f.cells, func(c *wire.Codec, cell *C) { P(cell).travel(c) })
}

func travelValue(c *wire.Codec, v *value) {
	wire.Int(c, &v.kind)
	wire.Float(c, &v.number)
	wire.String(c, &v.text)
}

func (c *tally) travel(to *wire.Codec) {
	scan.TravelSum(to, &c.total)
	wire.Float(to, &c.count)
}

func (c *peak) travel(to *wire.Codec) {
	wire.Float(to, &c.value)
	wire.Bool(to, &c.found)
}

func (c *end) travel(to *wire.Codec) {
	wire.Int(to, &c.time)
	travelValue(to, &c.value)
}

func (c *lastStep) travel(to *wire.Codec) {
	wire.Int(to, &c.from)
	wire.Int(to, &c.to)
	wire.Float(to, &c.slope)
	wire.Bool(to, &c.found)
}

func (c *regression) travel(to *wire.Codec) {
	for _, v := range [...]*float64{&c.n, &c.meanT, &c.meanV, &c.tt, &c.tv} {
		wire.Float(to, v)
	}
}

func (c *valueSet) travel(to *wire.Codec) {
	if wire.Present(to, c.members != nil) {
		wire.Map(to, &c.members, travelValue, func(*wire.Codec, *struct{}) {})
	}
}

func (s *sketch) travel(c *wire.Codec) {
	wire.Floats(c, &s.values)
	wire.Int(c, &s.count)
	wire.Float(c, &s.least)
	wire.Float(c, &s.most)
	wire.Slice(c, &s.pages, func(c *wire.Codec, p *page) {
		wire.Int(c, &p.number)
		wire.Pointer(c, &p.bins, func(c *wire.Codec, bins *[1 << binBits]uint64) {
			for i := range bins {
				wire.Int(c, &bins[i])
			}
		})
	})
}

func (f *census) travel(c *wire.Codec) {
	wire.Int(c, &f.perWindow)
	wire.Slice(c, &f.windows, wire.Int)
	wire.Int(c, &f.all)
}

func (f *spread) travel(c *wire.Codec) {
	wire.Floats(c, &f.heights)
	f.sketches.travel(c)
	wire.Slice(c, &f.classic, func(c *wire.Codec, b *classicBucket) {
		wire.Float(c, &b.bound)
		wire.Floats(c, &b.counts)
	})
	wire.Slice(c, &f.native, wire.Histogram)
}
