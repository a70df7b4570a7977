// Package memory finds the process's memory limit and tunes the garbage collector to it.
package memory

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// minGarbage is how much garbage may gather between collections. With Go's default, as much
	// as is live, a small heap is collected constantly and a large one doubles the process.
	minGarbage = 40 << 20
	// garbageShare keeps the collector's work in proportion once the heap is large.
	garbageShare = 3
	// smallestHeap is the live heap that Go assumes at least.
	smallestHeap = 4 << 20
)

// Limit returns the container's limit, or the machine's memory if that is less or there is none.
func Limit() (int64, error) {
	machine, err := memlimit.FromSystem()
	if err != nil {
		return 0, fmt.Errorf("cannot tell how much memory there is; pass --memory: %w", err)
	}
	if container, err := memlimit.FromCgroup(); err == nil {
		return int64(min(container, machine)), nil
	}
	return int64(machine), nil
}

// Govern steers the process's collector until ctx ends. It leaves alone whichever of GOGC and
// GOMEMLIMIT the environment sets.
func Govern(ctx context.Context, limit int64) {
	collected := make(chan struct{}, 1)
	collected <- struct{}{}
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	percent := knob{variable: "GOGC", set: func(v int64) int64 { return int64(debug.SetGCPercent(int(v))) }}
	ceiling := knob{variable: "GOMEMLIMIT", set: debug.SetMemoryLimit}
	for {
		select {
		case <-ctx.Done():
			return
		case <-collected:
			// Nothing refers to the new object, so its cleanup follows the next collection.
			runtime.AddCleanup(new(*byte), func(c chan struct{}) { c <- struct{}{} }, collected)
		case <-tick.C:
		}
		now := measure()
		percent.turn(gcPercent(now.live))
		ceiling.turn(goLimit(limit, now.outside))
	}
}

// knob is one of the collector's settings. Turning it stops the world, so small changes are skipped.
type knob struct {
	variable string
	set      func(int64) int64
	value    int64
}

func (k *knob) turn(to int64) {
	if change := max(to-k.value, k.value-to); change > k.value/100 && os.Getenv(k.variable) == "" {
		k.set(to)
		k.value = to
	}
}

func gcPercent(live int64) int64 {
	live = max(live, smallestHeap)
	return 100 * max(minGarbage, live/garbageShare) / live
}

// goLimit leaves room for the memory that Go does not manage, such as the head and the caches,
// and a tenth for what grows between two looks. Too low a limit would only make the collector spin.
func goLimit(limit, outside int64) int64 { return max(limit-limit/10-outside, limit/4) }

type usage struct{ live, outside int64 }

func measure() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return usage{live: value(0), outside: max(resident()-(value(1)-value(2)), 0)}
}

// resident returns the process's resident bytes, or zero where there is no /proc.
func resident() int64 {
	statm, _ := os.ReadFile("/proc/self/statm")
	var size, pages int64
	_, _ = fmt.Sscan(string(statm), &size, &pages)
	return pages * int64(os.Getpagesize())
}
