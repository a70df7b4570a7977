package series

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

const batchBytes = 4 << 20

// rowBatch gathers row mutations, copying their bytes, and applies them in key order.
type rowBatch struct {
	table     table.Table
	data      []byte
	rows      []batchRow
	mutations []batchMutation

	applied  []table.RowMutation
	expanded []table.Mutation
}

// span is a stretch of a buffer that may still move as it grows.
type span struct{ start, end int }

func (s span) of(data []byte) []byte { return data[s.start:s.end:s.end] }

type batchRow struct {
	key, mutations span
}

type batchMutation struct {
	op               table.Op
	family           string
	version          int64
	qualifier, value span
}

func (b *rowBatch) hold(data []byte) span {
	b.data = append(b.data, data...)
	return span{len(b.data) - len(data), len(b.data)}
}

// startRow names the row of the mutations that follow.
func (b *rowBatch) startRow(key []byte) {
	b.rows = append(b.rows, batchRow{key: b.hold(key), mutations: span{len(b.mutations), len(b.mutations)}})
}

func (b *rowBatch) endsWith(key []byte) bool {
	return len(b.rows) > 0 && bytes.Equal(b.rows[len(b.rows)-1].key.of(b.data), key)
}

func (b *rowBatch) set(family string, l lane, part int, version int64, value []byte) {
	b.add(batchMutation{op: table.SetCell, family: family, version: version, value: b.hold(value)}, l, part)
}

func (b *rowBatch) remove(family string, l lane, part int, version int64) {
	b.add(batchMutation{op: table.DeleteVersion, family: family, version: version}, l, part)
}

func (b *rowBatch) add(m batchMutation, l lane, part int) {
	m.qualifier.start = len(b.data)
	b.data = l.appendQualifier(b.data, part)
	m.qualifier.end = len(b.data)
	b.mutations = append(b.mutations, m)
	b.rows[len(b.rows)-1].mutations.end++
}

// full counts each mutation's own weight, since many are far smaller than what describes them.
func (b *rowBatch) full() bool { return len(b.data)+256*len(b.mutations) >= batchBytes }

func (b *rowBatch) flush(ctx context.Context) error {
	if len(b.mutations) == 0 {
		b.data, b.rows = b.data[:0], b.rows[:0]
		return nil
	}
	byKey := func(x, y batchRow) int { return bytes.Compare(x.key.of(b.data), y.key.of(b.data)) }
	if !slices.IsSortedFunc(b.rows, byKey) {
		slices.SortFunc(b.rows, func(x, y batchRow) int {
			if order := byKey(x, y); order != 0 {
				return order
			}
			return x.key.start - y.key.start
		})
	}
	b.applied, b.expanded = b.applied[:0], slices.Grow(b.expanded[:0], len(b.mutations))
	for _, row := range b.rows {
		key, first := row.key.of(b.data), len(b.expanded)
		if n := len(b.applied); n > 0 && bytes.Equal(b.applied[n-1].Key, key) {
			first -= len(b.applied[n-1].Mutations)
			b.applied = b.applied[:n-1]
		}
		for _, m := range b.mutations[row.mutations.start:row.mutations.end] {
			b.expanded = append(b.expanded, table.Mutation{
				Op: m.op, Family: m.family, Qualifier: m.qualifier.of(b.data), Version: m.version, Value: m.value.of(b.data),
			})
		}
		if len(b.expanded) > first {
			b.applied = append(b.applied, table.RowMutation{Key: key, Mutations: b.expanded[first:]})
		}
	}
	b.data, b.rows, b.mutations = b.data[:0], b.rows[:0], b.mutations[:0]
	if err := b.table.Apply(ctx, b.applied); err != nil {
		return fmt.Errorf("writing %d rows: %w", len(b.applied), err)
	}
	return nil
}

// cellWriter encodes one lane's points for one day into the cells of the batch's current row.
type cellWriter struct {
	rowBatch
	encoder codec.Encoder
	value   []byte
}

// maxChunkSamples keeps a chunk of floats within a cell whatever its values.
const maxChunkSamples = 40_000

// putSamples returns the number of cells that the samples took.
func (w *cellWriter) putSamples(l lane, version int64, samples *codec.Samples) (parts int) {
	for start, n := 0, maxChunkSamples; start < samples.Len(); {
		n = min(n, samples.Len()-start)
		part := samples.Slice(start, start+n)
		if w.value = w.encoder.AppendChunk(w.value[:0], &part); len(w.value) > maxCellBytes && n > 1 {
			n /= 2
			continue
		}
		w.set(chunkFamily, l, parts, version, w.value)
		start, parts = start+n, parts+1
	}
	return parts
}

// putExemplars returns the number of cells that the exemplars took.
func (w *cellWriter) putExemplars(l lane, version int64, exemplars []exemplar.Exemplar) (parts int) {
	w.value = w.value[:0]
	for i, e := range exemplars {
		if w.value = codec.AppendExemplar(w.value, e); len(w.value) >= maxCellBytes || i == len(exemplars)-1 {
			w.set(exemplarFamily, l, parts, version, w.value)
			w.value, parts = w.value[:0], parts+1
		}
	}
	return parts
}
