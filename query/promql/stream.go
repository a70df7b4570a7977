package promql

import (
	"cmp"
	"context"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/schema"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
)

// origin names the series of a stream.
type origin interface {
	Len() int
	Labels(i int) labels.Labels
	Label(i int, name string) string
}

// labelList names the series of a stream whose labels have been replaced.
type labelList []labels.Labels

func (l labelList) Len() int                        { return len(l) }
func (l labelList) Labels(i int) labels.Labels      { return l[i] }
func (l labelList) Label(i int, name string) string { return l[i].Get(name) }

// visitor receives the column of series i, which it may change but not keep.
type visitor func(i int, c column) error

// stage turns a series' column into another, which may be the same one changed.
type stage func(i int, c column) column

type partReader func(ctx context.Context, part int) error

// stream is the value of a vector expression that is computed a series at a time and never held
// whole. It can be read more than once, until it is closed.
type stream struct {
	origin origin
	// nameless says that the series have lost their metric name, type and unit.
	nameless bool
	// ordered says that the order of the series may be that of a sort. The store has none to keep.
	ordered bool
	steps   int
	parts   int
	// open prepares one worker's buffers, which hold about scratch steps.
	open    func(notes *annotations.Annotations, visit visitor) partReader
	scratch int
	close   func()
}

func (s stream) labels(i int) labels.Labels {
	if s.nameless {
		return withoutName(s.origin.Labels(i))
	}
	return s.origin.Labels(i)
}

func (s stream) label(i int, name string) string {
	if s.nameless && schema.IsMetadataLabel(name) {
		return ""
	}
	return s.origin.Label(i, name)
}

func withoutName(ls labels.Labels) labels.Labels { return ls.DropReserved(schema.IsMetadataLabel) }

// then returns the stream with a further stage, of which each worker makes its own.
func (s stream) then(newStage func(notes *annotations.Annotations) stage) stream {
	open := s.open
	s.open = func(notes *annotations.Annotations, visit visitor) partReader {
		apply := newStage(notes)
		return open(notes, func(i int, c column) error { return visit(i, apply(i, c)) })
	}
	return s
}

// alsoClosing returns the stream with more to do when it is closed.
func (s stream) alsoClosing(f func()) stream {
	closeInput := s.close
	s.close = func() {
		closeInput()
		f()
	}
	return s
}

// streamOf returns a stream that takes over the table.
func (ev *evaluator) streamOf(t table, steps int) stream {
	partRows := itemsPerPart(steps)
	return stream{
		origin: t, ordered: true, steps: steps, scratch: steps, parts: (len(t) + partRows - 1) / partRows,
		close: func() { ev.free(t) },
		open: func(_ *annotations.Annotations, visit visitor) partReader {
			var values []float64
			return func(_ context.Context, part int) error {
				for i := part * partRows; i < min((part+1)*partRows, len(t)); i++ {
					values = append(values[:0], t[i].values...)
					if err := visit(i, column{values, slices.Clone(t[i].histograms)}); err != nil {
						return err
					}
				}
				return nil
			}
		},
	}
}

// drain reads a stream in parallel into a state for each worker.
func drain[S any](ev *evaluator, s stream, visit func(state *S, notes *annotations.Annotations, i int, c column) error) ([]*S, error) {
	type worker struct {
		state S
		notes annotations.Annotations
		read  partReader
	}
	const scratchBytes = 48 // a value, a span and a kernel's buffers
	var charged tab
	defer charged.settle(ev.job)
	workers, err := scan.Run(ev.ctx, ev.job, s.parts, func() *worker { return new(worker) },
		func(ctx context.Context, w *worker, part int) error {
			if w.read == nil {
				if err := charged.add(ev.job, scratchBytes*int64(s.scratch)); err != nil {
					return err
				}
				w.read = s.open(&w.notes, func(i int, c column) error { return visit(&w.state, &w.notes, i, c) })
			}
			return w.read(ctx, part)
		})
	if err = cmp.Or(err, ev.ctx.Err()); err != nil { // Kernels stop short when the context ends.
		return nil, err
	}
	states := make([]*S, len(workers))
	for i, w := range workers {
		states[i] = &w.state
		ev.notes.Merge(w.notes)
	}
	return states, nil
}

// collect turns a stream into a table, and closes it. Rows that have no order are put in that of
// their labels.
func (ev *evaluator) collect(s stream) (table, error) {
	defer s.close()
	rows := make([]*row, s.origin.Len())
	// Workers pay in lumps, as they would otherwise contend for the job's count.
	const lumpBytes = 16 << 10
	debts, err := drain(ev, s, func(debt *int64, _ *annotations.Annotations, i int, c column) error {
		if c.isEmpty() {
			return nil
		}
		r := &row{s.labels(i), c.clone()}
		if rows[i], *debt = r, *debt+r.bytes(); *debt < lumpBytes {
			return nil
		}
		lump := *debt
		*debt = 0
		return ev.job.Reserve(lump)
	})
	for _, debt := range debts {
		err = cmp.Or(err, ev.job.Reserve(*debt))
	}
	if err != nil {
		return nil, err
	}
	return s.arrange(rows), nil
}

// arrange makes a table of the rows, by series, that are not nil.
func (s stream) arrange(rows []*row) table {
	order := make([]int32, 0, len(rows))
	for i, r := range rows {
		if r != nil {
			order = append(order, int32(i))
		}
	}
	// A store's series often differ in a way that it can see at a glance.
	const fewRows = 2048 // so that looking there misses no caches
	quick, _ := s.origin.(interface{ Compare(i, j int) (int, bool) })
	if s.nameless || len(order) > fewRows {
		quick = nil
	}
	if !s.ordered {
		slices.SortFunc(order, func(a, b int32) int {
			if quick != nil {
				if order, known := quick.Compare(int(a), int(b)); known {
					return order
				}
			}
			return labels.Compare(rows[a].labels, rows[b].labels)
		})
	}
	t := make(table, len(order))
	for i, at := range order {
		t[i] = *rows[at]
	}
	return t
}

// dropName takes the metric name from a stream's series.
func (ev *evaluator) dropName(s stream) (stream, error) {
	if s.nameless {
		return s, nil
	}
	if s.nameless = true; ev.share != nil && ev.share.manyMetrics || !isOneMetric(s.origin) {
		return ev.joinEqual(s)
	}
	if ev.share != nil {
		ev.share.witnessMetric(s.origin)
	}
	return s, nil
}

// joinEqual follows a change of labels. In the rare case that two series have become equal, it has
// to collect the stream to join them.
func (ev *evaluator) joinEqual(s stream) (stream, error) {
	if ev.share != nil {
		return s, ev.share.witnessLabels(s)
	}
	if areDistinct(labelHashes(s)) {
		return s, nil
	}
	t, err := ev.collect(s)
	if err == nil {
		t, err = ev.merge(t)
	}
	return ev.streamOf(t, s.steps), err
}

// metricLabels are what a series loses with its name.
func metricLabels() [3]string {
	return [3]string{model.MetricNameLabel, model.MetricTypeLabel, model.MetricUnitLabel}
}

func isOneMetric(o origin) bool {
	if o.Len() < 2 {
		return true
	}
	for _, name := range metricLabels() {
		first := o.Label(0, name)
		for i := range o.Len() {
			if o.Label(i, name) != first {
				return false
			}
		}
	}
	return true
}

func labelHashes(s stream) []uint64 {
	hashes := make([]uint64, s.origin.Len())
	for i := range hashes {
		hashes[i] = s.labels(i).Hash()
	}
	return hashes
}

// areDistinct sorts the hashes, and spoils them if it says no.
func areDistinct(hashes []uint64) bool {
	slices.Sort(hashes)
	return len(slices.Compact(hashes)) == len(hashes)
}
