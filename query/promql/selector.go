package promql

import (
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	prom "github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// sampleStage turns a series' samples, which it may change, into a column.
type sampleStage func(i int, samples *codec.Samples) column

// isPlainSelector reports whether a selector's windows are just the steps, moved by an offset.
func isPlainSelector(vs *parser.VectorSelector, g grid) bool {
	return !vs.Anchored && !vs.Smoothed && (vs.Timestamp == nil || g.Steps == 1)
}

// windowEnds returns the times at which the windows of a plain selector end.
func windowEnds(vs *parser.VectorSelector, g grid) scan.Grid {
	ends := g.Grid
	if vs.Timestamp != nil {
		ends.Start = *vs.Timestamp
	}
	ends.Start -= vs.OriginalOffset.Milliseconds()
	return ends
}

// scanSelector returns a stream over the stored samples in a selector's windows.
func (ev *evaluator) scanSelector(vs *parser.VectorSelector, ends scan.Grid, width int64, firstHint bool, newStage func(stream, *annotations.Annotations) (sampleStage, rollupUse)) (stream, error) {
	query := ev.query(vs.LabelMatchers, ends.Start-width+1, ends.End())
	selection, closeSelection, err := ev.selectSeries(query)
	if err != nil {
		return stream{}, err
	}
	var before forerunners
	if firstHint {
		before = ev.forerunners(query)
	}
	s := stream{origin: selection, steps: ends.Steps, scratch: ends.Steps, parts: selection.Parts(), close: closeSelection}
	order, history := ev.job.Balance(selection), selection.History()
	s.open = func(notes *annotations.Annotations, visit visitor) partReader {
		apply, use := newStage(s, notes)
		return func(ctx context.Context, part int) error {
			defer noteResolution(notes, history)
			return ev.readPart(ctx, history, order[part], use, func(i int, samples *codec.Samples) error {
				if len(samples.H) > 0 {
					if firstHint || vs.SkipHistogramBuckets {
						ev.rangeDependent.Store(true) // The forerunner may be too far back.
					}
					if err := before.prepare(selection, i, samples.H, vs.SkipHistogramBuckets); err != nil {
						return err
					}
				}
				return visit(i, apply(i, samples))
			})
		}
	}
	return s, nil
}

// readPart tells the store's errors from the visitor's.
func (ev *evaluator) readPart(ctx context.Context, history scan.History, part int, use rollupUse, visit func(int, *codec.Samples) error) error {
	var (
		err, visitErr error
		count         int
	)
	counted := func(i int, samples *codec.Samples) error {
		count += samples.Len()
		visitErr = visit(i, samples)
		return visitErr
	}
	if use.stage == nil {
		err = history.Read(ctx, part, nil, counted)
	} else {
		err = history.ReadRollups(ctx, part, nil, use.slot, func(i int, r scan.Rollup) (bool, error) {
			samples := use.stage(r)
			if samples == nil || samples.Len() == 0 {
				return samples != nil, nil
			}
			return true, counted(i, samples)
		}, counted)
	}
	ev.samplesRead.Add(int64(count))
	if visitErr != nil {
		return visitErr
	}
	return storageError(err)
}

func (ev *evaluator) query(matchers []*labels.Matcher, mint, maxt int64) series.Query {
	return series.Query{Tenant: tenant.FromContext(ev.ctx), Min: mint, Max: maxt, Selectors: [][]*labels.Matcher{matchers}}
}

func (ev *evaluator) forerunners(query series.Query) forerunners {
	return newForerunners(ev.ctx, ev.job, ev.source, query)
}

func (ev *evaluator) selectSeries(query series.Query) (_ scan.Selection, closeSelection func(), _ error) {
	selection, err := ev.job.Select(ev.ctx, ev.source, query)
	if err != nil {
		return nil, nil, storageError(err)
	}
	closeSelection = sync.OnceFunc(func() {
		ev.explainScan(query, selection)
		ev.job.Unselect(selection)
	})
	ev.cleanups = append(ev.cleanups, closeSelection)
	return selection, closeSelection, nil
}

// selector evaluates an instant selector.
func (ev *evaluator) selector(vs *parser.VectorSelector, g grid) (stream, error) {
	return ev.latest(vs, g, func(in *scan.Input, samples *codec.Samples, c *column) {
		scan.Last(in, c.values)
		if len(samples.H) == 0 {
			return
		}
		for k, span := range in.Spans {
			if last := int(span.Hi) - 1; span.Len() > 0 && isValue(in.V[last]) {
				c.set(k, in.V[last], samples.H[last].Float)
			}
		}
	})
}

// sampleTimes evaluates timestamp over an instant selector.
func (ev *evaluator) sampleTimes(vs *parser.VectorSelector, g grid) (stream, error) {
	s, err := ev.latest(vs, g, func(in *scan.Input, _ *codec.Samples, c *column) { scan.LastTime(in, c.values) })
	if err != nil {
		return s, err
	}
	return ev.dropName(s)
}

// latest scans the lookback window before each step. In.V has a gap for every stale marker.
func (ev *evaluator) latest(vs *parser.VectorSelector, g grid, fill func(*scan.Input, *codec.Samples, *column)) (stream, error) {
	ends := windowEnds(vs, g)
	return ev.scanSelector(vs, ends, ev.lookback, true, func(stream, *annotations.Annotations) (sampleStage, rollupUse) {
		windows := scan.Windows{Grid: ends, Width: ev.lookback}
		values := make([]float64, g.Steps)
		var (
			in scan.Input
			c  column
		)
		return func(_ int, samples *codec.Samples) column {
			for i := range samples.H {
				if samples.IsStale(i) {
					samples.V[i] = scan.Gap()
				}
			}
			in.T, in.V, c = samples.T, samples.V, column{values: values}
			in.Spans, _ = windows.Locate(samples.T)
			fill(&in, samples, &c)
			return c
		}, rollupUse{slotOf(ends, 0), outlineOf} // An outline has the last sample of every slot.
	})
}

// rawSamples evaluates a query that is just a range selector.
func (ev *evaluator) rawSamples(ms *parser.MatrixSelector, g grid) (parser.Value, error) {
	vs := ms.VectorSelector.(*parser.VectorSelector)
	if !isPlainSelector(vs, g) {
		ev.noteDelegated(ms, true)
		return ev.runPlain(ms, g)
	}
	end := windowEnds(vs, g).Start
	query := ev.query(vs.LabelMatchers, end-ms.Range.Milliseconds()+1, end)
	selection, _, err := ev.selectSeries(query)
	if err != nil {
		return nil, err
	}
	matrix, before := make(prom.Matrix, selection.Len()), ev.forerunners(query)
	keep := func(i int, samples *codec.Samples) error {
		if err := before.prepare(selection, i, samples.H, false); err != nil {
			return err
		}
		scan.DropStale(samples)
		matrix[i].Metric = selection.Labels(i)
		matrix[i].Floats, matrix[i].Histograms = appendPoints(nil, nil, samples)
		return ev.job.Reserve(seriesBytes + sampleBytes(samples))
	}
	history := selection.History()
	defer noteResolution(&ev.notes, history)
	_, err = scan.Run(ev.ctx, ev.job, selection.Parts(), func() any { return nil },
		func(ctx context.Context, _ any, part int) error {
			return ev.readPart(ctx, history, part, rollupUse{stage: outlineOf}, keep)
		})
	if err != nil {
		return nil, err
	}
	matrix = slices.DeleteFunc(matrix, func(s prom.Series) bool { return len(s.Floats)+len(s.Histograms) == 0 })
	sort.Sort(matrix)
	return matrix, nil
}

// appendPoints splits prepared samples by type.
func appendPoints(floats []prom.FPoint, histograms []prom.HPoint, samples *codec.Samples) ([]prom.FPoint, []prom.HPoint) {
	if len(samples.H) == 0 {
		floats = slices.Grow(floats, samples.Len())
	}
	for i, t := range samples.T {
		var h *histogram.FloatHistogram
		if len(samples.H) > 0 {
			h = samples.H[i].Float
		}
		if h != nil {
			histograms = append(histograms, prom.HPoint{T: t, H: h})
		} else {
			floats = append(floats, prom.FPoint{T: t, F: samples.V[i]})
		}
	}
	return floats, histograms
}
