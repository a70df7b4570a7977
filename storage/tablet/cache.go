package tablet

import (
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// Pebble charges memtables to the cache, so the floor includes theirs.
	cacheFloor   = 24 << 20
	cacheCeiling = 16 << 30
	cacheStep    = 16 << 20
	// cacheGrowth allows for blocks being larger in memory than on disk.
	cacheGrowth = 8
)

// blockCache grows only as foreground scans miss it. Pebble caches whatever any iterator reads,
// so merges alone would fill a cache of fixed size on a server that nobody queries.
type blockCache struct {
	*pebble.Cache

	mu sync.Mutex
	// withheld releases the capacity that is not yet granted, a step at a time.
	withheld []func()
	earned   uint64
}

func newBlockCache(memory int64) *blockCache {
	steps := max(min(memory/8, cacheCeiling)-cacheFloor, 0) / cacheStep
	c := &blockCache{Cache: pebble.NewCache(cacheFloor + steps*cacheStep)}
	for range steps {
		c.withheld = append(c.withheld, c.Reserve(cacheStep))
	}
	return c
}

// missed records that a foreground scan read so many bytes from files.
func (c *blockCache) missed(bytes uint64) {
	if bytes == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.earned += cacheGrowth * bytes; c.earned >= cacheStep && len(c.withheld) > 0; c.earned -= cacheStep {
		c.withheld[0]()
		c.withheld = c.withheld[1:]
	}
}
