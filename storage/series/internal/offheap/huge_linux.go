package offheap

import "golang.org/x/sys/unix"

// PreferHugePages spares random reads of a large array their TLB misses, where the system allows.
func PreferHugePages[T any](array []T) {
	_ = unix.Madvise(bytesOf(array), unix.MADV_HUGEPAGE) // Only advice.
}
