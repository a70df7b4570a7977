package netguard

import (
	"sync"
	"time"
)

// deadline lets a guard share one of a connection's deadlines with the code that it guards:
// the earlier of the two holds.
type deadline struct {
	mu    sync.Mutex
	asked time.Time
}

// set applies the guarded code's deadline, which is zero for none.
func (d *deadline) set(t time.Time, apply func(time.Time) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asked = t
	return apply(t)
}

// arm applies the guard's deadline.
func (d *deadline) arm(t time.Time, apply func(time.Time) error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.asked.IsZero() && d.asked.Before(t) {
		t = d.asked
	}
	return apply(t)
}
