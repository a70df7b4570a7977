package nrql

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// errTooManyGroups stops a scan whose facets should be ranked before their windows are filled.
var errTooManyGroups = errors.New("too many groups")

// group is the state of one facet.
type group struct {
	key   string
	facet []string
	// folds has a place for each aggregate, which is nil until points come.
	folds []fold
	// series counts the series that had points.
	series int
}

func (g *group) merge(other *group) error {
	g.series += other.series
	for i, from := range other.folds {
		if g.folds[i] == nil {
			g.folds[i] = from
		} else if from != nil {
			if err := g.folds[i].merge(from); err != nil {
				return err
			}
		}
	}
	return nil
}

// gathering says which groups a scan is to fill.
type gathering struct {
	timeline timeline
	// only is nil for every group.
	only map[string]bool
	// most is the number of groups at which a worker gives up; zero, never.
	most int
}

// grouper is the sink that folds a worker's series into groups.
type grouper struct {
	gathering
	plan    *aggregation
	source  *source
	reading *reading
	job     *scan.Job

	groups scan.Groups[group]
	// discovers says that there is one group, of sets, so a series that adds nothing need not be read.
	discovers bool

	locator, narrowLocator scan.Windows
	placements             []placement
	key                    []byte
	narrowed, scratch      points
	values                 []float64
}

func (a *aggregation) newGrouper(job *scan.Job, g gathering, src *source, r *reading) *grouper {
	w := &grouper{
		gathering: g, plan: a, source: src, reading: r, job: job,
		locator: g.timeline.locator(), narrowLocator: g.timeline.locator(), placements: make([]placement, len(a.facets)),
	}
	w.discovers = r.presence && len(a.facets) == 0 && !slices.ContainsFunc(src.aggregates, func(agg *aggregate) bool {
		_, isSet := agg.newFold().(*sets)
		return !isSet || agg.steps != nil
	})
	return w
}

// place works out the facets of a series, and reports whether they depend on its points.
func (w *grouper) place(s *subject) (open bool) {
	for i := range w.placements {
		w.plan.facets[i].place(s, &w.placements[i])
		open = open || len(w.placements[i].open) > 0
	}
	return open
}

// setKey makes the key of a point's group, and reports whether that group is wanted.
func (w *grouper) setKey(point float64) bool {
	w.key = w.key[:0]
	isNull := len(w.placements) > 0
	for i := range w.placements {
		facet := w.placements[i].of(point)
		w.key, isNull = scan.AppendKeyValue(w.key, facet), isNull && facet == ""
	}
	return !isNull && (w.only == nil || w.only[string(w.key)])
}

func (w *grouper) needs(s *subject) bool {
	if w.only != nil && !w.place(s) && !w.setKey(0) {
		return false
	}
	if len(w.groups.Values) == 0 || !w.discovers {
		return true
	}
	return slices.ContainsFunc(w.source.aggregates, func(agg *aggregate) bool {
		f, started := w.groups.Values[0].folds[agg.index].(*sets)
		return !started || !f.covers(s, w.reading)
	})
}

func (w *grouper) add(p *points) error {
	if !w.place(p.subject) {
		return w.addTo(0, p)
	}
	if err := w.reading.checkValues(p); err != nil {
		return err
	}
	p.settle()
	var shares scan.Groups[points]
	for i, v := range p.V {
		w.setKey(v)
		share, found := shares.Find(w.key)
		if !found {
			share.like(p)
		}
		share.take(p, i)
	}
	for i := range shares.Values {
		if err := w.addTo(shares.Values[i].V[0], &shares.Values[i]); err != nil {
			return err
		}
	}
	return nil
}

// addTo folds points into the group that one of them belongs to.
func (w *grouper) addTo(point float64, p *points) error {
	if !w.setKey(point) || !w.locate(&w.locator, p) {
		return nil
	}
	g, found := w.groups.Find(w.key)
	if !found {
		if w.most > 0 && len(w.groups.Values) > w.most {
			return errTooManyGroups
		}
		g.key, g.folds = string(w.key), make([]fold, len(w.plan.aggregates))
		for i := range w.placements {
			g.facet = append(g.facet, strings.Clone(w.placements[i].of(point)))
		}
		p.grown += g.bytes()
	}
	if !p.sequel {
		g.series++
	}
	for _, agg := range w.source.aggregates {
		if err := w.feed(agg, g, p); err != nil {
			return err
		}
	}
	if p.grown == 0 {
		return nil
	}
	return w.job.Reserve(p.grown)
}

// bytes is what a group is charged, beside its folds' cells.
func (g *group) bytes() int64 {
	const groupBytes, foldBytes = 200, 64
	return int64(groupBytes + 3*len(g.key) + foldBytes*len(g.folds))
}

// locate finds the panes of the points, and reports whether any has one.
func (w *grouper) locate(locator *scan.Windows, p *points) bool {
	p.spans, _ = locator.Locate(p.T)
	p.perWindow = w.timeline.perWindow
	return p.spans[0].Lo < p.spans[len(p.spans)-1].Hi
}

// feed gives an aggregate's fold its share of the points.
func (w *grouper) feed(agg *aggregate, g *group, p *points) error {
	input, err := w.input(agg, p)
	if input == nil || err != nil {
		return err
	}
	if g.folds[agg.index] == nil {
		if err := w.job.Reserve(agg.paneBytes * int64(len(p.spans))); err != nil {
			return err
		}
		g.folds[agg.index] = agg.newFold()
	}
	if err := g.folds[agg.index].add(input); err != nil {
		return agg.at.errorf("%s", err)
	}
	if input != p {
		p.grown += input.grown
	}
	return nil
}

// input returns the points as an aggregate takes them, or nil if it takes none.
func (w *grouper) input(agg *aggregate, p *points) (*points, error) {
	filter := verdict{holds: true}
	if agg.filter != nil {
		if filter = agg.filter.test(p.subject); filter.never() {
			return nil, nil
		}
	}
	if !w.reading.presence {
		if err := agg.checkKind(p); err != nil || p.role != series.Whole && !agg.function.roles.has(p.role) {
			return nil, err
		}
		if !agg.takesRunning {
			p.settle()
		}
		if filter.holds && agg.steps == nil {
			return p, nil
		}
	}
	input := *p
	if filter.point != nil {
		if err := w.reading.checkValues(p); err != nil {
			return nil, err
		}
		w.narrowed.filter(p, func(i int) bool { return filter.point(p.V[i]) })
		if input = w.narrowed; !w.locate(&w.narrowLocator, &input) {
			return nil, nil
		}
	}
	if input.grown = 0; !w.revalue(agg, &input) {
		return nil, nil
	}
	w.scratch = input
	return &w.scratch, nil
}

// revalue gives points the values that an aggregate's argument has for them, and reports whether
// it has any. It leaves their columns as they were.
func (w *grouper) revalue(agg *aggregate, p *points) bool {
	number, isNumber := p.shared.asNumber()
	switch {
	case w.reading.presence && agg.countsPoints() && p.subject.isSurplus():
		return false
	case w.reading.timestamp:
		w.values = w.values[:0]
		for _, t := range p.T {
			w.values = append(w.values, float64(t))
		}
	case w.reading.presence && agg.function.anyValue && agg.steps == nil:
		p.kind = gauge
		return true
	case w.reading.presence && !isNumber:
		return false
	case w.reading.presence:
		w.values = w.values[:0]
		for range p.T {
			w.values = append(w.values, number)
		}
	case agg.steps == nil:
		return true
	default:
		w.values = append(w.values[:0], p.V...)
	}
	if p.V, p.shared = w.values, (value{}); w.reading.presence {
		p.kind = gauge
	}
	p.settle()
	for _, step := range agg.steps {
		step.apply(p.V)
	}
	if !slices.ContainsFunc(p.V, math.IsNaN) {
		return true
	}
	defined := *p
	p.T, p.V, p.End = nil, nil, nil
	p.filter(&defined, func(i int) bool { return !math.IsNaN(defined.V[i]) })
	return w.locate(&w.narrowLocator, p)
}

// countsPoints reports whether the aggregate would change if a point came twice.
func (agg *aggregate) countsPoints() bool {
	return slices.Contains([]string{"count", "sum", "average", "percentile", "median", "histogram"}, agg.function.name)
}

// isSurplus reports whether the series is one of several that a sender's single point became, and
// not the one that stands for that point.
func (s *subject) isSurplus() bool {
	return s.original != "" && !s.alone && s.role != series.Count
}

// checkKind refuses a metric for which the aggregate has no meaning, and says what would have one.
func (agg *aggregate) checkKind(p *points) error {
	if agg.function.kinds&p.kind != 0 && (agg.steps == nil || p.role == series.Whole) {
		return nil
	}
	name, problem := p.subject.metricName, agg.function.name
	if agg.function.kinds&p.kind != 0 {
		problem = "arithmetic inside " + problem
	}
	advice := cmp.Or(map[metricKind]string{
		counter:      "use sum(m), rate(sum(m), 1 minute), or a field such as m[cumulative] or m[count]",
		summary:      "use sum, count, average, min or max, a field such as m[total], or a quantile attribute in WHERE or FACET",
		distribution: "use sum, count, average, min, max, percentile or histogram, or a field such as m[total]",
	}[p.kind], "use percentile")
	return agg.at.errorf("%s does not apply to %s, which is a %s: %s", problem, quote(name), p.kind, advice)
}
