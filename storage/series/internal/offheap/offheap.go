// Package offheap holds pointer-free arrays in mapped memory, where they do not count towards
// the collector's headroom and go back to the system the moment they are freed.
package offheap

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Make returns n zero values. T must hold no pointers. Like make, it panics without memory.
func Make[T any](n int) []T {
	var zero T
	size := n * int(unsafe.Sizeof(zero))
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		panic(fmt.Sprintf("mapping %d bytes: %v", size, err))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n)
}

// Free releases what Make returned.
func Free[T any](array []T) {
	if err := unix.Munmap(bytesOf(array)); err != nil {
		panic(fmt.Sprintf("unmapping memory: %v", err))
	}
}

func bytesOf[T any](array []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&array[0])), len(array)*int(unsafe.Sizeof(array[0])))
}

const (
	pageBits = 13
	pageSize = 1 << pageBits
)

// Array grows without moving its elements. A copy stays valid for the elements that it had.
type Array[T any] struct{ pages []*[pageSize]T }

// Has reports whether element i exists.
func (a *Array[T]) Has(i uint32) bool { return int(i>>pageBits) < len(a.pages) }

// At returns element i, which must exist.
func (a *Array[T]) At(i uint32) *T { return &a.pages[i>>pageBits][i%pageSize] }

// Extend makes element i exist.
func (a *Array[T]) Extend(i uint32) {
	for !a.Has(i) {
		a.pages = append(a.pages, (*[pageSize]T)(Make[T](pageSize)))
	}
}

// Free releases the elements of the array and of all its copies.
func (a *Array[T]) Free() {
	for _, page := range a.pages {
		Free(page[:])
	}
	a.pages = nil
}
