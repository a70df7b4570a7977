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

// Len returns the number of samples.
func (s Span) Len() int { return int(s.Hi - s.Lo) }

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
	var lo, hi cursor
	end := w.Grid.Start
	for k := range w.spans {
		lo, hi = lo.past(times, end-w.Width), hi.past(times, end)
		w.spans[k] = Span{int32(min(lo.at, hi.at)), int32(hi.at)}
		end += w.Grid.Step
	}
	return w.spans, true
}

// cursor is a position in sorted timestamps, and the length of its last move.
type cursor struct{ at, stride int }

// past moves to the first timestamp after t. Samples are mostly evenly spaced, so it first tries
// a move almost as long as the last.
func (c cursor) past(times []int64, t int64) cursor {
	at := c.at
	if guess := at + c.stride - 1; guess > at && guess <= len(times) && times[guess-1] <= t {
		at = guess
	}
	for at < len(times) && times[at] <= t {
		at++
	}
	return cursor{at, at - c.at}
}

// sameTimes compares arrays where it can, which the compiler does with vector instructions.
func sameTimes(a, b []int64) bool {
	const block = 64
	if len(a) != len(b) {
		return false
	}
	for ; len(a) >= block; a, b = a[block:], b[block:] {
		if *(*[block]int64)(a) != *(*[block]int64)(b) {
			return false
		}
	}
	return slices.Equal(a, b)
}
