//go:build slow

package series_test

const pauseStride = 1
