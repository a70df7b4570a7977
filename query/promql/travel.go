package promql

import (
	"errors"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/storage/series"
)

const taskKind = "promql"

// task asks a holder to evaluate one node of a query.
type task struct {
	request
	lookback int64
	node     int
	grid     grid
	explain  bool
	// manyMetrics says that shares may differ in their metrics, even if each has only one.
	manyMetrics bool
}

func (t *task) travel(c *wire.Codec) {
	wire.String(c, &t.query)
	travelTime(c, &t.start)
	travelTime(c, &t.end)
	wire.Int(c, &t.step)
	for _, n := range []*int64{&t.lookback, &t.grid.Start, &t.grid.Step, &t.grid.until} {
		wire.Int(c, n)
	}
	wire.Int(c, &t.grid.Steps)
	wire.Int(c, &t.node)
	wire.Bool(c, &t.explain)
	wire.Bool(c, &t.manyMetrics)
}

func travelTime(c *wire.Codec, t *time.Time) {
	seconds, nanoseconds := t.Unix(), int64(t.Nanosecond())
	wire.Int(c, &seconds)
	wire.Int(c, &nanoseconds)
	*t = time.Unix(seconds, nanoseconds)
}

// outcome is zero if the holder evaluated the node.
type outcome uint8

const (
	// foldDeclined says that an aggregator declined, though the chain's steps can be had.
	foldDeclined outcome = iota + 1
	// chainDeclined says that the coordinator needs the samples.
	chainDeclined
)

// report starts a holder's reply. Rows or groups follow it.
type report struct {
	outcome        outcome
	witnesses      []witness
	notes          []sentNote
	samplesRead    int64
	rangeDependent bool

	// If an explanation was asked for: the range that the selector read, and what that took.
	mint, maxt int64
	scan       series.Explanation
}

func (r *report) travel(c *wire.Codec) {
	wire.Int(c, &r.outcome)
	wire.Slice(c, &r.witnesses, func(c *wire.Codec, w *witness) {
		wire.Bool(c, &w.oneMetric)
		wire.Slice(c, &w.hashes, wire.Int)
	})
	wire.Slice(c, &r.notes, func(c *wire.Codec, n *sentNote) {
		wire.String(c, &n.bare)
		wire.String(c, &n.placed)
		wire.Bool(c, &n.isInfo)
	})
	wire.Int(c, &r.samplesRead)
	wire.Bool(c, &r.rangeDependent)
	wire.Int(c, &r.mint)
	wire.Int(c, &r.maxt)
	wire.Explanation(c, &r.scan)
}

// sentNote is a holder's annotation. Like Prometheus's own, it names its place in the query only
// once it has been told the query's text.
type sentNote struct {
	bare, placed     string
	isInfo, isPlaced bool
}

func notesToSend(notes annotations.Annotations, query string) (sent []sentNote) {
	notes.AsStrings(query, 0, 0)
	for bare, note := range notes {
		sent = append(sent, sentNote{bare: bare, placed: note.Error(), isInfo: errors.Is(note, annotations.PromQLInfo)})
	}
	return sent
}

func (n *sentNote) Error() string {
	if n.isPlaced {
		return n.placed
	}
	return n.bare
}

func (n *sentNote) Unwrap() error {
	if n.isInfo {
		return annotations.PromQLInfo
	}
	return annotations.PromQLWarning
}

func (n *sentNote) SetQuery(query string) { n.isPlaced = query != "" }
func (n *sentNote) Merge(error) error     { return n }

func travelSteps[E any](c *wire.Codec, column *[]E, steps int, element func(*wire.Codec, *E)) {
	wire.Slice(c, column, element)
	c.Check(len(*column) == steps)
}

func travelValues(c *wire.Codec, values *[]float64, steps int) {
	wire.Floats(c, values)
	c.Check(len(*values) == steps)
}

func (r *row) travel(c *wire.Codec, steps int) {
	wire.Labels(c, &r.labels)
	travelValues(c, &r.values, steps)
	if wire.Present(c, r.hasHistograms()) {
		travelSteps(c, &r.histograms, steps, wire.Histogram)
	}
}

func (g *group) travel(c *wire.Codec) {
	wire.Labels(c, &g.labels)
	g.aggregator.travel(c)
}

func (s *summer) travel(c *wire.Codec) {
	travelSteps(c, &s.sums, s.steps, scan.TravelSum)
	travelSteps(c, &s.counts, s.steps, wire.Int)
	if wire.Present(c, s.histograms != nil) {
		travelSteps(c, &s.histograms, s.steps, func(c *wire.Codec, h *histogramSum) {
			wire.Histogram(c, &h.total)
			wire.Histogram(c, &h.lost)
		})
	}
}

func (n *counter) travel(c *wire.Codec) { travelValues(c, &n.counts, n.steps) }
func (e *extreme) travel(c *wire.Codec) { travelValues(c, &e.best, len(e.best)) }

func (s *spread) travel(c *wire.Codec) {
	travelSteps(c, &s.moments, s.steps, func(c *wire.Codec, m *moments) {
		wire.Float(c, &m.count)
		wire.Float(c, &m.mean)
		wire.Float(c, &m.squares)
	})
}

func (q *quantiler) travel(c *wire.Codec) {
	wire.Slice(c, &q.columns, func(c *wire.Codec, values *[]float64) { travelValues(c, values, q.steps) })
}

func (n *valueCounter) travel(c *wire.Codec) {
	wire.Map(c, &n.counts, wire.Int, func(c *wire.Codec, counts *[]float64) { travelValues(c, counts, n.steps) })
}

// travel carries each series' labels where it first comes, and its number after that.
func (r *ranking) travel(c *wire.Codec) {
	var listed []*labels.Labels
	numbers := map[*labels.Labels]int{}
	wire.Slice(c, &r.layers, func(c *wire.Codec, layer *[]entry) {
		travelSteps(c, layer, r.steps, func(c *wire.Codec, e *entry) {
			wire.Float(c, &e.value)
			number, known := numbers[e.series]
			if !known {
				number = len(listed)
			}
			if wire.Int(c, &number); number == len(listed) {
				wire.Pointer(c, &e.series, wire.Labels)
				numbers[e.series], listed = number, append(listed, e.series)
			} else if c.Check(0 <= number && number < len(listed)) {
				e.series = listed[number]
			}
		})
	})
}
