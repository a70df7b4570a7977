package series

import (
	"math/bits"
	"sync"

	"github.com/salar/salar/rowkey"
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
// costs one parse.
//
// Keys are kept in the order that they first came. Senders repeat that order scrape after scrape,
// so the key after the last one found is nearly always the next one wanted, and the hash table,
// whose every look-up is a cache miss, is seldom needed.
type wireIndex struct {
	mu    sync.RWMutex
	keys  offheap.Array[knownKey] // counting from one
	count uint32
	slots []uint32 // open addressing: a place in keys
}

// knownKey keeps 96 bits of a wire key, so that four fill a cache line.
type knownKey struct {
	low    uint64
	high   uint32
	handle handle
}

const minWireSlots = 1 << 10

func (b *Batch) keyOf(e *entry) knownKey {
	return knownKey{low: e.key.Lo ^ b.seed, high: uint32(e.key.Hi)}
}

func (k *knownKey) is(other knownKey) bool { return k.low == other.low && k.high == other.high }

func (x *wireIndex) home(k knownKey) int {
	i, _ := bits.Mul64(k.low*0x9e3779b97f4a7c15, uint64(len(x.slots)))
	return int(i)
}

// probe returns the slot that leads to a key, or the empty one where it belongs.
func (x *wireIndex) probe(k knownKey) *uint32 {
	for i := x.home(k); ; i++ {
		if slot := &x.slots[i&(len(x.slots)-1)]; *slot == 0 || x.keys.At(*slot).is(k) {
			return slot
		}
	}
}

// maxBurst is the most keys that are looked up together while guesses keep failing.
const maxBurst = 128

// lookUp sets the handle of each entry, to zero if its key is unknown.
func (x *wireIndex) lookUp(b *Batch, handles []handle) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if x.count == 0 {
		clear(handles)
		return
	}
	last, burst := uint32(0), 1
	for i := 0; i < len(handles); {
		if last < x.count {
			if guess := x.keys.At(last + 1); guess.is(b.keyOf(&b.entries[i])) {
				handles[i], last, burst = guess.handle, last+1, 1
				i++
				continue
			}
		}
		end := min(i+burst, len(handles))
		last = x.search(b, b.entries[i:end], handles[i:end])
		i, burst = end, min(2*burst, maxBurst)
	}
}

// search returns the place of the last key. Its first two passes only warm the cache: they have
// no branch to wait on, so their misses overlap.
func (x *wireIndex) search(b *Batch, entries []entry, handles []handle) (last uint32) {
	for i := range entries {
		handles[i] = handle(x.slots[x.home(b.keyOf(&entries[i]))])
	}
	for i, place := range handles {
		handles[i] = x.keys.At(uint32(place)).handle
	}
	for i := range entries {
		last = *x.probe(b.keyOf(&entries[i]))
		handles[i] = x.keys.At(last).handle
	}
	return last
}

// learn adds keys. A sender can spell one series in endless ways, so past limit it starts afresh.
func (x *wireIndex) learn(keys []knownKey, limit int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if int(x.count) > limit {
		x.freeLocked()
	}
	if need := int(x.count) + len(keys); 3*need > 2*len(x.slots) {
		x.rehash(need)
	}
	for _, key := range keys {
		if slot := x.probe(key); *slot == 0 {
			*slot = x.push(key)
		}
	}
}

func (x *wireIndex) push(key knownKey) uint32 {
	x.count++
	x.keys.Extend(x.count)
	*x.keys.At(x.count) = key
	return x.count
}

// rehash makes a table with room for so many keys.
func (x *wireIndex) rehash(keys int) {
	if x.slots != nil {
		offheap.Free(x.slots)
	}
	x.slots = offheap.Make[uint32](max(minWireSlots, 1<<bits.Len(uint(keys*3/2))))
	offheap.PreferHugePages(x.slots)
	for place := uint32(1); place <= x.count; place++ {
		i := x.home(*x.keys.At(place))
		for x.slots[i] != 0 {
			i = (i + 1) & (len(x.slots) - 1)
		}
		x.slots[i] = place
	}
}

// renumber follows a bucket to its new roster. A series that left has the number -1.
func (x *wireIndex) renumber(bucket int, numbers []int32) {
	x.rebuild(func(h handle) handle {
		switch {
		case h.bucket() != bucket:
			return h
		case numbers[h.series()] < 0:
			return 0
		}
		return newHandle(bucket, uint32(numbers[h.series()]), h.isDelta())
	})
}

// forget drops the keys of some buckets.
func (x *wireIndex) forget(buckets rowkey.BucketSet) {
	x.rebuild(func(h handle) handle {
		if buckets.Has(h.bucket()) {
			return 0
		}
		return h
	})
}

// rebuild changes each key's handle, and drops those that become zero.
func (x *wireIndex) rebuild(change func(handle) handle) {
	x.mu.Lock()
	defer x.mu.Unlock()
	old, count := x.keys, x.count
	x.keys, x.count = offheap.Array[knownKey]{}, 0
	for place := uint32(1); place <= count; place++ {
		key := *old.At(place)
		if key.handle = change(key.handle); key.handle != 0 {
			x.push(key)
		}
	}
	old.Free()
	x.rehash(int(x.count))
}

func (x *wireIndex) free() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.freeLocked()
}

func (x *wireIndex) freeLocked() {
	if x.slots != nil {
		offheap.Free(x.slots)
	}
	x.keys.Free()
	x.slots, x.count = nil, 0
}
