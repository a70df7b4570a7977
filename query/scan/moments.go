package scan

import "math"

// NewSum returns the kernel of sum_over_time.
func NewSum() Kernel {
	var sums prefixSums
	return func(in *Input, out []float64) bool {
		if sums.build(in) {
			return eachWindow(in, out, 1, func(s Span) float64 { return sums.over(s).Value() })
		}
		return eachWideWindow(in, out, 1, func(_ int, s Span) float64 { return SumOf(in.V[s.Lo:s.Hi]).Value() })
	}
}

// NewAverage returns the kernel of avg_over_time.
func NewAverage() Kernel {
	var sums prefixSums
	return func(in *Input, out []float64) bool {
		if !sums.build(in) {
			finite := true // Prometheus changes its method when a sum overflows.
			return eachWideWindow(in, out, 1, func(_ int, s Span) float64 {
				sum := SumOf(in.V[s.Lo:s.Hi])
				finite = finite && math.Abs(sum.total) <= math.MaxFloat64
				return sum.Mean(float64(s.Len()))
			}) && finite
		}
		if sums.whole {
			return eachWindow(in, out, 1, func(s Span) float64 { return (sums.upTo[s.Hi].total - sums.upTo[s.Lo].total) / float64(s.Len()) })
		}
		// Prometheus divides the rounded total and its error apart, so the last bit depends on the
		// rounding. The error follows from the exact sum.
		roundedTotals(in, out)
		return eachWideWindow(in, out, 1, func(k int, s Span) float64 {
			return Sum{out[k], sums.over(s).Plus(-out[k]).Value()}.Mean(float64(s.Len()))
		})
	}
}

// eachWideWindow is eachWindow for a function that may read all of the window.
func eachWideWindow(in *Input, out []float64, minSamples int, f func(k int, s Span) float64) bool {
	for k, span := range in.Spans {
		switch {
		case in.stopped(k):
			return true
		case span.Len() < minSamples:
			out[k] = Gap()
		default:
			out[k] = f(k, span)
		}
	}
	return true
}

// prefixSums gives the sum of any window in constant time, where no bit is lost by doing so.
type prefixSums struct {
	upTo []Sum
	// whole says that all sums are of small whole numbers, and so have no rounding error.
	whole bool
}

// build reports whether the sums are exact, and worth having.
func (p *prefixSums) build(in *Input) bool {
	const worthwhileOverlap = 3
	if in.Width <= worthwhileOverlap*in.Grid.Step || len(in.Spans) <= worthwhileOverlap {
		return false
	}
	p.upTo = resized(p.upTo, len(in.V)+1)
	var (
		sum       Sum
		fractions uint64
		// Magnitudes order as their bits do, with NaN on top. Less one, zero is on top instead.
		largest, belowSmallest uint64 = 0, math.MaxInt64
	)
	for i, v := range in.V {
		p.upTo[i], sum = sum, sum.Plus(v)
		magnitude := math.Float64bits(v) &^ (1 << 63)
		largest, belowSmallest = max(largest, magnitude), min(belowSmallest, magnitude-1)
		fractions |= math.Float64bits(float64(int64(v)) - v)
	}
	p.upTo[len(in.V)] = sum

	// Every rounding error is a multiple of the smallest value's last place. Their sum is exact as
	// long as it fits in 53 bits of that unit.
	n, bound := float64(len(in.V)), math.Float64frombits(largest)
	p.whole = fractions == 0 && n*bound < 1<<53
	return p.whole || bound < 1e280 && 8*n*n*bound < (1<<53)*math.Float64frombits(belowSmallest+1)
}

func (p *prefixSums) over(s Span) Sum {
	before := p.upTo[s.Lo]
	return p.upTo[s.Hi].Merge(Sum{-before.total, -before.lost})
}

// roundedTotals adds up each window from left to right, four at once, since each addition must
// wait for the one before it.
func roundedTotals(in *Input, out []float64) {
	add := func(total float64, values []float64) float64 {
		for _, v := range values {
			total += v
		}
		return total
	}
	window := func(k int) []float64 { return in.V[in.Spans[k].Lo:in.Spans[k].Hi] }
	k := 0
	for ; k+4 <= len(in.Spans); k += 4 {
		if in.stopped(k) {
			return
		}
		a, b, c, d := window(k), window(k+1), window(k+2), window(k+3)
		var ta, tb, tc, td float64
		i := 0
		for n := min(len(a), len(b), len(c), len(d)); i < n; i++ {
			ta, tb, tc, td = ta+a[i], tb+b[i], tc+c[i], td+d[i]
		}
		out[k], out[k+1], out[k+2], out[k+3] = add(ta, a[i:]), add(tb, b[i:]), add(tc, c[i:]), add(td, d[i:])
	}
	for ; k < len(in.Spans); k++ {
		out[k] = add(0, window(k))
	}
}

// Variance is stdvar_over_time. Each of Welford's updates waits for a division in the one before,
// so it advances several windows in turn.
func Variance(in *Input, out []float64) bool {
	const together = 8
	for k := 0; k < len(in.Spans) && !in.stopped(k); k += together {
		spans := in.Spans[k:min(k+together, len(in.Spans))]
		var means, squares [together]Sum
		for i, more := int32(0), true; more; i++ {
			more = false
			for j, span := range spans {
				if span.Lo+i >= span.Hi {
					continue
				}
				v := in.V[span.Lo+i]
				distance := v - means[j].Value()
				means[j] = means[j].Plus(distance / float64(i+1))
				squares[j] = squares[j].Plus(distance * (v - means[j].Value()))
				more = true
			}
		}
		for j, span := range spans {
			if out[k+j] = Gap(); span.Len() > 0 {
				out[k+j] = squares[j].Value() / float64(span.Len())
			}
		}
	}
	return true
}

// Deviation is stddev_over_time.
func Deviation(in *Input, out []float64) bool {
	Variance(in, out)
	for k, v := range out {
		if !IsGap(v) {
			out[k] = math.Sqrt(v)
		}
	}
	return true
}
