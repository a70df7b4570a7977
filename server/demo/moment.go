package demo

import (
	"math"
	"math/rand/v2"
	"time"
)

// moment is a point in the fleet's story, which is told from the start of the demo so that it is
// the same at any hour.
type moment struct {
	// age is negative in the history.
	age time.Duration
	*rand.Rand
}

// wave swings from -1 to 1 and back in a period.
func (m moment) wave(period time.Duration, phase float64) float64 {
	return math.Sin(2*math.Pi*m.age.Seconds()/period.Seconds() + phase)
}

// traffic is how busy the shop is, around 1.
func (m moment) traffic() float64 {
	return 1 + 0.22*m.wave(130*time.Minute, 1) + 0.07*m.wave(23*time.Minute, 0) + 0.03*m.wave(7*time.Minute, 2)
}

// incident rises from 0 to 1 while the database struggles, as it did 25 minutes before the start
// and does every 100 minutes.
func (m moment) incident() float64 {
	const peak, period, width = -25, 100, 5 // minutes
	return math.Exp(-math.Pow(math.Remainder(m.age.Minutes()-peak, period)/width, 4))
}

// around returns a value that strays from the given one by about a share of it.
func (m moment) around(value, share float64) float64 {
	return value * math.Exp(share*m.NormFloat64())
}
