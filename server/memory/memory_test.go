package memory

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGarbageAllowed(t *testing.T) {
	for live, want := range map[int64]int64{4: 40, 30: 40, 120: 40, 3000: 1000} {
		require.InEpsilon(t, want<<20, live<<20*gcPercent(live<<20)/100, 0.02)
	}
	require.EqualValues(t, 1000, gcPercent(0), "before the first collection")
}

func TestGoLimitAllowsForOutsideMemory(t *testing.T) {
	require.EqualValues(t, 900, goLimit(1000, 0))
	require.EqualValues(t, 600, goLimit(1000, 300))
	require.EqualValues(t, 250, goLimit(1000, 950))
}

func TestGovernFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { Govern(ctx, 1<<30); close(done) }()
	defer func() { stop(); <-done }()

	awaitPercent := func(want uint64) {
		require.Eventually(t, func() bool {
			runtime.GC()
			sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(sample)
			return sample[0].Value.Uint64() == want
		}, time.Minute, 10*time.Millisecond)
	}
	large := make([]byte, 200<<20)
	awaitPercent(33)
	runtime.KeepAlive(large)
	awaitPercent(1000)
	require.Less(t, debug.SetMemoryLimit(-1), int64(1<<30))
}
