package nrql

import (
	"slices"

	"github.com/prometheus/prometheus/model/histogram"

	"github.com/salar/salar/storage/codec"
)

// rise is what a native histogram observed in an interval: to less from, which may be zero.
type rise struct{ from, to codec.Histogram }

func (r rise) count() float64 { return countOf(r.to) - countOf(r.from) }

func (r rise) total() float64 { return totalOf(r.to) - totalOf(r.from) }

func countOf(h codec.Histogram) float64 {
	switch {
	case h.Int != nil:
		return float64(h.Int.Count)
	case h.Float != nil:
		return h.Float.Count
	}
	return 0
}

func totalOf(h codec.Histogram) float64 {
	switch {
	case h.Int != nil:
		return h.Int.Sum
	case h.Float != nil:
		return h.Float.Sum
	}
	return 0
}

// floatForm returns the histogram in its float form, using the buffer if it must convert.
func floatForm(h codec.Histogram, buffer *histogram.FloatHistogram) *histogram.FloatHistogram {
	if h.Int != nil {
		return h.Int.ToFloat(buffer)
	}
	return h.Float
}

// splitHistograms takes the native histograms out of a series and returns them.
func splitHistograms(s *codec.Samples) (histograms codec.Samples) {
	if !slices.ContainsFunc(s.H, codec.Histogram.IsZero) {
		histograms, *s = *s, s.Slice(0, 0)
		return histograms
	}
	var floats codec.Samples
	for i := range s.T {
		if sample := s.At(i); sample.H.IsZero() {
			floats.Append(sample)
		} else {
			histograms.Append(sample)
		}
	}
	*s = floats
	return histograms
}

// readRises fills p, which must be empty, with the rises of a series of native histograms.
// Those that are not cumulative, or are marked as gauges, each stand for themselves.
func (p *points) readRises(s *codec.Samples, since int64, cumulative bool, buffers *[2]histogram.FloatHistogram) {
	var previous *histogram.FloatHistogram
	for i, h := range s.H {
		r, start := rise{to: h}, s.T[i]
		if cumulative {
			current, before := floatForm(h, &buffers[i%2]), previous
			previous = current
			switch {
			case current.CounterResetHint == histogram.GaugeType:
			case restarted(s, i):
				start = s.ST[i]
			case i == 0:
				continue
			case current.DetectReset(before):
				start = s.T[i-1]
			default:
				start, r.from = s.T[i-1], s.H[i-1]
			}
		}
		if start >= since {
			p.T, p.rises = append(p.T, start), append(p.rises, r)
		}
	}
}

// addRises adds a run of rises to a total, which may be nil. Rises that follow one another cost
// one subtraction between them.
func addRises(total *histogram.FloatHistogram, rises []rise) (*histogram.FloatHistogram, error) {
	for len(rises) > 0 {
		n := 1
		for n < len(rises) && rises[n].from == rises[n-1].to {
			n++
		}
		var to, from histogram.FloatHistogram
		gained, err := floatForm(rises[n-1].to, &to), error(nil)
		if first := rises[0].from; !first.IsZero() {
			if gained != &to {
				gained = gained.Copy()
			}
			if _, _, _, err = gained.Sub(floatForm(first, &from)); err != nil {
				return nil, err
			}
		}
		if total, err = addHistogram(total, gained); err != nil {
			return nil, err
		}
		rises = rises[n:]
	}
	return total, nil
}

// addHistogram adds to a total, which it changes; either may be nil.
func addHistogram(total, h *histogram.FloatHistogram) (*histogram.FloatHistogram, error) {
	switch {
	case h == nil:
		return total, nil
	case total == nil:
		return h.Copy(), nil
	}
	total, _, _, err := total.Add(h)
	return total, err
}
