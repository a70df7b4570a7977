package series

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/salar/salar/rowkey"
)

// fewIDs are quicker to search than to hash.
const fewIDs = 16

// idIndex numbers ids in the order in which they are added. The zero value is empty.
type idIndex struct {
	ids   []rowkey.ID
	slots []int32 // open addressing: a number plus one
	seed  maphash.Seed
}

// find returns the number of an id, or the next number if it has none.
func (x *idIndex) find(id rowkey.ID) int32 {
	if x.slots == nil {
		if at := slices.Index(x.ids, id); at >= 0 {
			return int32(at)
		}
	} else if slot := *x.slot(id); slot != 0 {
		return slot - 1
	}
	return int32(len(x.ids))
}

// reserve makes room for so many ids in all.
func (x *idIndex) reserve(count int) {
	if x.ids = slices.Grow(x.ids, max(0, count-len(x.ids))); count <= fewIDs || 2*count <= len(x.slots) {
		return
	}
	x.slots, x.seed = make([]int32, 1<<bits.Len(uint(2*count))), maphash.MakeSeed()
	for i, id := range x.ids {
		*x.slot(id) = int32(i + 1)
	}
}

// add takes an id that is new.
func (x *idIndex) add(id rowkey.ID) {
	x.reserve(len(x.ids) + 1)
	if x.ids = append(x.ids, id); x.slots != nil {
		*x.slot(id) = int32(len(x.ids))
	}
}

func (x *idIndex) slot(id rowkey.ID) *int32 {
	mask := uint64(len(x.slots) - 1)
	for i := maphash.Comparable(x.seed, binary.LittleEndian.Uint64(id[:])); ; i++ {
		if slot := &x.slots[i&mask]; *slot == 0 || x.ids[*slot-1] == id {
			return slot
		}
	}
}
