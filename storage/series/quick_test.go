//go:build !slow

package series_test

// pauseStride is the distance between the changes at which a node is paused.
const pauseStride = 5
