package promql

import (
	"context"
	"slices"
	"sort"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/storage/codec"
)

// What a query is charged, in bytes.
const (
	seriesBytes    = 256 // labels and slice headers
	pointBytes     = 16
	histogramBytes = 192 // without its buckets
)

func sampleBytes(samples *codec.Samples) int64 {
	bytes := len(samples.T)*pointBytes + len(samples.ST)*8
	for _, h := range samples.H {
		if h.Int != nil {
			bytes += histogramBytes + 8*(len(h.Int.PositiveBuckets)+len(h.Int.NegativeBuckets))
		} else if h.Float != nil {
			bytes += h.Float.Size()
		}
	}
	return int64(bytes)
}

const (
	firstBatchSeries = 16
	batchBytes       = 4 << 20
)

// seriesSet yields a selection in label order, which a flush does not change. It holds the samples
// of one batch of series at a time.
type seriesSet struct {
	ctx       context.Context
	job       *scan.Job
	selection scan.Selection
	// history, if set, is read in place of the selection.
	history     scan.History
	forerunners forerunners
	// lazy reads a series only when it is iterated, for a caller that lists all series first.
	// Otherwise Next reads it, and skips it if it has no samples.
	lazy       bool
	dropStarts bool
	// onRead, if set, is told how many samples each series had.
	onRead func(samples int)

	sorted []storedSeries
	rank   []int32 // from a series' number in the selection to its place in sorted
	next   int
	err    error

	batch      []*codec.Samples
	batchFirst int
	batchBytes int64
}

type storedSeries struct {
	set     *seriesSet
	labels  labels.Labels
	number  int
	samples *codec.Samples // nil in a lazy set
}

func newSeriesSet(ctx context.Context, job *scan.Job, selection scan.Selection, before forerunners) (*seriesSet, error) {
	count := selection.Len()
	if err := job.Reserve(int64(count) * seriesBytes); err != nil {
		return nil, err
	}
	set := &seriesSet{ctx: ctx, job: job, selection: selection, forerunners: before, sorted: make([]storedSeries, count), rank: make([]int32, count)}
	for i := range set.sorted {
		set.sorted[i] = storedSeries{set: set, labels: selection.Labels(i), number: i}
	}
	slices.SortFunc(set.sorted, func(a, b storedSeries) int { return labels.Compare(a.labels, b.labels) })
	for rank, s := range set.sorted {
		set.rank[s.number] = int32(rank)
	}
	return set, nil
}

func (s *seriesSet) Next() bool {
	for s.err == nil && s.next < len(s.sorted) {
		s.next++
		if s.lazy || s.samples(s.next-1).Len() > 0 {
			return true
		}
	}
	return false
}

func (s *seriesSet) At() storage.Series {
	if s.lazy {
		return &s.sorted[s.next-1]
	}
	loaded := s.sorted[s.next-1]
	loaded.samples = s.samples(s.next - 1)
	return &loaded
}

func (s *seriesSet) Err() error                        { return s.err }
func (s *seriesSet) Warnings() annotations.Annotations { return nil }

// samples returns those of the series at a place in sorted, or none after an error.
func (s *seriesSet) samples(rank int) *codec.Samples {
	if s.err == nil && (rank < s.batchFirst || rank >= s.batchFirst+len(s.batch)) {
		s.err = storageError(s.load(rank))
	}
	if s.err != nil || s.batch[rank-s.batchFirst] == nil {
		return &codec.Samples{}
	}
	return s.batch[rank-s.batchFirst]
}

// load reads a batch, sized by what the last one weighed.
func (s *seriesSet) load(first int) error {
	count := firstBatchSeries
	if last := int64(len(s.batch)); last > 0 {
		count = int(max(1, min(4*last, last*batchBytes/(s.batchBytes+1))))
	}
	count = min(count, len(s.sorted)-first)
	s.job.Release(s.batchBytes)
	s.batch, s.batchFirst, s.batchBytes = make([]*codec.Samples, count), first, 0

	keep := func(i int) bool { return uint(int(s.rank[i])-first) < uint(count) }
	read := s.selection.Read
	if s.history != nil {
		read = s.history.Read
	}
	for _, part := range s.partsOf(s.sorted[first : first+count]) {
		if err := s.job.Work(s.ctx, func() error { return read(s.ctx, part, keep, s.hold) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *seriesSet) hold(i int, samples *codec.Samples) error {
	bytes := sampleBytes(samples)
	if err := s.job.Reserve(bytes); err != nil {
		return err
	}
	s.batchBytes += bytes
	if s.onRead != nil {
		s.onRead(samples.Len())
	}
	held := &codec.Samples{T: slices.Clone(samples.T), V: slices.Clone(samples.V), H: slices.Clone(samples.H)}
	if !s.dropStarts {
		held.ST = slices.Clone(samples.ST)
	}
	s.batch[int(s.rank[i])-s.batchFirst] = held
	return s.forerunners.derive(s.selection, i, held.H)
}

func (s *seriesSet) partsOf(batch []storedSeries) []int {
	parts := make([]int, len(batch))
	for i, stored := range batch {
		parts[i] = sort.Search(s.selection.Parts(), func(part int) bool {
			_, end := s.selection.Part(part)
			return stored.number < end
		})
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func (s *storedSeries) Labels() labels.Labels { return s.labels }

func (s *storedSeries) Iterator(reuse chunkenc.Iterator) chunkenc.Iterator {
	if s.samples != nil {
		return newIterator(reuse, s.samples, nil)
	}
	samples := s.set.samples(int(s.set.rank[s.number]))
	return newIterator(reuse, samples, s.set.err)
}
