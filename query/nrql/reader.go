package nrql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// sink is what a worker does with the series that it reads.
type sink interface {
	// needs reports, before its samples are read, whether a series could change the answer.
	needs(s *subject) bool
	// add takes points that meet WHERE, and may change them. Some may lie outside the range.
	add(p *points) error
}

// reader is one worker's means of turning the samples of a pass into points.
type reader struct {
	*pass
	sink    sink
	subject subject
	views   map[viewKey]*view
	viewKey viewKey

	// out borrows its columns from the samples, from own or from kept.
	out, own, kept points
	values         []float64
	histograms     codec.Samples
	buffers        [2]histogram.FloatHistogram
}

// viewKey is all that decides a view.
type viewKey struct {
	stored      string
	traits      *series.Traits
	hasQuantile bool
}

// lookAt makes series i the subject. Neighbours nearly always share a view.
func (r *reader) lookAt(i int) (err error) {
	s := &r.subject
	s.selection, s.index, s.traits, s.native = r.selection, i, r.selection.Traits(i), false
	key := viewKey{s.label(model.MetricNameLabel), s.traits, s.label(model.QuantileLabel) != ""}
	if s.view != nil && key == r.viewKey {
		return nil
	}
	if r.viewKey, s.view = key, r.views[key]; s.view != nil {
		return nil
	}
	const maxViews = 256
	if r.views == nil || len(r.views) == maxViews {
		r.views = map[viewKey]*view{}
	}
	s.view, err = r.reading.view(r.directory.formOf(strings.Clone(key.stored), key.traits, key.hasQuantile))
	r.views[key] = s.view
	return err
}

// read sends the sink what a part of the selection holds for it.
func (r *reader) read(ctx context.Context, part int) error {
	var failure error
	keep := func(i int) bool {
		if failure == nil {
			failure = cmp.Or(r.lookAt(i), ctx.Err())
		}
		s := &r.subject
		return failure == nil && s.wanted && !r.where.test(s).never() && r.sink.needs(s)
	}
	visit := func(i int, samples *codec.Samples) error {
		if err := cmp.Or(r.lookAt(i), ctx.Err()); err != nil {
			return err
		}
		return r.visit(samples)
	}
	take := func(i int, rollup scan.Rollup) (bool, error) {
		if err := cmp.Or(r.lookAt(i), ctx.Err()); err != nil {
			return false, err
		}
		return r.take(rollup)
	}
	var err error
	if _, aggregates := r.sink.(*grouper); aggregates && r.slot() == 0 {
		err = r.history.Read(ctx, part, keep, visit)
	} else {
		err = r.history.ReadRollups(ctx, part, keep, r.slot(), take, visit)
	}
	return cmp.Or(failure, err)
}

func (r *reader) visit(samples *codec.Samples) error {
	if !r.subject.delta {
		reach, _ := slices.BinarySearch(samples.T, r.timeline.end()+counterReach+1)
		*samples = samples.Slice(0, reach)
	}
	if r.reading.presence {
		return r.visitPresence(samples)
	}
	if len(samples.H) > 0 {
		scan.DropStale(samples)
		r.histograms = splitHistograms(samples)
		if err := r.visitHistograms(&r.histograms); err != nil {
			return err
		}
	}
	if samples.Len() == 0 {
		return nil
	}
	return r.visitFloats(samples)
}

func (r *reader) visitPresence(samples *codec.Samples) error {
	s := &r.subject
	if scan.DropStale(samples); s.delta {
		placeDeltas(samples)
	}
	s.native = len(samples.H) > 0
	r.out = points{T: samples.T, V: samples.V, kind: s.readKind(), subject: s}
	if s.native {
		r.out.kind = distribution
	}
	if r.reading.attribute != nil {
		if r.out.shared = r.reading.attribute.of(s); r.out.shared.kind == nullValue {
			return nil
		}
	}
	return r.emit()
}

func (r *reader) visitFloats(samples *codec.Samples) error {
	s := &r.subject
	s.native = false
	p := &r.out
	*p = points{kind: s.readKind(), subject: s}
	if !s.alone {
		p.role = s.role
	}
	switch cumulative := s.cumulative && r.reading.field != fieldCumulative; {
	case cumulative && runningTotals(samples):
		times, totals := samples.T, samples.V
		if restarted(samples, 0) && samples.ST[0] >= r.timeline.begin {
			times, totals = append(append(r.own.T[:0], samples.ST[0]), times...), append(append(r.own.V[:0], 0), totals...)
			r.own.T, r.own.V = times, totals
		}
		p.T, p.End, p.V, p.running = times[:len(times)-1], times[1:], totals, true
	case cumulative:
		dropNaN(samples)
		r.own.like(p)
		r.own.readIncreases(samples, r.timeline.begin, s.role == series.Sum)
		*p = r.own
	default:
		if dropNaN(samples); s.delta {
			placeDeltas(samples)
			p.End = samples.ST
		}
		p.T, p.V = samples.T, samples.V
	}
	if natives, found := r.nativeTwin(s); found {
		r.kept.filter(p, func(i int) bool { return p.T[i] < natives.first || p.T[i] >= natives.last })
		*p = r.kept
	}
	return r.emit()
}

// visitHistograms presents a native histogram as the parts that a classic one has.
func (r *reader) visitHistograms(samples *codec.Samples) error {
	s := &r.subject
	if s.native = true; s.delta {
		placeDeltas(samples)
	}
	rises := r.own.rises[:0]
	r.own.like(&points{kind: distribution, subject: s})
	r.own.rises = rises
	r.own.readRises(samples, r.timeline.begin, s.cumulative || s.kind != distribution && !s.delta, &r.buffers)
	for _, role := range []series.Role{series.Sum, series.Count, series.Bucket} {
		if !r.reading.roles.has(role) && (role != series.Count || r.reading.kinds&distribution != 0) {
			continue
		}
		r.out = points{T: r.own.T, kind: distribution, role: role, subject: s}
		r.values = r.values[:0]
		for _, gained := range r.own.rises {
			if role == series.Sum {
				r.values = append(r.values, gained.total())
			} else {
				r.values = append(r.values, gained.count())
			}
		}
		if r.out.V = r.values; role == series.Bucket {
			r.out.rises = r.own.rises
		}
		if err := r.emit(); err != nil {
			return err
		}
	}
	return nil
}

// emit applies the reading's field and what WHERE says of values, and passes the points on.
func (r *reader) emit() error {
	p := &r.out
	if len(p.T) == 0 {
		return nil
	}
	if r.where.onPoints {
		if point := r.where.test(p.subject).point; point != nil {
			if err := r.reading.checkValues(p); err != nil {
				return err
			}
			r.kept.filter(p, func(i int) bool { return point(p.V[i]) })
			*p = r.kept
		}
	}
	if r.reading.field != "" {
		if err := r.selectField(p); err != nil {
			return err
		}
	}
	return r.sink.add(p)
}

// selectField makes the points those of a gauge that holds the reading's field.
func (r *reader) selectField(p *points) error {
	field := r.reading.field
	if fieldKinds(field)&p.kind == 0 || field == fieldCumulative && p.subject.delta {
		return r.reading.at.errorf("%s is a %s, which has no field %s", quote(p.subject.metricName), p.subject.typeName(), field)
	}
	if p.settle(); field == fieldCount && p.kind == gauge {
		for i := range p.V {
			p.V[i] = 1
		}
	}
	p.kind, p.role, p.End = gauge, series.Whole, nil
	return nil
}

// checkValues refuses a condition on the values of points that have no plain value of their own.
func (r *reading) checkValues(p *points) error {
	if p.role != series.Whole || p.kind&(gauge|counter) == 0 || r.field != "" || r.presence && p.subject.cumulative {
		return r.at.errorf("a condition on the value of %s needs a gauge, or a count that is selected by name, with no field", quote(p.subject.metricName))
	}
	return nil
}

// interval runs from the first sample of a series to its last.
type interval struct{ first, last int64 }

// twinKey is equal for a native histogram and the series of a classic one with the same labels.
type twinKey struct {
	family string
	labels uint64
}

func twinKeyOf(s *subject) twinKey {
	hash, _ := s.selection.Labels(s.index).HashWithoutLabels(nil, model.BucketLabel)
	return twinKey{s.family, hash}
}

// nativeTwin returns when the subject, a part of a classic histogram, was also sent as a native one.
func (r *reader) nativeTwin(s *subject) (interval, bool) {
	if len(r.natives) == 0 || s.alone || suffixOf(s.role) == "" {
		return interval{}, false
	}
	natives, found := r.natives[twinKeyOf(s)]
	return natives, found
}

// findNatives notes the native histograms of a part, whose observations must not count twice.
func (r *reader) findNatives(ctx context.Context, part int, natives map[twinKey]interval) error {
	isWhole := func(i int) bool { return r.lookAt(i) == nil && r.subject.wanted && r.subject.role == series.Whole }
	return r.history.Read(ctx, part, isWhole, func(i int, samples *codec.Samples) error {
		scan.DropStale(samples)
		if histograms := splitHistograms(samples); len(histograms.H) > 0 && r.lookAt(i) == nil {
			natives[twinKeyOf(&r.subject)] = interval{histograms.T[0], histograms.T[histograms.Len()-1]}
		}
		return r.job.Reserve(twinBytes)
	})
}

const twinBytes = 64
