package promql

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/query/scan"
)

// cacheEntry is the answer of a range query, as it was at a stamp.
type cacheEntry struct {
	stamp   scan.Stamp
	start   int64
	steps   int
	remarks []string
	rows    []cachedRow
}

type cachedRow struct {
	labels labels.Labels
	values []byte
}

// read fills values, beginning at the given step.
func (r cachedRow) read(values []float64, first int) {
	for k := range values {
		values[k] = math.Float64frombits(binary.BigEndian.Uint64(r.values[8*(first+k):]))
	}
}

// encodeEntry stores the query's whole identity, so that keys that collide do no harm.
func encodeEntry(identity []byte, stamp scan.Stamp, g grid, remarks []string, t table) []byte {
	out := encoding.Encbuf{B: make([]byte, 0, int64(len(identity))+t.bytes())}
	out.PutUvarintBytes(identity)
	out.PutUvarintBytes(stamp)
	out.PutVarint64(g.Start)
	out.PutUvarint(g.Steps)
	out.PutUvarint(len(remarks))
	for _, remark := range remarks {
		out.PutUvarintStr(remark)
	}
	for _, r := range t {
		out.PutUvarint(r.labels.Len())
		r.labels.Range(func(l labels.Label) {
			out.PutUvarintStr(l.Name)
			out.PutUvarintStr(l.Value)
		})
		out.PutUvarint(8 * len(r.values))
		for _, v := range r.values {
			out.PutBEFloat64(v)
		}
	}
	return out.Get()
}

func decodeEntry(encoded, identity []byte) (entry cacheEntry, ok bool) {
	in := encoding.Decbuf{B: encoded}
	if len(encoded) == 0 || !bytes.Equal(in.UvarintBytes(), identity) {
		return entry, false
	}
	entry.stamp, entry.start, entry.steps = in.UvarintBytes(), in.Varint64(), in.Uvarint()
	for range in.Uvarint() {
		entry.remarks = append(entry.remarks, in.UvarintStr())
	}
	var builder labels.ScratchBuilder
	for in.Len() > 0 && in.Err() == nil {
		builder.Reset()
		for range in.Uvarint() {
			builder.Add(in.UvarintStr(), in.UvarintStr())
		}
		entry.rows = append(entry.rows, cachedRow{builder.Labels(), in.UvarintBytes()})
	}
	return entry, in.Err() == nil
}
