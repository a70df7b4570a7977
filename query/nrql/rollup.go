package nrql

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// noteResolution says so if rollups have stood in for expired samples.
func (p *pass) noteResolution(resolution time.Duration) {
	if resolution > 0 {
		p.resolution = max(p.resolution, resolution)
		p.note(fmt.Sprintf("raw points have expired in part of the range, which is answered from rollups at a resolution of %s", model.Duration(resolution)))
	}
}

// slot returns the resolution at which rollups can give the sink the same answer as samples, if any.
func (r *reader) slot() int64 {
	w, aggregates := r.sink.(*grouper)
	if !aggregates || r.where.onPoints || r.reading.field != "" || r.reading.timestamp || len(r.natives) > 0 ||
		slices.ContainsFunc(w.source.aggregates, func(agg *aggregate) bool { return agg.steps != nil || agg.filter != nil && agg.filter.onPoints }) {
		return 0
	}
	return series.Slot(r.timeline.begin, r.timeline.pane)
}

// only reports whether the source's aggregates are all among the named functions.
func (s *source) only(functions ...string) bool {
	return !slices.ContainsFunc(s.aggregates, func(agg *aggregate) bool { return !slices.Contains(functions, agg.function.name) })
}

// take reads the subject from its rollup, and reports false if the answer would then differ.
func (r *reader) take(rollup scan.Rollup) (bool, error) {
	w, aggregates := r.sink.(*grouper)
	s := &r.subject
	switch {
	case !aggregates: // Rows show only points that were really sent, or their sums.
		return r.takeColumn(rollup.Column(series.Outline))
	case w.place(s) || s.delta != rollup.Deltas():
		return false, nil
	case r.reading.presence:
		return r.takePresence(w.source, rollup)
	case s.cumulative || s.delta:
		return r.takeIncreases(w.source, rollup)
	case s.alone && w.source.only("latest", "earliest"):
		outline := rollup.Column(series.Outline)
		if len(outline.H) > 0 {
			return false, nil
		}
		return r.takeColumn(outline)
	}
	sums := rollup.Column(series.Sums)
	switch {
	case len(sums.H) > 0: // Native histograms count as cumulative unless they are known not to.
		if scan.DropStale(sums); s.kind == distribution || slices.ContainsFunc(sums.H, codec.Histogram.IsZero) {
			return false, nil
		}
		return r.takeIncreases(w.source, rollup)
	case s.alone && w.source.only("sum", "count", "average", "min", "max"):
		return true, r.takeGauge(rollup, sums)
	case s.alone || s.role == series.Quantile:
		return false, nil
	case s.role == series.Min:
		return r.takeColumn(rollup.Column(series.Minima))
	case s.role == series.Max:
		return r.takeColumn(rollup.Column(series.Maxima))
	}
	return r.takeColumn(sums)
}

func (r *reader) takeColumn(column *codec.Samples) (bool, error) {
	if column.Len() == 0 {
		return true, nil
	}
	return true, r.visit(column)
}

// takeIncreases serves what only adds a series' increases up. The outline has the same in each pane.
func (r *reader) takeIncreases(src *source, rollup scan.Rollup) (bool, error) {
	if !src.only("sum", "count", "average", "min", "max", "percentile", "median", "bucketPercentile", "histogram") ||
		r.subject.delta && r.subject.readKind() == gauge || rollup.HidesFalls() {
		return false, nil
	}
	return r.takeColumn(rollup.Column(series.Outline))
}

func (r *reader) takePresence(src *source, rollup scan.Rollup) (bool, error) {
	switch {
	case r.subject.delta:
		return false, nil
	case src.only("uniques", "uniqueCount", "keyset", "cardinality", "latest", "earliest"):
		return r.takeColumn(rollup.Column(series.Outline))
	case !src.only("count") || r.reading.attribute != nil:
		return false, nil
	}
	sizes := rollup.Column(series.Sizes)
	dropNaN(sizes)
	r.out = points{T: sizes.T, V: sizes.V, kind: gauge, role: series.Count, subject: &r.subject}
	return true, r.emit()
}

// takeGauge presents a gauge's runs as the parts that a summary has.
func (r *reader) takeGauge(rollup scan.Rollup, sums *codec.Samples) error {
	sequel := false
	for _, role := range [...]series.Role{series.Count, series.Sum, series.Min, series.Max} {
		if !r.reading.roles.has(role) {
			continue
		}
		column := sums
		switch role {
		case series.Count:
			column = rollup.Column(series.Sizes)
			for i, sum := range sums.V[:min(sums.Len(), column.Len())] {
				if math.IsNaN(sum) {
					column.V[i] = sum
				}
			}
		case series.Min:
			column = rollup.Column(series.Minima)
		case series.Max:
			column = rollup.Column(series.Maxima)
		}
		dropNaN(column)
		r.out = points{T: column.T, V: column.V, kind: gauge, role: role, subject: &r.subject, sequel: sequel}
		if err := r.emit(); err != nil {
			return err
		}
		sequel = true
	}
	return nil
}
