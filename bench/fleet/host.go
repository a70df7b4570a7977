package fleet

import (
	"math"
	"math/rand/v2"

	"github.com/prometheus/prometheus/model/labels"
)

const (
	jitterChance  = 0.05
	jitterMillis  = 20
	restartChance = 0.0005
)

type motion int

const (
	still motion = iota
	counting
	wandering
	observing
)

// behaviour says how an instrument's value moves.
type behaviour struct {
	motion motion
	// typical is the value, or the rate a second. Each host draws its own near it, unless exact.
	typical float64
	exact   bool
	// ticks is the resolution: how many steps make one unit.
	ticks float64
	// noise is the largest relative change of a gauge in one scrape.
	noise float64
	// restarts marks what returns to zero when the host's application restarts.
	restarts bool
}

func constant(value float64) behaviour { return behaviour{typical: value, exact: true} }

func constantNear(value, ticks float64) behaviour { return behaviour{typical: value, ticks: ticks} }

func counter(rate, ticks float64) behaviour {
	return behaviour{motion: counting, typical: rate, ticks: ticks}
}

func gauge(value, noise, ticks float64) behaviour {
	return behaviour{motion: wandering, typical: value, noise: noise, ticks: ticks}
}

func latency(rate float64) behaviour {
	return behaviour{motion: observing, typical: rate, ticks: 1, restarts: true}
}

// Host is one scrape target.
type Host struct {
	*Shape
	Target     labels.Labels
	Generation int

	// Time is that of the latest scrape, in milliseconds, and Values holds each series' value then.
	Time   int64
	Values []float64
	// Since is when its counters began to count: with deltas, the previous scrape.
	Since int64

	fleet  *Fleet
	source rand.PCG
	offset int64
	// busy wanders round 1 and scales all of the host's rates together.
	busy   float64
	states []state
	bounds []float64
}

// state is an instrument's own typical value or rate, and its present level, both in ticks.
type state struct{ typical, level float64 }

// uniform returns a number in [0, 1).
func (h *Host) uniform() float64 { return float64(int64(h.source.Uint64()>>11)) / (1 << 53) }

// vary returns a factor within spread of 1.
func (h *Host) vary(spread float64) float64 { return 1 + spread*(2*h.uniform()-1) }

// events returns a whole number near the expected one. Rounding at random keeps rare events rare.
func (h *Host) events(expected float64) float64 {
	return math.Floor(expected*h.vary(0.2) + h.uniform())
}

func (h *Host) boot(scrape int) {
	h.offset = int64(h.uniform() * float64(h.fleet.Interval.Milliseconds()-jitterMillis))
	h.Time = h.fleet.Time(scrape-1).UnixMilli() + h.offset
	h.Values, h.states = make([]float64, len(h.Series)), make([]state, len(h.Instruments))
	h.busy, h.bounds = 1, Bounds()
	for i, instrument := range h.Instruments {
		b := instrument.behaviour
		if b.exact {
			h.Values[instrument.First] = b.typical
			continue
		}
		typical := b.typical * b.ticks * h.vary(0.5)
		h.states[i].typical = typical
		if b.motion == still || b.motion == wandering {
			h.states[i].level = typical
			h.Values[instrument.First] = math.Round(typical) / b.ticks
		}
	}
	h.Since = h.Time
	if h.Generation == 0 { // The first hosts have been up for as much as a month.
		uptime := h.uniform() * 30 * 86400
		h.Since -= int64(uptime * 1000)
		h.advance(uptime, false)
	}
}

// Scrape moves the host on to a scrape. Scrapes are taken in order.
func (h *Host) Scrape(scrape int) {
	restart := h.uniform() < restartChance
	if h.fleet.Delta || restart {
		h.Since = h.Time
	}
	h.Time = h.fleet.Time(scrape).UnixMilli() + h.offset
	if h.uniform() < jitterChance {
		h.Time += 1 + int64(h.uniform()*(jitterMillis-1))
	}
	h.busy += 0.02*(1-h.busy) + 0.05*(h.uniform()-0.5)
	h.advance(h.fleet.Interval.Seconds(), restart)
}

func (h *Host) advance(seconds float64, restart bool) {
	activity := seconds * max(h.busy, 0.1)
	for i := range h.Instruments {
		instrument, s := &h.Instruments[i], &h.states[i]
		b, values := &instrument.behaviour, h.Values[instrument.First:instrument.End]
		fromZero := h.fleet.Delta || restart && b.restarts
		switch b.motion {
		case counting:
			if fromZero {
				s.level = 0
			}
			s.level += h.events(s.typical * activity)
			values[0] = s.level / b.ticks
		case wandering:
			s.level = s.level*h.vary(b.noise) + b.noise/4*(s.typical-s.level)
			values[0] = math.Round(s.level) / b.ticks
		case observing:
			if fromZero {
				clear(values)
			}
			h.observe(values, s.typical*activity)
		}
	}
}

// observe adds requests to a histogram's cumulative buckets, sum and count.
func (h *Host) observe(values []float64, requests float64) {
	shares := [...]float64{0.04, 0.12, 0.27, 0.26, 0.17, 0.09, 0.035, 0.011, 0.003, 0.0008, 0.00018, 0.00002}
	var count, sum, lower float64
	for i, part := range shares {
		n := h.events(requests * part)
		upper := min(h.bounds[i], 30)
		count += n
		sum += n * (lower + (upper-lower)*h.vary(0.5)/2)
		values[i] += count
		lower = upper
	}
	values[len(shares)] += sum
	values[len(shares)+1] += count
}

// Labels returns all the labels of one of the host's series.
func (h *Host) Labels(series int) labels.Labels {
	builder := labels.NewScratchBuilder(h.Target.Len() + h.Series[series].Len())
	add := func(l labels.Label) { builder.Add(l.Name, l.Value) }
	h.Target.Range(add)
	h.Series[series].Range(add)
	builder.Sort()
	return builder.Labels()
}

// Run is some consecutive scrapes of one host.
type Run struct {
	// Times and Since have an entry for each scrape.
	Times, Since []int64
	values       []float64
}

// Values returns one series' value at each scrape.
func (r *Run) Values(series int) []float64 {
	return r.values[series*len(r.Times) : (series+1)*len(r.Times)]
}

// Take fills the run with the host's scrapes from first up to, not including, end.
func (r *Run) Take(h *Host, first, end int) {
	n := end - first
	if size := n * len(h.Values); cap(r.values) < size {
		r.values = make([]float64, size)
	}
	r.Times, r.Since, r.values = r.Times[:0], r.Since[:0], r.values[:n*len(h.Values)]
	for i := range n {
		h.Scrape(first + i)
		r.Times, r.Since = append(r.Times, h.Time), append(r.Since, h.Since)
		for series, value := range h.Values {
			r.values[series*n+i] = value
		}
	}
}

// Fill sets every value of the run.
func (r *Run) Fill(value float64) {
	for i := range r.values {
		r.values[i] = value
	}
}
