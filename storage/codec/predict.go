package codec

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// predictor says what is subtracted from each value of an integer column to leave its residual.
// All arithmetic wraps, so any column survives any predictor.
type predictor uint8

const (
	flat        predictor = iota // nothing
	line                         // its index times a slope
	delta                        // the value before
	doubleDelta                  // the value before, and the step that led to it
)

// model turns a column into residuals that cluster round zero.
type model struct {
	predictor predictor
	slope     int64
	// center is subtracted from every residual, and factor then divides it.
	center int64
	factor uint64
}

// seeds returns how many values start the column without a residual.
func (p predictor) seeds() int { return max(int(p)-1, 0) }

const maxProbes = 81

// probe returns the i-th of a sequence of indexes that spreads evenly and follows no period.
func probe(i, n int) int { return int(uint64(uint32(i)*0x9e3779b9+1<<31) * uint64(n) >> 32) }

// probeCount returns how many of n values to look at: a power of three.
func probeCount(n int) int {
	switch {
	case n >= 4*maxProbes:
		return maxProbes
	case n >= 27:
		return 27
	default:
		return 9
	}
}

// roughMedian takes medians of threes until one is left. It finds a value that most probes share.
func roughMedian(probes []int64) int64 {
	var medians [maxProbes / 3]int64
	for len(probes) > 1 {
		n := len(probes) / 3
		for i := range n {
			a, b, c := probes[3*i], probes[3*i+1], probes[3*i+2]
			medians[i] = max(min(a, b), min(max(a, b), c))
		}
		probes = medians[:n]
	}
	return probes[0]
}

// spread returns the probes' center, and about how many bits their distances from it take.
func spread(probes []int64) (center int64, cost int) {
	center = roughMedian(probes)
	for _, v := range probes {
		cost += bits.Len64(magnitude(v-center)<<1 | 1)
	}
	return center, cost
}

func flatModel(values []int64) model {
	var probes [27]int64
	n := min(probeCount(len(values)), len(probes))
	for i := range n {
		probes[i] = values[probe(i, len(values))]
	}
	return model{center: roughMedian(probes[:n])}
}

// chooseModel compares the predictors on a few probes.
func (e *Encoder) chooseModel(values []int64) model {
	if len(values) < 4 {
		return flatModel(values)
	}
	n := probeCount(len(values))
	levels, steps, bends := e.probes[0][:n], e.probes[1][:n], e.probes[2][:n]
	for i := range n {
		at := probe(i, len(values)-2)
		a, b, c := values[at], values[at+1], values[at+2]
		levels[i], steps[i], bends[i] = c, c-b, c-b-(b-a)
	}
	// Delta wins ties: a change of level that the probes missed costs it a single residual.
	step, least := spread(steps)
	best := model{predictor: delta, center: step}
	if least == n {
		// Ends that lie on the line suggest jitter, which costs delta two residuals at a time.
		if last := len(values) - 1; step != 0 && values[last] == values[0]+int64(last)*step {
			return model{predictor: line, slope: step, center: values[0]}
		}
		return best
	}
	consider := func(m model, probes []int64, handicap int) {
		center, cost := spread(probes)
		if m.center = center; cost+handicap < least {
			best, least = m, cost+handicap
		}
	}
	noisy := least > 2*n
	consider(model{predictor: flat}, levels, -oneIf(noisy)*n/8) // the cost understates its lead on noise
	consider(model{predictor: doubleDelta}, bends, n/4+8)
	if noisy && slices.ContainsFunc(steps, func(step int64) bool { return step&1 != 0 }) {
		// The mean is the truer slope, but would spoil a common factor, which even steps suggest.
		gaps := int64(len(values) - 1)
		step = (values[gaps] - values[0] + gaps/2) / gaps
	}
	if step != 0 {
		for i := range levels {
			levels[i] -= int64(probe(i, len(values)-2)+2) * step
		}
		consider(model{predictor: line, slope: step}, levels, 2)
	}
	return best
}

// subtract fills residuals, which is shorter than values by the seeds, and counts the nonzero.
func (m model) subtract(residuals, values []int64) (nonzero int) {
	rest := values[m.predictor.seeds():]
	residuals = residuals[:len(rest)]
	switch m.predictor {
	case flat, line:
		expected := m.center
		for i, v := range rest {
			residuals[i] = v - expected
			nonzero += oneIf(v != expected)
			expected += m.slope
		}
	case delta:
		expected := values[0] + m.center
		for i, v := range rest {
			residuals[i] = v - expected
			nonzero += oneIf(v != expected)
			expected = v + m.center
		}
	case doubleDelta:
		previous, step := values[1], values[1]-values[0]
		for i, v := range rest {
			residual := v - previous - step - m.center
			residuals[i] = residual
			nonzero += oneIf(residual != 0)
			previous, step = v, v-previous
		}
	}
	return nonzero
}

// restore turns the residuals that follow the seeds back into values, in place.
func (m model) restore(column []int64) {
	rest, center, factor := column[m.predictor.seeds():], m.center, int64(m.factor)
	switch m.predictor {
	case flat, line:
		if center == 0 && factor == 1 && m.slope == 0 {
			return
		}
		for i, residual := range rest {
			rest[i] = residual*factor + center
			center += m.slope
		}
	case delta:
		v := column[0]
		for i, residual := range rest {
			v += residual*factor + center
			rest[i] = v
		}
	case doubleDelta:
		v, step := column[1], column[1]-column[0]
		for i, residual := range rest {
			step += residual*factor + center
			v += step
			rest[i] = v
		}
	}
}

// The tag of an integer column holds the predictor, the scheme and these flags.
const (
	schemeShift = 2
	hasCenter   = 1 << 5
	hasFactor   = 1 << 6
)

func (m model) appendHeader(dst []byte, s scheme, values []int64) []byte {
	flags := oneIf(m.center != 0)*hasCenter | oneIf(m.factor > 1)*hasFactor
	dst = append(dst, byte(m.predictor)|byte(s)<<schemeShift|byte(flags))
	if m.predictor == line {
		dst = binary.AppendVarint(dst, m.slope)
	}
	previous := int64(0)
	for _, seed := range values[:m.predictor.seeds()] {
		dst = binary.AppendVarint(dst, seed-previous)
		previous = seed
	}
	if m.center != 0 {
		dst = binary.AppendVarint(dst, m.center)
	}
	if m.factor > 1 {
		dst = binary.AppendUvarint(dst, m.factor)
	}
	return dst
}

// readHeader reads a column's model and scheme, and puts its seeds in place.
func readHeader(r *reader, column []int64) (model, scheme) {
	tag := r.byte()
	m := model{predictor: predictor(tag & 3), factor: 1}
	if m.predictor.seeds() >= len(column) || tag >= 2*hasFactor {
		r.fail()
		return model{}, allZero
	}
	if m.predictor == line {
		m.slope = r.varint()
	}
	previous := int64(0)
	for i := range m.predictor.seeds() {
		previous += r.varint()
		column[i] = previous
	}
	if tag&hasCenter != 0 {
		m.center = r.varint()
	}
	if tag&hasFactor != 0 {
		m.factor = r.uvarint()
	}
	return m, scheme(tag >> schemeShift & 7)
}
