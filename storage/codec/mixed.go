package codec

import (
	"github.com/prometheus/prometheus/model/histogram"
)

// In a block that may hold histograms, each sample has a kind: zero for a float, and otherwise
// its counter-reset hint above these flags.
const (
	isHistogram = 1 << iota
	startsShape
	hintShift = iota
)

// appendMixed writes the samples' kinds, the floats, the shapes, and the histograms' columns.
func (e *Encoder) appendMixed(dst []byte, s *Samples) []byte {
	g := &e.grid
	defer g.forget()
	defer e.arena.release(e.arena.used)
	kinds, floats := e.arena.take(s.Len()), e.arena.take(s.Len())[:0]
	for i, h := range s.H {
		if h.IsZero() {
			kinds[i], floats = 0, append(floats, toBits(s.V[i]))
			continue
		}
		kinds[i] = int64(h.hint())<<hintShift | isHistogram
		if shape := shapeOf(h); len(g.runs) == 0 || !shape.equal(&g.runs[len(g.runs)-1].shape) {
			kinds[i] |= startsShape
			g.runs = append(g.runs, shapeRun{shape: shape})
		}
		g.runs[len(g.runs)-1].count++
	}
	dst = e.appendFlatInts(dst, kinds)
	if len(floats) > 0 {
		dst = e.appendFloats(dst, floats)
	}
	var bounds []float64
	for i := range g.runs {
		dst, bounds = g.runs[i].appendTo(dst, bounds), g.runs[i].bounds
	}

	g.arrange()
	run := -1
	for i, kind := range kinds {
		if run += oneIf(kind&startsShape != 0); kind != 0 {
			g.put(g.slotsOf(&g.runs[run]), s.H[i])
		}
	}
	for _, c := range g.columns {
		if c.float {
			dst = e.appendFloats(dst, g.cells[c.start:c.end])
		} else {
			dst = e.appendInts(dst, g.cells[c.start:c.end])
		}
	}
	return dst
}

// readMixed reads a block of n samples. Those from one index up to another become the last of
// dst, whose timestamp and value columns have room for them.
func (d *Decoder) readMixed(r *reader, dst *Samples, n, from, to int) {
	g := &d.grid
	defer g.forget()
	kinds := d.arena.take(n)
	d.readInts(r, kinds)
	floats := d.arena.take(countFloats(kinds))
	if len(floats) > 0 {
		d.readFloats(r, floats)
	}
	if d.readGrid(r, kinds); r.failed {
		return
	}

	before := dst.Len() - (to - from)
	floats = floats[countFloats(kinds[:from]):]
	kinds = kinds[:to]
	if countFloats(kinds[from:]) < to-from {
		dst.H = padded(dst.H, dst.Len())
		g.build(dst.H[before:], kinds, from)
	}
	for i, kind := range kinds[from:] {
		if dst.V[before+i] = 0; kind == 0 {
			dst.V[before+i], floats = fromBits(floats[0]), floats[1:]
		}
	}
}

func countFloats(kinds []int64) (floats int) {
	for _, kind := range kinds {
		floats += oneIf(kind == 0)
	}
	return floats
}

// readGrid reads the shapes and the columns.
func (d *Decoder) readGrid(r *reader, kinds []int64) {
	g := &d.grid
	var bounds []float64
	cells := 0
	for _, kind := range kinds {
		if kind == 0 {
			continue
		}
		if kind&startsShape != 0 {
			g.runs = append(g.runs, shapeRun{shape: readShape(r, bounds)})
		}
		if len(g.runs) == 0 || r.failed {
			r.fail()
			return
		}
		run := &g.runs[len(g.runs)-1]
		run.count++
		bounds, cells = run.bounds, cells+run.fields()
	}
	if cells > maxGridCells && len(kinds) > 1 {
		r.fail()
		return
	}
	g.arrange()
	for _, c := range g.columns {
		if c.float {
			d.readFloats(r, g.cells[c.start:c.end])
		} else {
			d.readInts(r, g.cells[c.start:c.end])
		}
	}
}

// slabs holds the memory of the histograms that are built from one block.
type slabs struct {
	ints         []histogram.Histogram
	floats       []histogram.FloatHistogram
	spans        []histogram.Span
	intBuckets   []int64
	floatBuckets []float64
}

// build makes the histograms among kinds[from:] and puts them in dst.
func (g *grid) build(dst []Histogram, kinds []int64, from int) {
	var ints, floats, spans, intBuckets, floatBuckets int
	run := -1
	for i, kind := range kinds {
		if run += oneIf(kind&startsShape != 0); kind == 0 || i < from {
			continue
		}
		s := &g.runs[run].shape
		spans += len(s.spans[0]) + len(s.spans[1])
		if buckets := s.buckets[0] + s.buckets[1]; s.float {
			floats, floatBuckets = floats+1, floatBuckets+buckets
		} else {
			ints, intBuckets = ints+1, intBuckets+buckets
		}
	}
	memory := slabs{
		ints: make([]histogram.Histogram, ints), intBuckets: make([]int64, intBuckets),
		floats: make([]histogram.FloatHistogram, floats), floatBuckets: make([]float64, floatBuckets),
		spans: make([]histogram.Span, spans),
	}
	run = -1
	for i, kind := range kinds {
		if run += oneIf(kind&startsShape != 0); kind == 0 {
			continue
		}
		if slots := g.slotsOf(&g.runs[run]); i < from {
			g.skip(slots)
		} else {
			dst[i-from] = memory.empty(g.runs[run].shape, histogram.CounterResetHint(kind>>hintShift))
			g.get(slots, dst[i-from])
		}
	}
}

// empty returns a histogram of the shape with spans of its own, since callers compact in place.
func (m *slabs) empty(s shape, hint histogram.CounterResetHint) Histogram {
	for side, spans := range s.spans {
		s.spans[side] = carve(&m.spans, len(spans))
		copy(s.spans[side], spans)
	}
	if s.float {
		h := &carve(&m.floats, 1)[0]
		*h = s.emptyFloat(hint, &m.floatBuckets)
		return Histogram{Float: h}
	}
	h := &carve(&m.ints, 1)[0]
	*h = s.emptyInt(hint, &m.intBuckets)
	return Histogram{Int: h}
}
