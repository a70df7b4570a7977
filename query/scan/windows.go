package scan

import "slices"

// Grid is a run of evenly spaced times, in milliseconds.
type Grid struct {
	Start, Step int64
	Steps       int
}

// At returns the time of step k.
func (g Grid) At(k int) int64 { return g.Start + int64(k)*g.Step }

// End returns the time of the last step.
func (g Grid) End() int64 { return g.At(g.Steps - 1) }

// Span is the samples of a window: from Lo up to, not including, Hi.
type Span struct{ Lo, Hi int32 }

// Windows finds the samples in a window at each step of a grid. Window k ends at Grid.At(k), which
// it includes, and starts Width earlier, which it does not. For windows that include their start
// instead, move the grid back a millisecond. Each worker needs its own.
type Windows struct {
	Grid  Grid
	Width int64

	times []int64
	spans []Span
}

// Locate returns a span of the sorted timestamps for each step, valid until the next call. The
// series of one target share their timestamps, so it often has nothing to do, and reports whether
// the timestamps have changed since the last call.
func (w *Windows) Locate(times []int64) (spans []Span, changed bool) {
	if w.spans == nil {
		w.spans = make([]Span, w.Grid.Steps)
	} else if sameTimes(times, w.times) {
		return w.spans, false
	}
	w.times = append(w.times[:0], times...)
	lo, hi, end := 0, 0, w.Grid.Start
	for k := range w.spans {
		for hi < len(times) && times[hi] <= end {
			hi++
		}
		for start := end - w.Width; lo < hi && times[lo] <= start; {
			lo++
		}
		w.spans[k] = Span{int32(lo), int32(hi)}
		end += w.Grid.Step
	}
	return w.spans, true
}

func sameTimes(a, b []int64) bool { return slices.Equal(a, b) }
