package nrql

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/storage/series"
)

const taskKind = "nrql"

// task asks a holder to fold one reading of one source. It plans the same text against the same
// names, and so comes to the same plan.
type task struct {
	text            string
	names           []string
	source, reading int
	gathering
	explain bool
}

// report starts a holder's reply. Its groups follow.
type report struct {
	// found says that the reading found series.
	found   bool
	tooMany bool
	invalid *InvalidError

	resolution time.Duration
	// scan is filled in if an explanation was asked for.
	scan series.Explanation
	maxt int64
}

// gatherSource returns the partial groups of the first of a source's readings that finds any series,
// from workers or from the nodes that hold the series. It returns none if no reading does.
func (a *aggregation) gatherSource(ctx context.Context, e *evaluation, g gathering, number int) (partials []*scan.Groups[group], err error) {
	for i := range a.sources[number].readings {
		t := task{text: e.text, source: number, reading: i, gathering: g, explain: e.explanation != nil}
		// The two forms of a histogram can lie on different nodes, and must not both count.
		if p := a.newPass(e, t); e.cluster != nil && !p.mayHaveTwins() {
			partials, err = a.push(ctx, p, t)
		} else {
			partials, err = a.foldHere(ctx, p, t)
		}
		if partials != nil || err != nil {
			break
		}
	}
	return partials, err
}

func (a *aggregation) newPass(e *evaluation, t task) *pass {
	src := a.sources[t.source]
	return &pass{evaluation: e, reading: src.readings[t.reading], where: a.whereFor(src), timeline: t.timeline}
}

func (a *aggregation) foldHere(ctx context.Context, p *pass, t task) (partials []*scan.Groups[group], _ error) {
	src := a.sources[t.source]
	workers, err := runReading(ctx, p, t.reading == len(src.readings)-1, func(r *reading) *grouper {
		return a.newGrouper(p.job, t.gathering, src, r)
	})
	for _, w := range workers {
		partials = append(partials, &w.groups)
	}
	return partials, err
}

func (a *aggregation) push(ctx context.Context, p *pass, t task) (partials []*scan.Groups[group], _ error) {
	if !p.plan() {
		return nil, nil
	}
	t.names = a.namesFor(p.reading)
	replies, err := p.cluster.Scatter(ctx, p.job, p.query, taskKind, wire.Encode(t.travel))
	if err != nil {
		return nil, err
	}
	var scans []series.Explanation
	for i, reply := range replies {
		var r report
		groups := new(scan.Groups[group])
		err := p.job.Work(ctx, func() error { return a.readReply(p.job, reply, &r, groups) })
		p.job.Release(int64(len(reply)))
		if replies[i] = nil; err != nil {
			return nil, err
		}
		if r.found {
			partials = append(partials, groups)
		}
		p.noteResolution(r.resolution)
		scans, p.query.Max = append(scans, r.scan), max(p.query.Max, r.maxt)
	}
	if p.explanation != nil {
		p.explanation.Distributed = []string{p.text}
		p.explanation.AddScan(p.selectorText(), p.query, scan.JoinExplanations(scans))
	}
	return partials, nil
}

func (a *aggregation) readReply(job *scan.Job, reply []byte, r *report, groups *scan.Groups[group]) error {
	c := wire.Reader(reply)
	switch r.travel(c); {
	case r.tooMany:
		return errTooManyGroups
	case r.invalid != nil:
		return r.invalid
	}
	for c.More() {
		var g group
		before := c.Allocated()
		a.travelGroup(c, &g)
		place, _ := groups.Find([]byte(g.key))
		*place = g
		if err := job.Reserve(g.bytes() + c.Allocated() - before); err != nil {
			return err
		}
	}
	return c.Err()
}

// namesFor returns those of the metrics' names that can bear on the plan, or on a reading's series.
func (d *directory) namesFor(r *reading) []string {
	if len(r.metrics) == 0 {
		return d.names
	}
	names := map[string]bool{}
	for _, m := range d.metrics {
		for _, stored := range m.candidates {
			family, _ := splitPart(stored)
			for _, name := range slices.Concat(d.withParts(stored), d.withParts(family)) {
				names[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// serve folds this node's series for a coordinator.
func (e *Engine) serve(ctx context.Context, job *scan.Job, share scan.Share, message []byte) ([]byte, error) {
	var t task
	if err := wire.Decode(message, t.travel); err != nil {
		return nil, err
	}
	s, err := parse(t.text, e.limits.Nesting)
	if err != nil {
		return nil, err
	}
	d := &directory{ctx: ctx, store: rememberingMetadata(share), tenant: tenant.FromContext(ctx), names: t.names, metrics: map[string]*metric{}}
	a, err := (&planner{ctx: ctx, directory: d, statement: s}).aggregation()
	if err != nil {
		return nil, err
	}
	var r report
	p := a.newPass(&evaluation{job: job, directory: d}, t)
	if t.explain {
		p.account = &r.scan
	}
	partials, err := a.foldHere(ctx, p, t)
	mixed := new(scan.Groups[group])
	if err == nil {
		mixed, err = a.sources[t.source].mix(mixed, partials)
	}
	err = d.failure(err)
	r.found, r.tooMany, r.resolution, r.maxt = partials != nil, errors.Is(err, errTooManyGroups), p.resolution, p.query.Max
	if r.invalid, _ = errors.AsType[*InvalidError](err); err != nil && !r.tooMany && r.invalid == nil {
		return nil, err
	}
	return wire.Encode(func(c *wire.Codec) {
		r.travel(c)
		for i := 0; err == nil && i < len(mixed.Values); i++ {
			a.travelGroup(c, &mixed.Values[i])
		}
	}), nil
}
