package cassandra

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"
)

// Cassandra keeps, of two writes to a cell, the one with the higher timestamp. From low to high,
// these are: a copy into a new partition, writes without an epoch (microseconds), writes at each
// epoch (the epoch and a count), and the end of a partition.
const (
	copyStamp   = 1
	fencedStamp = 1 << 62
	epochShift  = 41
	retireStamp = math.MaxInt64 - 2
)

// clock hands out rising timestamps. The one below each is free too, for the deletion of a row
// that the same write fills again.
type clock struct {
	now func() int64

	mu           sync.Mutex
	plain, count int64
}

func wallClock() int64 { return time.Now().UnixMicro() }

// stamp returns the timestamp for a write. Without an epoch it is above the partition's latest,
// so that a node whose clock is behind still overwrites, and is not hidden by a tombstone.
func (c *clock) stamp(epoch uint32, latest int64) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if epoch > 0 {
		c.count += 2
		return fencedStamp | int64(epoch)<<epochShift | c.count
	}
	// The random part keeps two nodes that saw the same latest write from tying.
	c.plain = max(c.plain+2, c.now(), latest+2+rand.Int64N(1000))
	return c.plain
}
