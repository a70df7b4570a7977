package scan

import (
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/value"
)

// Gap returns what a column of steps holds where it has no value. It is the stale marker, which no
// calculation yields.
func Gap() float64 { return math.Float64frombits(value.StaleNaN) }

// IsGap reports whether v is a gap.
func IsGap(v float64) bool { return math.Float64bits(v) == value.StaleNaN }

// Input is one series of floats, cut into windows.
type Input struct {
	T     []int64
	V     []float64
	Spans []Span
	Grid  Grid
	Width int64
	// Counts, if set, is how many samples each window has where T and V hold only their outline.
	Counts []int
	// Retimed says that T, Spans or Counts may differ from those of the kernel's last call.
	Retimed bool
	// Done ends, with no useful result, a kernel whose time grows with the width of the windows.
	Done <-chan struct{}
}

// stopped is cheap enough to ask at each step.
func (in *Input) stopped(step int) bool {
	if step%64 != 0 {
		return false
	}
	select {
	case <-in.Done:
		return true
	default:
		return false
	}
}

// A Kernel writes a value or a gap for each window, with the very bits that Prometheus's function
// of the same name gives. It returns false for the rare input on which it cannot promise that.
// A kernel may keep buffers, so each worker needs its own.
type Kernel func(in *Input, out []float64) bool

// eachWindow is for the kernels that need one small expression, which the compiler inlines.
func eachWindow(in *Input, out []float64, minSamples int, f func(Span) float64) bool {
	for k, span := range in.Spans {
		if span.Len() < minSamples {
			out[k] = Gap()
		} else {
			out[k] = f(span)
		}
	}
	return true
}

// Last is last_over_time. On samples that still have their stale markers it is an instant selector.
func Last(in *Input, out []float64) bool {
	return eachWindow(in, out, 1, func(s Span) float64 { return in.V[s.Hi-1] })
}

// LastTime is the timestamp, in seconds, of the sample that Last picks.
func LastTime(in *Input, out []float64) bool {
	return eachWindow(in, out, 1, func(s Span) float64 {
		if IsGap(in.V[s.Hi-1]) {
			return Gap()
		}
		return seconds(in.T[s.Hi-1])
	})
}

// First is first_over_time.
func First(in *Input, out []float64) bool {
	return eachWindow(in, out, 1, func(s Span) float64 { return in.V[s.Lo] })
}

// Count is count_over_time.
func Count(in *Input, out []float64) bool {
	return eachWindow(in, out, 1, func(s Span) float64 { return float64(s.Len()) })
}

// Present is present_over_time.
func Present(in *Input, out []float64) bool {
	return eachWindow(in, out, 1, func(Span) float64 { return 1 })
}

func seconds(milliseconds int64) float64 { return float64(milliseconds) / 1000 }

// resized returns a buffer of the given length, whose contents are left over from earlier use.
func resized[T any](buffer []T, length int) []T { return slices.Grow(buffer[:0], length)[:length] }
