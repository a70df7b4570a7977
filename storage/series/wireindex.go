package series

import (
	"math/bits"
	"sync"

	"github.com/salar/salar/storage/series/internal/offheap"
)

// handle locates a series in the head: its bucket, whether it is a delta lane, and its number
// in the bucket's roster. Zero is no series.
type handle uint32

const (
	seriesBits         = 23
	maxSeriesPerBucket = 1<<seriesBits - 1
	deltaBit           = 1 << seriesBits
)

func newHandle(bucket int, series uint32, delta bool) handle {
	h := handle(bucket)<<(seriesBits+1) | handle(series+1)
	if delta {
		h |= deltaBit
	}
	return h
}

func (h handle) bucket() int    { return int(h >> (seriesBits + 1)) }
func (h handle) series() uint32 { return uint32(h%deltaBit) - 1 }
func (h handle) isDelta() bool  { return h&deltaBit != 0 }

// wireIndex takes a wire key straight to its series. It is only a cache: a key that is missing
// costs one parse. It keeps 96 bits of each key, so that four slots fill a cache line.
type wireIndex struct {
	mu    sync.RWMutex
	slots []wireSlot
	used  int
}

type wireSlot struct {
	low    uint64
	high   uint32
	handle handle
}

const minWireSlots = 1 << 10

func slotOf(key WireKey, seed uint64) wireSlot {
	return wireSlot{low: key.Lo ^ seed, high: uint32(key.Hi)}
}

func (x *wireIndex) home(s wireSlot) int {
	i, _ := bits.Mul64(s.low*0x9e3779b97f4a7c15, uint64(len(x.slots)))
	return int(i)
}

// probe returns the slot that holds a key, or the empty one where it belongs.
func (x *wireIndex) probe(want wireSlot) *wireSlot {
	for i := x.home(want); ; i++ {
		if i == len(x.slots) {
			i = 0
		}
		if s := &x.slots[i]; s.handle == 0 || s.low == want.low && s.high == want.high {
			return s
		}
	}
}

// lookUp sets the handle of each entry, to zero if its key is unknown.
func (x *wireIndex) lookUp(b *Batch, handles []handle) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.used == 0 {
		clear(handles)
		return
	}
	// The first pass has no branch to wait on, so its cache misses overlap.
	const stride = 256
	for start := 0; start < len(handles); start += stride {
		entries := b.entries[start:min(start+stride, len(handles))]
		found := handles[start:][:len(entries)]
		for i := range entries {
			found[i] = x.slots[x.home(slotOf(entries[i].key, b.seed))].handle
		}
		for i := range entries {
			found[i] = x.probe(slotOf(entries[i].key, b.seed)).handle
		}
	}
}

// learn adds keys. A sender can spell one series in endless ways, so past limit it starts afresh.
func (x *wireIndex) learn(keys []wireSlot, limit int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.used > limit {
		x.rebuild(0, func(handle) handle { return 0 })
	}
	if need := x.used + len(keys); 4*need > 3*len(x.slots) {
		x.rebuild(need, func(h handle) handle { return h })
	}
	for _, key := range keys {
		x.put(key)
	}
}

func (x *wireIndex) put(key wireSlot) {
	slot := x.probe(key)
	if slot.handle == 0 {
		x.used++
	}
	*slot = key
}

// renumber follows a bucket to its new roster. A series that left has the number -1.
func (x *wireIndex) renumber(bucket int, numbers []int32) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.rebuild(x.used, func(h handle) handle {
		if h.bucket() != bucket {
			return h
		}
		if series := numbers[h.series()]; series >= 0 {
			return newHandle(bucket, uint32(series), h.isDelta())
		}
		return 0
	})
}

// rebuild moves the keys to a table with room for so many, and drops those translated to zero.
func (x *wireIndex) rebuild(keys int, translate func(handle) handle) {
	old := x.slots
	x.slots, x.used = offheap.Make[wireSlot](max(minWireSlots, 1<<bits.Len(uint(keys*3/2)))), 0
	offheap.PreferHugePages(x.slots)
	for _, s := range old {
		if s.handle != 0 {
			if s.handle = translate(s.handle); s.handle != 0 {
				x.put(s)
			}
		}
	}
	if old != nil {
		offheap.Free(old)
	}
}

func (x *wireIndex) free() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.slots != nil {
		offheap.Free(x.slots)
	}
	x.slots, x.used = nil, 0
}
