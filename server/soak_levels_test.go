package server

import (
	"runtime"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
	"slices"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// level is how much of a resource is in use, and how much more may be later: a share, plus some.
type level struct {
	name               string
	value, share, plus float64
}

func (s *soak) requireLevel(settled, final []level) {
	require.Len(s.t, final, len(settled))
	for i, was := range settled {
		s.t.Logf("%-28s %10.0f %10.0f", was.name, was.value, final[i].value)
		assert.LessOrEqual(s.t, final[i].value, was.value*(1+was.share)+was.plus, "%s grew from %.0f", was.name, was.value)
	}
}

func (s *soak) levels() []level {
	tablets, err := s.engine.Status(s.t.Context())
	require.NoError(s.t, err)
	// Caches are filled alike each time, and the engine's hour of load history is filled with idleness.
	s.flush()
	s.check(s.fleets...)
	for range 360 {
		require.NoError(s.t, s.engine.Balance(s.t.Context()))
	}
	s.client.CloseIdleConnections()
	exposed, own := s.ownMetrics()
	return slices.Concat(s.cellLevels(), s.processLevels(own["salar_engine_memtable_bytes"]), []level{
		{"disk bytes", s.diskBytes(), 0.3, 32 << 10},
		{"tablets", float64(len(tablets)), 0, 2},
		{"tenants", float64(len(s.store.Tenants())), 0, 1},
		{"own metrics", exposed, 0, 4},
		{"bytes of series and metadata", own["salar_store_series_bytes"], 0.2, 0},
		{"bytes of cached catalogs", own["salar_store_catalog_cache_bytes"], 0.3, 32 << 10},
	})
}

func (s *soak) diskBytes() (size float64) {
	for _, data := range contents(s.t, s.dir) {
		size += float64(len(data))
	}
	return size
}

// ownMetrics counts the server's own series, and adds up its gauges by name.
func (s *soak) ownMetrics() (count float64, gauges map[string]float64) {
	families, err := s.metrics.registry.Gather()
	require.NoError(s.t, err)
	gauges = map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			count++
			gauges[family.GetName()] += metric.GetGauge().GetValue()
		}
	}
	return count, gauges
}

// cellLevels counts the cells of each table. A delta series keeps one total for more than a year
// after its last point, so the newest of each is left out.
func (s *soak) cellLevels() (levels []level) {
	schemas, err := s.engine.Schemas(s.t.Context(), "")
	require.NoError(s.t, err)
	for _, schema := range schemas {
		cells, lastSeries := 0.0, ""
		scanTable(s.t, s.engine, schema.Name, func(row []byte, _ *table.Cell) {
			if schema.Name == series.TotalsTable && string(row[:len(row)-2]) != lastSeries {
				lastSeries = string(row[:len(row)-2])
			} else {
				cells++
			}
		})
		levels = append(levels, level{"cells in " + schema.Name, cells, 0.25, 10})
	}
	return levels
}

// processLevels leaves out Pebble's memtables, which grow in large steps up to a fixed size.
func (s *soak) processLevels(memtables float64) []level {
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	memory := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/objects:objects"}, {Name: "/memory/classes/total:bytes"}}
	runtimemetrics.Read(memory)
	// With cgo they are off the heap, where C's threads and allocator map memory too.
	build, _ := debug.ReadBuildInfo()
	pureGo := slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"})
	if !pureGo {
		memtables = 0
	}
	levels := []level{
		{"heap bytes", float64(memory[0].Value.Uint64()) - memtables, 0, 1 << 20},
		{"heap objects", float64(memory[1].Value.Uint64()), 0, 3000},
		{"goroutines", float64(runtime.NumGoroutine()), 0, 6},
	}
	if runtime.GOOS != "linux" {
		return levels
	}
	self, err := procfs.Self()
	require.NoError(s.t, err)
	status, err := self.NewStatus()
	require.NoError(s.t, err)
	files, err := self.FileDescriptorsLen()
	require.NoError(s.t, err)
	levels = append(levels, level{"open files", float64(files), 0, 8})
	if pureGo {
		levels = append(levels, level{"bytes mapped off the heap", float64(status.VmData) - float64(memory[2].Value.Uint64()), 0, 1 << 20})
	}
	return levels
}
