package series

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/table"
)

// Selection is the series that a query matched, numbered from zero in no promised order. They
// are exact to the day, so one may have no sample in the range. It pins the head until closed,
// and is safe for concurrent use.
type Selection struct {
	store  *Store
	query  Query
	tenure *tenure // nil unless buckets can leave while it is read
	series []selected
	parts  []part
	heads  []headLane
	views  []*headView
	closed sync.Once

	rowsRead, bytesRead, samplesRead atomic.Int64
}

// selected is one series. Within a metric and a bucket, those that have rows come first.
type selected struct {
	row labelRow
	// key is the end of its row keys. It is empty if the series is only in the head.
	key               string
	firstDay, lastDay rowkey.Day
	lanes             laneFlags
	// afterGap says that rows which were not selected come just before its own.
	afterGap bool
	head     int32 // its first headLane, counting from one
}

type headLane struct {
	view   *headView
	lane   lane
	series uint32
	next   int32
}

// part is a run of series in one bucket. Those of one metric are together, in the order of keys.
type part struct {
	bucket     int
	first, end int
}

// Len returns the number of series.
func (s *Selection) Len() int { return len(s.series) }

// Labels builds the labels of series i; they outlive the selection.
func (s *Selection) Labels(i int) labels.Labels {
	r := s.store.newReader()
	defer s.store.readers.Put(r)
	r.labels = s.series[i].row.appendLabels(r.labels[:0])
	r.builder.Reset()
	for _, l := range r.labels {
		r.builder.Add(l.Name, l.Value)
	}
	return r.builder.Labels()
}

// Label returns one label's value, or "", without building the rest.
func (s *Selection) Label(i int, name string) string { return s.series[i].row.get(name) }

// Compare orders two series as labels.Compare does, if it can tell that more quickly.
func (s *Selection) Compare(i, j int) (order int, known bool) {
	return s.series[i].row.compare(s.series[j].row)
}

// Traits returns the traits of series i, which are shared and must not be changed.
func (s *Selection) Traits(i int) *Traits { return s.series[i].row.shape.traits }

// Parts returns the number of parts. Each is a bounded run of consecutive series.
func (s *Selection) Parts() int { return len(s.parts) }

// Part returns the series of a part: from first up to, not including, end.
func (s *Selection) Part(part int) (first, end int) { return s.parts[part].first, s.parts[part].end }

// Close releases the head.
func (s *Selection) Close() {
	s.closed.Do(func() {
		for _, v := range s.views {
			v.unpin()
		}
		if s.tenure != nil {
			s.tenure.selections.Add(-1)
		}
	})
}

// Explanation says where a selection's samples are and what reading them has cost so far.
type Explanation struct {
	Series, HeadSeries int
	Buckets            []int
	// Ranges holds the first row ranges of RangeCount.
	Ranges     []table.Range
	RangeCount int
	Tablets    int

	RowsRead, BytesRead, SamplesRead int64
}

const maxExplainedRanges = 64

// Explain describes the selection.
func (s *Selection) Explain(ctx context.Context) (Explanation, error) {
	e := Explanation{Series: len(s.series), RowsRead: s.rowsRead.Load(), BytesRead: s.bytesRead.Load(), SamplesRead: s.samplesRead.Load()}
	tablets, err := s.store.tables.samples.Tablets(ctx)
	if err != nil {
		return e, err
	}
	touched := map[int]bool{}
	r := &reader{}
	for _, p := range s.parts {
		e.Buckets = append(e.Buckets, p.bucket)
		r.plan(s, p, nil)
		for _, rows := range slices.Concat(r.packRanges, r.ranges) {
			if e.RangeCount++; len(e.Ranges) < maxExplainedRanges {
				e.Ranges = append(e.Ranges, table.Range{Start: bytes.Clone(rows.Start), End: bytes.Clone(rows.End)})
			}
			at, exact := slices.BinarySearchFunc(tablets, rows.Start, func(t table.Tablet, key []byte) int { return bytes.Compare(t.Range.Start, key) })
			if !exact {
				at--
			}
			for at = max(at, 0); at < len(tablets) && bytes.Compare(tablets[at].Range.Start, rows.End) < 0; at++ {
				touched[at] = true
			}
		}
	}
	for i := range s.series {
		if s.series[i].head != 0 {
			e.HeadSeries++
		}
	}
	slices.Sort(e.Buckets)
	e.Buckets, e.Tablets = slices.Compact(e.Buckets), len(touched)
	return e, nil
}
