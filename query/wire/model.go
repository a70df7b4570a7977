package wire

import (
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// Label carries a name and a value.
func Label(c *Codec, l *labels.Label) {
	String(c, &l.Name)
	String(c, &l.Value)
}

// Labels carries a series' labels.
func Labels(c *Codec, v *labels.Labels) {
	n := v.Len()
	if Int(c, &n); !c.reading {
		v.Range(func(l labels.Label) {
			String(c, &l.Name)
			String(c, &l.Value)
		})
		return
	}
	if !c.Check(0 <= n && n <= len(c.buffer)) {
		return
	}
	builder := labels.NewScratchBuilder(n)
	for range n {
		var l labels.Label
		Label(c, &l)
		builder.Add(l.Name, l.Value)
	}
	*v = builder.Labels()
}

// Histogram carries a histogram, or nil. It need not be a valid one: the rounding errors of a sum are not.
func Histogram(c *Codec, v **histogram.FloatHistogram) {
	span := func(c *Codec, s *histogram.Span) {
		Int(c, &s.Offset)
		Int(c, &s.Length)
	}
	Pointer(c, v, func(c *Codec, h *histogram.FloatHistogram) {
		Int(c, &h.CounterResetHint)
		Int(c, &h.Schema)
		Float(c, &h.ZeroThreshold)
		Float(c, &h.ZeroCount)
		Float(c, &h.Count)
		Float(c, &h.Sum)
		Slice(c, &h.PositiveSpans, span)
		Slice(c, &h.NegativeSpans, span)
		Floats(c, &h.PositiveBuckets)
		Floats(c, &h.NegativeBuckets)
		Floats(c, &h.CustomValues)
	})
}

// Query carries what a query selects, without its Buckets and Grow, which are each node's own.
func Query(c *Codec, q *series.Query) {
	String(c, &q.Tenant)
	Int(c, &q.Min)
	Int(c, &q.Max)
	Bool(c, &q.Hidden)
	Bool(c, &q.RawDeltas)
	Slice(c, &q.Selectors, func(c *Codec, selector *[]*labels.Matcher) { Slice(c, selector, matcher) })
}

func matcher(c *Codec, v **labels.Matcher) {
	m := *v
	if c.reading {
		m = new(labels.Matcher)
	}
	Int(c, &m.Type)
	String(c, &m.Name)
	String(c, &m.Value)
	if c.reading && c.Check(labels.MatchEqual <= m.Type && m.Type <= labels.MatchNotRegexp) {
		var err error
		*v, err = labels.NewMatcher(m.Type, m.Name, m.Value)
		c.Check(err == nil)
	}
}

// Traits carries a series' traits.
func Traits(c *Codec, t *series.Traits) {
	Int(c, &t.Type)
	Int(c, &t.Role)
	Bool(c, &t.Delta)
	String(c, &t.OriginalName)
	Slice(c, &t.Attributes, func(c *Codec, a *series.Attribute) {
		String(c, &a.Label)
		String(c, &a.Original)
		Int(c, &a.Kind)
	})
}

// Explanation carries the account of a selection.
func Explanation(c *Codec, e *series.Explanation) {
	for _, n := range []*int{&e.Series, &e.HeadSeries, &e.RangeCount, &e.Tablets} {
		Int(c, n)
	}
	for _, n := range []*int64{&e.RowsRead, &e.BytesRead, &e.SamplesRead} {
		Int(c, n)
	}
	Slice(c, &e.Buckets, Int)
	Slice(c, &e.Ranges, func(c *Codec, r *table.Range) {
		Bytes(c, &r.Start)
		Bytes(c, &r.End)
	})
}
