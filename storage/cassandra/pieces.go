package cassandra

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/salar/salar/storage/table"
)

// Cassandra refuses a write of over 16 MiB. So the values of a large write are stored first, as
// pieces, and the row's own atomic write holds references to them. A piece is a row of the same
// partition whose key lies outside its range. It stays until the partition is retired, so a
// reference that a reader holds leads to the right bytes or shows that the partition is gone.
const (
	// maxInlineBytes bounds what is left of a write to one row once its values have moved out.
	maxInlineBytes = 15 << 20
	spillAbove     = 4 << 20
	// smallValue is too small to be worth a piece.
	smallValue = 1 << 10
	pieceBytes = 1 << 20
	// A reference is a random name and a count of pieces.
	nameBytes      = 16
	referenceBytes = nameBytes + 2
	// referenceLabel marks a cell whose value is a reference. No such cell leaves the engine.
	referenceLabel = "reference"
)

// inlineSize returns what a cell adds to a write that has been spilled.
func inlineSize(qualifier, value []byte) int {
	if len(value) > smallValue {
		return cellFraming + len(qualifier) + referenceBytes
	}
	return cellFraming + len(qualifier) + len(value)
}

func pieceKey(row, reference []byte, number int) raw {
	return binary.BigEndian.AppendUint16(append(raw{row[0] ^ 0x80}, reference[:nameBytes]...), uint16(number))
}

// spill adds the pieces of a large row to a batcher, and puts references in its cells.
// It returns the weight of the pieces.
func (t *Table) spill(pieces *batcher, lane string, row []byte, cells []table.Cell) (weight int64) {
	var size int
	for i := range cells {
		size += len(cells[i].Value)
	}
	for i := 0; i < len(cells) && size > spillAbove; i++ {
		c := &cells[i]
		if len(c.Value) <= smallValue {
			continue
		}
		reference, count := make([]byte, nameBytes, referenceBytes), 0
		rand.Read(reference)
		for piece := range slices.Chunk(c.Value, pieceBytes) {
			set := t.encode([]table.Cell{{Family: c.Family, Value: piece}}, true)
			pieces.add(statement{t.cql.add, []any{copyStamp, set[0], set[1], lane, pieceKey(row, reference, count)}})
			count, weight = count+1, weight+set.cellsWeight()
		}
		c.Value, c.Label = binary.BigEndian.AppendUint16(reference, uint16(count)), referenceLabel
	}
	return weight
}

// gather replaces a record's references by their values. It reports false if the partition has
// been retired since the record was read.
func (t *Table) gather(ctx context.Context, id string, r *record) (present bool, err error) {
	cells, err := t.decode(nil, r)
	if err != nil {
		return false, err
	}
	type piece struct {
		key   raw
		of    *table.Cell
		value []byte
	}
	var pieces []*piece
	for i := range cells {
		if c := &cells[i]; c.Label == referenceLabel {
			for number := range int(binary.BigEndian.Uint16(c.Value[nameBytes:])) {
				pieces = append(pieces, &piece{key: pieceKey(r.key, c.Value, number), of: c})
			}
			c.Value, c.Label = nil, ""
		}
	}
	err = each(ctx, pieces, func(ctx context.Context, p *piece) error {
		found, err := t.selectRecords(ctx, gocql.Quorum, allCells, "id = ? AND key = ?", t.lanesOf(id)[0], p.key)
		if err != nil || len(found) == 0 {
			return err
		}
		stored, err := t.decode(nil, &found[0])
		if len(stored) == 1 {
			p.value = stored[0].Value
		}
		return err
	})
	if err != nil {
		return false, err
	}
	for _, p := range pieces {
		if p.value == nil {
			return false, t.expectRetired(ctx, id, r.key)
		}
		p.of.Value, p.value = append(p.of.Value, p.value...), nil
	}
	r.columns, r.spilled = t.encode(cells, true), true
	return true, nil
}

func (t *Table) expectRetired(ctx context.Context, id string, row []byte) error {
	if err := t.directories.refresh(ctx, row[0]); err != nil {
		return err
	}
	if slices.ContainsFunc(t.directories.cached(row[0]).Partitions, func(p partition) bool { return p.ID == id }) {
		return fmt.Errorf("%w: a piece of row %q of table %q is missing", table.ErrCorrupt, row, t.schema.Name)
	}
	return nil
}
