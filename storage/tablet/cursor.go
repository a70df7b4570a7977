package tablet

import (
	"bytes"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/salar/salar/storage/table"
)

// cursor reads the cells of some locality groups as one ordered stream, all at one instant.
type cursor struct {
	groups []group
	iters  []*pebble.Iterator
	// top is the iterator on the first cell, and key that cell's key; both are nil at the end.
	top *pebble.Iterator
	key []byte
	// err is the first failure. It ends the stream, since what follows could be part of a row.
	err    error
	target []byte
}

func (c *cursor) open(db *pebble.DB, rows table.Range) error {
	for _, g := range c.groups {
		span := g.span(rows)
		options := &pebble.IterOptions{LowerBound: span.Start, UpperBound: span.End, UseL6Filters: true}
		var iter *pebble.Iterator
		var err error
		if len(c.iters) == 0 {
			iter, err = db.NewIter(options)
		} else {
			iter, err = c.iters[0].Clone(pebble.CloneOptions{IterOptions: options})
		}
		if err != nil {
			return err
		}
		c.iters = append(c.iters, iter)
	}
	return nil
}

// close returns how many bytes were read from files.
func (c *cursor) close() (missed uint64, err error) {
	for _, iter := range c.iters {
		stats := iter.Stats().InternalStats
		missed += stats.BlockBytes - stats.BlockBytesInCache
		err = errors.Join(err, iter.Close())
	}
	return missed, err
}

// seek moves to the first cell at or after a row.
func (c *cursor) seek(row []byte) {
	for i, iter := range c.iters {
		c.target = c.groups[i].appendRow(c.target[:0], row)
		iter.SeekGE(c.target)
	}
	c.settle()
}

// seekOnly moves to the first cell of a row, using Bloom filters; the stream ends with that row.
func (c *cursor) seekOnly(row []byte) {
	for i, iter := range c.iters {
		c.target = c.groups[i].appendRow(c.target[:0], row)
		iter.SeekPrefixGE(c.target)
	}
	c.settle()
}

// seekColumn moves to the first cell at or after a column of a row.
func (c *cursor) seekColumn(row []byte, family string, qualifier []byte) {
	for i, iter := range c.iters {
		c.target = c.groups[i].appendCell(c.target[:0], row, family, qualifier, newestTick)
		iter.SeekGE(c.target)
	}
	c.settle()
}

// rowBefore returns the last row before end, which is empty for no bound, or nil if there is none.
// The result is valid until the cursor moves, and the next move must be a seek.
func (c *cursor) rowBefore(end []byte) (row []byte) {
	for i, iter := range c.iters {
		if len(end) == 0 {
			iter.Last()
		} else {
			c.target = c.groups[i].appendRow(c.target[:0], end)
			iter.SeekLT(c.target)
		}
		if c.valid(iter) && bytes.Compare(rowOf(iter.Key()), row) > 0 {
			row = rowOf(iter.Key())
		}
	}
	if c.err != nil {
		return nil
	}
	return row
}

func (c *cursor) next() {
	if c.top.Next() && len(c.iters) == 1 {
		c.key = c.top.Key()
		return
	}
	c.settle()
}

func (c *cursor) settle() {
	c.top, c.key = nil, nil
	for _, iter := range c.iters {
		if c.valid(iter) && (c.top == nil || compareKeys(iter.Key()[groupSize:], c.key[groupSize:]) < 0) {
			c.top, c.key = iter, iter.Key()
		}
	}
	if c.err != nil {
		c.top, c.key = nil, nil
	}
}

func (c *cursor) valid(iter *pebble.Iterator) bool {
	if iter.Valid() {
		return true
	}
	if c.err == nil {
		c.err = iter.Error()
	}
	return false
}
