package tablet

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/tabletest"
)

func onDisk(b *testing.B, schema table.Schema) *Table {
	e, err := Open(b.TempDir(), Options{Manual: true})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, e.Close()) })
	b.ReportAllocs()
	return create(b, e, schema)
}

// sampleRows returns rows shaped like a flush: long shared prefixes, a random id, and a value whose
// first part, the timestamps, is the same in each.
func sampleRows(count int) []table.RowMutation {
	rows := noiseRows("", count, 100)
	for i := range rows {
		key := fmt.Appendf(nil, "\x00\x00\x00default\x00node_metric_%04d_seconds_total\x00node\x00host-%04d:9100\x00%c", i/1000, i/10%100, 'a'+i%10)
		rows[i].Key = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(key, rand.Uint64()), rand.Uint32())
		rows[i].Mutations[0].Version = table.VersionStep
		copy(rows[i].Mutations[0].Value, rows[0].Mutations[0].Value[:20])
	}
	return rows
}

func perItem(b *testing.B, items int, unit string) {
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*items), "ns/"+unit)
}

func BenchmarkLogAppend(b *testing.B) {
	log := onDisk(b, table.Schema{Log: true})
	rows := noiseRows("bgsequence", 16, 8<<10)
	b.SetBytes(16 * 8 << 10)
	for sequence := uint64(0); b.Loop(); sequence++ {
		for bucket, row := range rows {
			row.Key[0] = byte(bucket)
			binary.BigEndian.PutUint64(row.Key[2:], sequence)
		}
		require.NoError(b, log.Apply(b.Context(), rows))
	}
}

func BenchmarkSortedBatch(b *testing.B) {
	tb := onDisk(b, table.Schema{})
	rows := sampleRows(16_000)
	for day := uint16(0); b.Loop(); day++ {
		for _, row := range rows {
			binary.BigEndian.PutUint16(row.Key[1:], day)
		}
		require.NoError(b, tb.Apply(b.Context(), rows))
	}
	perItem(b, len(rows), "row")
	b.ReportMetric(float64(fileBytes(b, tb.engine.data))/float64(b.N*len(rows)), "diskB/row")
}

func BenchmarkScan(b *testing.B) {
	tb := onDisk(b, table.Schema{})
	rows := sampleRows(100_000)
	require.NoError(b, tb.Apply(b.Context(), rows))
	var sparse table.Scan
	for i := 0; i < len(rows); i += 100 {
		sparse.Ranges = append(sparse.Ranges, table.Range{Start: rows[i].Key, End: rows[i+10].Key})
	}
	for name, scan := range map[string]table.Scan{"all": tabletest.Everything(), "ranges": sparse, "range": {Ranges: sparse.Ranges[500:501]}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			cells := countCells(b, tb, scan)
			for b.Loop() {
				if err := tb.Scan(b.Context(), scan, func([]byte, *table.Cell) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
			perItem(b, cells, "cell")
		})
	}
}
