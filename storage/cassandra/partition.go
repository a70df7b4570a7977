package cassandra

import (
	"bytes"
	"crypto/rand"
	"hash/crc32"
	"slices"
	"sort"
	"strconv"

	"github.com/salar/salar/storage/table"
)

// partition is a range of rows. Its id is never used again, so once it has been retired with the
// highest timestamp it stays empty, whatever writes arrive late.
type partition struct {
	ID string
	table.Range
	// Floor is the highest epoch that wrote to its ancestors. Their timestamps and tombstones were
	// not copied, so writes at lower epochs are refused.
	Floor uint32 `json:",omitempty"`
	// Copies name the attempts to replace it. With any, it is sealed: a write to it may be lost.
	Copies []string `json:",omitempty"`
}

func newID() string { return rand.Text()[:20] }

// maxChildren bounds the ids that an attempt can use, so that they are known even if it dies.
const maxChildren = 8

func childID(attempt string, number int) string { return attempt + "." + strconv.Itoa(number) }

// remains returns the ids that are garbage once the partition has left the directory.
func (p *partition) remains(winner string) []string {
	ids := []string{p.ID}
	for _, attempt := range p.Copies {
		for number := 0; number < maxChildren && attempt != winner; number++ {
			ids = append(ids, childID(attempt, number))
		}
	}
	return ids
}

// lanesOf returns the CQL partitions of an id.
func (t *Table) lanesOf(id string) []string {
	lanes := make([]string, t.lanes)
	for i := range lanes {
		lanes[i] = id + "/" + strconv.Itoa(i)
	}
	return lanes
}

// laneOf returns an index into lanesOf.
func (t *Table) laneOf(key []byte) int {
	if t.lanes == 1 {
		return 0
	}
	return int(crc32.ChecksumIEEE(key) % uint32(t.lanes))
}

// partitions are sorted and disjoint. The gaps between them hold no rows.
type partitions []partition

// search returns the first partition that ends after key, and whether it holds key.
func (ps partitions) search(key []byte) (index int, found bool) {
	index = sort.Search(len(ps), func(i int) bool { return ps[i].EndsAfter(key) })
	return index, index < len(ps) && ps[index].Contains(key)
}

// indexOf returns where p is now, or -1.
func (ps partitions) indexOf(p *partition) int {
	if i, found := ps.search(p.Start); found && ps[i].ID == p.ID {
		return i
	}
	return -1
}

// cover adds a partition for the gap that holds key, if one does. It ends with the declared prefix,
// so that dropping the prefix deletes whole partitions.
func (ps partitions) cover(key []byte, prefix int) partitions {
	i, found := ps.search(key)
	if found {
		return ps
	}
	keys := table.RowRange(bytes.Clone(key))
	if prefix = max(prefix, 1); len(key) >= prefix {
		keys = table.PrefixRange(keys.Start[:prefix])
	}
	if i > 0 {
		keys = intersect(keys, table.Range{Start: ps[i-1].End})
	}
	if i < len(ps) {
		keys = intersect(keys, table.Range{End: ps[i].Start})
	}
	return slices.Insert(ps, i, partition{ID: newID(), Range: keys})
}

func intersect(a, b table.Range) table.Range {
	if bytes.Compare(b.Start, a.Start) > 0 {
		a.Start = b.Start
	}
	if len(b.End) > 0 && a.EndsAfter(b.End) {
		a.End = b.End
	}
	return a
}

func isEmpty(r table.Range) bool { return !r.EndsAfter(r.Start) }

func includes(outer, inner table.Range) bool {
	both := intersect(outer, inner)
	return bytes.Equal(both.Start, inner.Start) && bytes.Equal(both.End, inner.End)
}

// clip returns the parts of sorted ranges that lie within bounds.
func clip(ranges []table.Range, bounds table.Range) (within []table.Range) {
	first := sort.Search(len(ranges), func(i int) bool { return ranges[i].EndsAfter(bounds.Start) })
	for _, r := range ranges[first:] {
		if !bounds.EndsAfter(r.Start) {
			break
		}
		if r = intersect(r, bounds); !isEmpty(r) {
			within = append(within, r)
		}
	}
	return within
}

// firstBytes returns the directories that sorted ranges reach into.
func firstBytes(ranges []table.Range) (firsts []byte) {
	next := 0
	for _, r := range ranges {
		if len(r.Start) > 0 {
			next = max(next, int(r.Start[0]))
		}
		for ; next < 256 && r.EndsAfter([]byte{byte(next)}); next++ {
			firsts = append(firsts, byte(next))
		}
	}
	return firsts
}
