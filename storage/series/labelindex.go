package series

import (
	"context"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/salar/salar/rowkey"
)

// labelIndex lists a label's values over a range of days, which otherwise takes the dictionary of
// every metric in every bucket. It is built on first use. After that, writes can only add to it,
// so it is kept exact by looking again at just the buckets where a series has reached a new day.
type labelIndex struct {
	mu sync.Mutex
	// seen holds each bucket's counts from just before it was last looked at.
	seen   []bucketCounts
	values []string // sorted; replaced, never changed
}

type bucketCounts struct{ arrivals, removals uint64 }

type labelIndexKey struct {
	tenant, label string
	first, last   rowkey.Day
	buckets       rowkey.BucketSet
}

const (
	maxLabelIndexes = 64
	// maxIndexedBytes keeps a label with a value for each series from taking memory for good.
	maxIndexedBytes = 1 << 20
)

type labelIndexes struct {
	mu      sync.Mutex
	indexes *simplelru.LRU[labelIndexKey, *labelIndex]
}

func (x *labelIndexes) get(key labelIndexKey) *labelIndex {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.indexes == nil {
		x.indexes, _ = simplelru.NewLRU[labelIndexKey, *labelIndex](maxLabelIndexes, nil) // Only a size of zero is an error.
	}
	index, found := x.indexes.Get(key)
	if !found {
		index = &labelIndex{}
		x.indexes.Add(key, index)
	}
	return index
}

// indexedValues returns what scan would for a query without selectors. Scan adds the values
// found in the given buckets to the set.
func (s *Store) indexedValues(ctx context.Context, q Query, buckets rowkey.BucketSet, label string, scan func(buckets *rowkey.BucketSet, first bool, found textSet) error) ([]string, error) {
	first, last := q.days()
	index := s.catalogs.labels.get(labelIndexKey{q.Tenant, label, first, last, buckets})
	index.mu.Lock()
	seen, values := index.seen, index.values
	index.mu.Unlock()

	counts := make([]bucketCounts, len(s.buckets))
	var changed rowkey.BucketSet
	for i, b := range s.buckets {
		if counts[i] = (bucketCounts{b.arrivals.Load(), b.removals.Load()}); seen != nil && counts[i].removals != seen[i].removals {
			seen, values = nil, nil
		}
	}
	for i := range counts {
		if seen == nil || counts[i] != seen[i] {
			changed.Add(i)
		}
	}
	if changed = changed.Within(buckets); changed.IsEmpty() {
		return slices.Clone(values), ctx.Err()
	}
	set, size := make(textSet, len(values)), 0
	for _, value := range values {
		set[value] = struct{}{}
	}
	if err := scan(&changed, seen == nil, set); err != nil {
		return nil, err
	}
	if len(set) > len(values) {
		values = set.sorted()
	}
	for _, value := range values {
		size += 16 + len(value)
	}
	if size <= maxIndexedBytes {
		index.mu.Lock()
		index.seen, index.values = counts, values
		index.mu.Unlock()
	}
	return slices.Clone(values), nil
}
