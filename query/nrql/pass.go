package nrql

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	promparser "github.com/prometheus/prometheus/promql/parser"

	"github.com/salar/salar/query/promql"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/series"
)

// evaluation is what the steps of one query share.
type evaluation struct {
	text      string
	job       *scan.Job
	directory *directory
	// cluster is nil unless folds can be sent to other nodes.
	cluster scan.Cluster
	// explanation is nil unless one was asked for.
	explanation *promql.Explanation
	// resolution is that of the coarsest rollups that stood in for expired samples.
	resolution time.Duration
	messages
}

// messages tell the user about the answer, each once.
type messages []string

func (m *messages) note(message string) {
	const maxMessages = 20
	if len(*m) < maxMessages && !slices.Contains(*m, message) {
		*m = append(*m, message)
	}
}

// pass is one scan over the series of a reading.
type pass struct {
	*evaluation
	reading  *reading
	where    *condition
	timeline timeline

	query     series.Query
	selection scan.Selection
	history   scan.History
	natives   map[twinKey]interval
	// account, if set, receives the explanation of the selection in place of the evaluation.
	account *series.Explanation
}

// runPass feeds the points of the first reading that finds any series to a sink for each worker.
// It returns no sinks if none does.
func runPass[S sink](ctx context.Context, e *evaluation, readings []*reading, where *condition, t timeline, newSink func(*reading) S) ([]S, error) {
	for i, r := range readings {
		p := &pass{evaluation: e, reading: r, where: where, timeline: t}
		sinks, err := runReading(ctx, p, i == len(readings)-1, newSink)
		if sinks != nil || err != nil {
			return sinks, err
		}
	}
	return nil, nil
}

func runReading[S sink](ctx context.Context, p *pass, isLast bool, newSink func(*reading) S) ([]S, error) {
	if err := p.open(ctx); err != nil || p.selection == nil {
		return nil, err
	}
	defer p.selection.Close()
	if p.selection.Len() == 0 || !isLast && !p.anySeries(func(s *subject) bool { return s.named }) {
		return nil, p.explain(ctx)
	}
	p.history = p.selection.History()
	defer func() { p.noteResolution(p.history.Resolution()) }()
	if err := p.findNatives(ctx); err != nil {
		return nil, err
	}
	var sinks []S
	newReader := func() *reader {
		sinks = append(sinks, newSink(p.reading))
		return &reader{pass: p, sink: sinks[len(sinks)-1]}
	}
	order := p.job.Balance(p.selection)
	_, err := scan.Run(ctx, p.job, len(order), newReader, func(ctx context.Context, r *reader, part int) error {
		return r.read(ctx, order[part])
	})
	if err != nil {
		return nil, err
	}
	return sinks, p.explain(ctx)
}

// plan makes the query, and reports whether it can find any series.
func (p *pass) plan() bool {
	hidden := !p.reading.presence && p.reading.roles&rolesOf(series.Min, series.Max) != 0
	selectors := p.reading.selector(p.directory).and(p.where.holds).alternatives(hidden)
	p.query = series.Query{
		Tenant: p.directory.tenant, Min: p.timeline.begin, Max: p.timeline.end() + counterReach, Selectors: selectors, Hidden: hidden, RawDeltas: true,
	}
	return len(selectors) > 0
}

// open selects the series, unless there can be none. It reads far past the range only for deltas.
func (p *pass) open(ctx context.Context) (err error) {
	if !p.plan() {
		return nil
	}
	near, far := p.query.Max, p.timeline.end()+deltaReach
	// A selection is exact to the day, so the near one shows whether the far one would hold deltas.
	if near/day == far/day {
		if p.selection, err = p.job.Select(ctx, p.directory.store, p.query); err != nil || !p.hasDeltas() {
			return err
		}
		p.selection.Close()
	}
	p.query.Max = far
	p.selection, err = p.job.Select(ctx, p.directory.store, p.query)
	return err
}

func (p *pass) hasDeltas() bool {
	for i := range p.selection.Len() {
		if p.selection.Traits(i).Delta {
			return true
		}
	}
	return false
}

// anySeries reports whether some series passes a test, or has a fault that reading will report.
func (p *pass) anySeries(test func(*subject) bool) bool {
	r := reader{pass: p}
	for i := range p.selection.Len() {
		if r.lookAt(i) != nil || test(&r.subject) {
			return true
		}
	}
	return false
}

// mayHaveTwins reports whether some histogram may have been sent in both forms, as during a migration.
func (p *pass) mayHaveTwins() bool {
	inBothForms := func(stored string) bool { return p.directory.has(stored + suffixOf(series.Bucket)) }
	return !p.reading.presence && slices.ContainsFunc(p.reading.metrics, func(m *metric) bool { return slices.ContainsFunc(m.candidates, inBothForms) })
}

// findNatives looks for the native form of such histograms.
func (p *pass) findNatives(ctx context.Context) error {
	if !p.mayHaveTwins() {
		return nil
	}
	newState := func() map[twinKey]interval { return map[twinKey]interval{} }
	found, err := scan.Run(ctx, p.job, p.selection.Parts(), newState, func(ctx context.Context, natives map[twinKey]interval, part int) error {
		return (&reader{pass: p}).findNatives(ctx, part, natives)
	})
	p.natives = found[0]
	for _, natives := range found[1:] {
		maps.Copy(p.natives, natives)
	}
	return err
}

func (p *pass) explain(ctx context.Context) error {
	if p.explanation == nil && p.account == nil {
		return nil
	}
	read, err := p.selection.Explain(ctx)
	if p.account != nil {
		*p.account = read
	} else {
		p.explanation.AddScan(p.selectorText(), p.query, read)
	}
	return err
}

func (p *pass) selectorText() string {
	selectors := make([]string, len(p.query.Selectors))
	for i, matchers := range p.query.Selectors {
		selectors[i] = (&promparser.VectorSelector{LabelMatchers: matchers}).String()
	}
	return strings.Join(selectors, " or ")
}
