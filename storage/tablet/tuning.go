package tablet

import (
	"math"
	"runtime"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/salar/salar/storage/table"
)

const (
	bottomLevel = 6
	// smallProfile names the compression of the bottom level in each file's properties.
	smallProfile = "Small"
)

func commonOptions() *pebble.Options {
	o := &pebble.Options{
		Comparer:           newComparer(),
		FormatMajorVersion: pebble.FormatTableFormatV6,
		// Past this size Pebble rewrites the manifest whenever it has about doubled.
		MaxManifestFileSize:         1 << 10,
		MemTableSize:                8 << 20,
		MemTableStopWritesThreshold: 3,
	}
	// Row blocks compress better than columnar ones, whose offsets zstd cannot shrink.
	o.Experimental.EnableColumnarBlocks = func() bool { return false }
	o.Experimental.ReadSamplingMultiplier = -1
	return o
}

// dataOptions tune the store of ordinary tables.
func dataOptions(cache *pebble.Cache) *pebble.Options {
	o := commonOptions()
	o.Cache = cache
	// Level 0 is compacted at eight overlapping files. Sooner would rewrite a day's rows after
	// nearly every flush, although merging their versions rewrites them anyway.
	o.L0CompactionThreshold = 16
	o.L0StopWritesThreshold = 64
	o.LBaseMaxBytes = 256 << 20
	o.TargetFileSizes[0] = 8 << 20
	o.CompactionConcurrencyRange = func() (int, int) { return 1, max(1, runtime.GOMAXPROCS(0)/4) }
	o.Experimental.SpanPolicyFunc = func(key []byte) (pebble.SpanPolicy, []byte, error) {
		// No file holds two locality groups.
		g := groupOf(key)
		policy := pebble.SpanPolicy{PreferFastCompression: g&groupFast != 0, DisableValueSeparationBySuffix: true}
		return policy, (g + 1).appendRow(nil, nil), nil
	}
	o.Levels[0] = pebble.LevelOptions{
		BlockSize:            32 << 10,
		IndexBlockSize:       256 << 10,
		BlockRestartInterval: 32,
		Compression:          func() *sstable.CompressionProfile { return sstable.FastestCompression },
		FilterPolicy:         optionalBloom{bloom.FilterPolicy(10)},
	}
	small := *sstable.ZstdCompression
	// Chunks are entropy-coded already: level 3 takes twice the CPU to save 1 to 3% more.
	small.Name, small.DataBlocks.Level, small.MinReductionPercent = smallProfile, 1, 2
	o.Levels[bottomLevel].BlockSize = 64 << 10
	o.Levels[bottomLevel].Compression = func() *sstable.CompressionProfile { return &small }
	return o
}

// logOptions tune the store of log tables, whose files are written once and dropped whole.
func logOptions() *pebble.Options {
	o := commonOptions()
	o.CacheSize = 1 << 20
	o.MaxOpenFiles = 128
	o.DisableAutomaticCompactions = true
	o.DisableTableStats = true
	o.L0StopWritesThreshold = math.MaxInt32
	o.TargetFileSizes[0] = 64 << 20
	o.FlushSplitBytes = 1 << 40
	o.Experimental.SpanPolicyFunc = func(key []byte) (pebble.SpanPolicy, []byte, error) {
		// A file holds rows with one first byte. Each such run grows at its end, so files never
		// overlap, and dropping one run's rows frees files without waiting for the others.
		row := rowOf(key)
		return pebble.SpanPolicy{DisableValueSeparationBySuffix: true}, groupOf(key).span(table.PrefixRange(row[:min(1, len(row))])).End, nil
	}
	o.Levels[0] = pebble.LevelOptions{
		BlockSize:   128 << 10,
		Compression: func() *sstable.CompressionProfile { return sstable.NoCompression },
	}
	return o
}

// optionalBloom keeps Bloom filters only for the groups that ask for them.
type optionalBloom struct{ pebble.FilterPolicy }

func (p optionalBloom) Name() string { return "salar.bloom" }

func (p optionalBloom) MayContain(kind pebble.FilterType, filter, key []byte) bool {
	return groupOf(key)&groupBloom == 0 || p.FilterPolicy.MayContain(kind, filter, key)
}

func (p optionalBloom) NewWriter(kind pebble.FilterType) pebble.FilterWriter {
	return optionalBloomWriter{p.FilterPolicy.NewWriter(kind)}
}

type optionalBloomWriter struct{ pebble.FilterWriter }

func (w optionalBloomWriter) AddKey(key []byte) {
	if groupOf(key)&groupBloom != 0 {
		w.FilterWriter.AddKey(key)
	}
}
