package rowkey

import (
	"iter"
	"math/bits"
)

// BucketSet holds one bit for each bucket.
type BucketSet [MaxBuckets / 64]uint64

// AllBuckets returns the set of the layout's buckets.
func (l Layout) AllBuckets() (set BucketSet) {
	for bucket := range l.Buckets {
		set.Add(bucket)
	}
	return set
}

// Add puts a bucket in the set.
func (s *BucketSet) Add(bucket int) { s[bucket/64] |= 1 << (bucket % 64) }

// Has reports whether the bucket is in the set.
func (s BucketSet) Has(bucket int) bool { return s[bucket/64]&(1<<(bucket%64)) != 0 }

// IsEmpty reports whether the set has no bucket.
func (s BucketSet) IsEmpty() bool { return s == BucketSet{} }

// Len returns the number of buckets.
func (s BucketSet) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the buckets in order.
func (s BucketSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(64*i + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// With returns the buckets that are in either set.
func (s BucketSet) With(other BucketSet) BucketSet {
	for i := range s {
		s[i] |= other[i]
	}
	return s
}

// Without returns the buckets that are not in the other set.
func (s BucketSet) Without(other BucketSet) BucketSet {
	for i := range s {
		s[i] &^= other[i]
	}
	return s
}

// Within returns the buckets that are in both sets.
func (s BucketSet) Within(other BucketSet) BucketSet { return s.Without(s.Without(other)) }
