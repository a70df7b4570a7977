package scan

import "math"

// Slope is deriv.
func Slope(in *Input, out []float64) bool {
	return eachWideWindow(in, out, 2, func(_ int, s Span) float64 {
		slope, _ := fitLine(in.T[s.Lo:s.Hi], in.V[s.Lo:s.Hi], in.T[s.Lo])
		return slope
	})
}

// NewPrediction returns the kernel of predict_linear, which looks ahead by some seconds from the
// steps. Those differ from the ends of the windows by the selector's offset.
func NewPrediction(steps Grid, ahead float64) Kernel {
	return func(in *Input, out []float64) bool {
		return eachWideWindow(in, out, 2, func(k int, s Span) float64 {
			slope, intercept := fitLine(in.T[s.Lo:s.Hi], in.V[s.Lo:s.Hi], steps.At(k))
			return slope*ahead + intercept
		})
	}
}

// fitLine returns the least-squares slope for each second, and the line's value at the origin.
func fitLine(times []int64, values []float64, origin int64) (slope, intercept float64) {
	if isFlat(values) {
		if math.IsInf(values[0], 0) {
			return math.NaN(), math.NaN()
		}
		return 0, values[0]
	}
	var xs, ys, products, squares Sum
	for i, y := range values {
		x := seconds(times[i] - origin)
		xs, ys, products, squares = xs.Plus(x), ys.Plus(y), products.Plus(x*y), squares.Plus(x*x)
	}
	n, sumX, sumY := float64(len(values)), xs.Value(), ys.Value()
	slope = (products.Value() - sumX*sumY/n) / (squares.Value() - sumX*sumX/n)
	return slope, sumY/n - slope*sumX/n
}

func isFlat(values []float64) bool {
	for _, v := range values {
		if v != values[0] {
			return false
		}
	}
	return true
}
