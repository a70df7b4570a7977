package series

import (
	"context"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
)

// Read visits, in order, the part's series that have samples in the range and that keep accepts
// (nil accepts all). Timestamps rise strictly, stale markers are included, and histograms carry
// only gauge and explicit reset hints. The columns are valid during the call and may be changed;
// the histograms are the visitor's to keep. Different parts can be read at once.
func (s *Selection) Read(ctx context.Context, part int, keep func(i int) bool, visit func(i int, samples *codec.Samples) error) error {
	r := s.store.newReader()
	defer s.store.releaseReader(r)
	if err := r.gather(ctx, s, s.parts[part], keep, chunkFamily); err != nil {
		return err
	}
	return r.visitAll(ctx, visit)
}

// visitAll decodes what the reader has gathered, series by series.
func (r *reader) visitAll(ctx context.Context, visit func(i int, samples *codec.Samples) error) error {
	read := 0
	defer func() { r.selection.samplesRead.Add(int64(read)) }()
	for i := range r.wanted {
		w := &r.wanted[i]
		samples, err := r.readSeries(ctx, w)
		if err != nil {
			return err
		}
		if read += samples.Len(); samples.Len() > 0 {
			// The visitor gets its own slice headers, so that it cannot shrink the buffers.
			r.visited = *samples
			if err := visit(w.number, &r.visited); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) readSeries(ctx context.Context, w *wantedSeries) (*codec.Samples, error) {
	q := &r.selection.query
	if w.lanes&hasDeltas != 0 && (q.RawDeltas || !keepsTotals(w.row)) {
		return &r.samples, r.readLane(&r.samples, w, deltaLane, q.Min, q.Max)
	}
	if w.lanes == 0 {
		return &r.samples, r.readLane(&r.samples, w, plainLane, q.Min, q.Max)
	}
	if err := r.readReplicas(w); err != nil {
		return nil, err
	}
	if w.lanes&hasDeltas != 0 {
		if err := r.appendTotals(ctx, w); err != nil {
			return nil, err
		}
		r.sorter.settle(&r.samples, plainLane)
	}
	return new(r.samples.Slice(between(r.samples.T, q.Min, q.Max))), nil
}

// readLane replaces dst with a lane's settled samples.
func (r *reader) readLane(dst *codec.Samples, w *wantedSeries, l lane, mint, maxt int64) error {
	dst.Reset()
	ordered := true
	for p := range r.eachPiece(w) {
		if p.lane != l {
			continue
		}
		before := dst.Len()
		if p.stream == 0 {
			from := mint
			if p.packed {
				from = max(mint, r.packsFrom)
			}
			if err := r.decoder.Decode(dst, p.cell.of(r.cells), from, maxt); err != nil {
				return corrupt("samples of "+displayName(w.row.appendLabels(nil)), err)
			}
		} else {
			s := r.streamOf(p)
			if err := r.head.Samples(dst, &s.Stream, s.Blocks, mint, maxt); err != nil {
				return err
			}
			ordered = ordered && s.Ordered()
		}
		ordered = ordered && (before == 0 || before == dst.Len() || dst.T[before-1] < dst.T[before])
	}
	if !ordered {
		r.sorter.settle(dst, l)
	}
	return nil
}

// readReplicas leaves in r.samples the plain lane, with its gaps filled from each replica in turn.
func (r *reader) readReplicas(w *wantedSeries) error {
	var lanes []lane
	for p := range r.eachPiece(w) {
		if p.lane != deltaLane && !slices.Contains(lanes, p.lane) {
			lanes = append(lanes, p.lane)
		}
	}
	slices.Sort(lanes)
	r.samples.Reset()
	for _, l := range lanes {
		if err := r.readLane(&r.lane, w, l, w.mint, w.maxt); err != nil {
			return err
		}
		if r.samples.Len() == 0 {
			r.samples, r.lane = r.lane, r.samples
			continue
		}
		r.joined.Reset()
		fillGaps(&r.joined, &r.samples, &r.lane)
		r.samples, r.joined = r.joined, r.samples
	}
	return nil
}

// appendTotals adds the running totals of the delta lane to r.samples.
func (r *reader) appendTotals(ctx context.Context, w *wantedSeries) error {
	q := &r.selection.query
	midnight := rowkey.DayOf(q.Min).Start()
	if err := r.readLane(&r.lane, w, deltaLane, midnight, w.maxt); err != nil || r.lane.Len() == 0 {
		return err
	}
	if err := r.readLane(&r.joined, w, deltaLane, math.MinInt64, midnight-1); err != nil {
		return err
	}
	series := deltaSeries{r.part.bucket, string(w.prefix) + w.key}
	before, err := r.selection.store.totalBefore(ctx, r, series, rowkey.DayOf(r.lane.T[0]), &r.joined)
	if err == nil {
		appendRunningTotals(&r.samples, &r.lane, before, q.Min, q.Max)
	}
	return err
}

// ReadExemplars visits the series that have exemplars in the range, oldest exemplar first.
func (s *Selection) ReadExemplars(ctx context.Context, visit func(i int, exemplars []exemplar.Exemplar) error) error {
	r := s.store.newReader()
	defer s.store.releaseReader(r)
	for _, part := range s.parts {
		if err := r.gather(ctx, s, part, nil, exemplarFamily); err != nil {
			return err
		}
		for i := range r.wanted {
			exemplars, err := r.readExemplars(&r.wanted[i])
			if err == nil && len(exemplars) > 0 {
				err = visit(r.wanted[i].number, exemplars)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) readExemplars(w *wantedSeries) (exemplars []exemplar.Exemplar, err error) {
	q := &r.selection.query
	for p := range r.eachPiece(w) {
		if q.RawDeltas && (p.lane == deltaLane) != (w.lanes&hasDeltas != 0) {
			continue
		}
		if p.stream == 0 {
			exemplars, err = appendExemplars(exemplars, p.cell.of(r.cells), q.Min, q.Max)
		} else {
			s := r.streamOf(p)
			err = r.head.Exemplars(&exemplars, &s.Stream, s.Blocks, q.Min, q.Max)
		}
		if err != nil {
			return nil, err
		}
	}
	return settleExemplars(exemplars), nil
}
