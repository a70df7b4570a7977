package series

import (
	"time"

	"github.com/salar/salar/storage/codec"
)

// replicaReach is the longest scrape interval that is told from a gap. A sample bears on how
// its replicas read only within this distance.
const replicaReach = int64(5 * time.Minute / time.Millisecond)

// fillGaps appends the preferred replica's samples, and the other's where the preferred has none.
//
// While both are up, each of the other's samples is within half an interval of a preferred one.
// One is taken only when it is further than that, which also keeps two scrapes from coming so
// close that a counter read in the wrong order would look reset. The choice rests on sample
// times alone, so it does not depend on the order of arrival or on the query.
func fillGaps(dst, preferred, other *codec.Samples) {
	p := 0
	takePreferred := func() {
		if !preferred.IsStale(p) || !isAlive(other, preferred.T[p]) {
			dst.Append(preferred.At(p))
		}
		p++
	}
	for o, t := range other.T {
		for p < preferred.Len() && preferred.T[p] <= t {
			takePreferred()
		}
		switch {
		case dst.Len() > 0 && dst.T[dst.Len()-1] == t:
		case other.IsStale(o):
			if !isAlive(preferred, t) {
				dst.Append(other.At(o))
			}
		case !hasLiveSampleNear(preferred, p, t, interval(other, o)*6/10):
			dst.Append(other.At(o))
		}
	}
	for p < preferred.Len() {
		takePreferred()
	}
}

// interval returns the distance from sample i to its nearest neighbour that is not a stale marker.
func interval(samples *codec.Samples, i int) int64 {
	nearest := replicaReach
	if i > 0 && !samples.IsStale(i-1) {
		nearest = min(nearest, samples.T[i]-samples.T[i-1])
	}
	if i+1 < samples.Len() && !samples.IsStale(i+1) {
		nearest = min(nearest, samples.T[i+1]-samples.T[i])
	}
	return nearest
}

// isAlive reports whether a replica still saw the series at t, and was not overdue.
func isAlive(samples *codec.Samples, t int64) bool {
	_, after := between(samples.T, t, t)
	last := after - 1
	return last >= 0 && !samples.IsStale(last) && t-samples.T[last] <= interval(samples, last)*3/2
}

// hasLiveSampleNear looks both ways from sample next, the first after t.
func hasLiveSampleNear(samples *codec.Samples, next int, t, distance int64) bool {
	for i := next - 1; i >= 0 && t-samples.T[i] <= distance; i-- {
		if !samples.IsStale(i) {
			return true
		}
	}
	for i := next; i < samples.Len() && samples.T[i]-t <= distance; i++ {
		if !samples.IsStale(i) {
			return true
		}
	}
	return false
}
