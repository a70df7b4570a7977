package series

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/exemplar"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

// rewriter merges the versions of rows, and can leave out a stretch of time. It overwrites the
// highest version that it read and deletes the lower ones, in one atomic mutation for each row.
type rewriter struct {
	// bound is the highest version to touch. Those above may be half-flushed, or newer than a deletion.
	bound int64
	// dropFrom and dropTo, both included, are the times to leave out.
	dropFrom, dropTo int64
	// survivor, if set, is told of each row that still has cells.
	survivor func(key []byte)

	out     cellWriter
	key     []byte
	cells   []heldCell
	data    []byte
	decoder codec.Decoder
	sorter  sorter
	samples codec.Samples
}

type heldCell struct {
	exemplars bool
	lane      lane
	version   int64
	part      int
	value     span
}

func (s *Store) newRewriter(bound generationID) *rewriter {
	r := &rewriter{bound: bound.version(), dropFrom: math.MaxInt64, dropTo: math.MinInt64}
	r.out.table = s.tables.samples
	return r
}

// step rewrites about a batch of rows and returns the ranges that are left. The caller holds
// the bucket's maintenance lock.
func (r *rewriter) step(ctx context.Context, ranges []table.Range) (left []table.Range, err error) {
	r.key, r.cells, r.data = r.key[:0], r.cells[:0], r.data[:0]
	read := 0
	err = r.out.table.Scan(ctx, table.Scan{Ranges: ranges, Background: true}, func(row []byte, cell *table.Cell) error {
		if !bytes.Equal(row, r.key) {
			if err := r.finishRow(); err != nil {
				return err
			}
			if r.out.full() || read > 16*batchBytes {
				left = rangesFrom(ranges, row)
				return table.ErrStopScan
			}
			r.key = append(r.key[:0], row...)
		}
		read += len(row) + len(cell.Value)
		r.hold(cell)
		return nil
	})
	if err == nil {
		err = r.finishRow()
	}
	if err != nil {
		return nil, fmt.Errorf("rewriting rows: %w", err)
	}
	return left, r.out.flush(ctx)
}

// rangesFrom cuts sorted ranges at a key that lies in one of them.
func rangesFrom(ranges []table.Range, key []byte) []table.Range {
	i := slices.IndexFunc(ranges, func(r table.Range) bool { return len(r.End) == 0 || bytes.Compare(key, r.End) < 0 })
	ranges[i].Start = bytes.Clone(key)
	return ranges[i:]
}

func (r *rewriter) hold(cell *table.Cell) {
	held := heldCell{exemplars: cell.Family == exemplarFamily, version: cell.Version}
	held.lane, held.part = splitQualifier(cell.Qualifier)
	r.data = append(r.data, cell.Value...)
	held.value = span{len(r.data) - len(cell.Value), len(r.data)}
	r.cells = append(r.cells, held)
}

func (r *rewriter) finishRow() error {
	cells, survives := r.cells, false
	defer func() { r.cells, r.data = r.cells[:0], r.data[:0] }()
	if i := slices.IndexFunc(cells, func(c heldCell) bool { return c.version > r.bound }); i >= 0 {
		cells, survives = slices.DeleteFunc(cells, func(c heldCell) bool { return c.version > r.bound }), true
	}
	slices.SortFunc(cells, func(a, b heldCell) int {
		if a.exemplars != b.exemplars {
			return strings.Compare(a.family(), b.family())
		}
		return cmp.Or(cmp.Compare(a.lane, b.lane), cmp.Compare(a.version, b.version), a.part-b.part)
	})
	for len(cells) > 0 {
		n := 1
		for n < len(cells) && cells[n].exemplars == cells[0].exemplars && cells[n].lane == cells[0].lane {
			n++
		}
		left, err := r.rewriteLane(cells[:n])
		if err != nil {
			return fmt.Errorf("row %q: %w", r.key, err)
		}
		cells, survives = cells[n:], survives || left
	}
	if survives && r.survivor != nil {
		r.survivor(r.key)
	}
	return nil
}

func (c heldCell) family() string {
	if c.exemplars {
		return exemplarFamily
	}
	return chunkFamily
}

// rewriteLane takes one lane's cells in one family, oldest first, and reports whether any are left.
func (r *rewriter) rewriteLane(cells []heldCell) (left bool, err error) {
	top := cells[len(cells)-1]
	if cells[0].version == top.version && r.dropFrom > r.dropTo {
		return true, nil
	}
	rewrite := r.rewriteSamples
	if top.exemplars {
		rewrite = r.rewriteExemplars
	}
	r.out.startRow(r.key)
	parts, err := rewrite(cells)
	if err != nil || parts == untouched {
		return true, err
	}
	for _, c := range cells {
		if c.version != top.version || c.part >= parts {
			r.out.remove(c.family(), c.lane, c.part, c.version)
		}
	}
	return parts > 0, nil
}

// untouched stands for the number of cells written when there was nothing to change.
const untouched = -1

func (r *rewriter) rewriteSamples(cells []heldCell) (parts int, err error) {
	r.samples.Reset()
	top := cells[len(cells)-1]
	whole := cells[0].version == top.version
	for _, c := range cells {
		chunk := c.value.of(r.data)
		mint, maxt, err := codec.Bounds(chunk)
		switch {
		case err != nil:
		case maxt < r.dropFrom || mint > r.dropTo:
			err = r.decoder.Decode(&r.samples, chunk, mint, maxt)
		default:
			if whole = false; mint < r.dropFrom {
				err = r.decoder.Decode(&r.samples, chunk, mint, r.dropFrom-1)
			}
			if err == nil && maxt > r.dropTo {
				err = r.decoder.Decode(&r.samples, chunk, r.dropTo+1, maxt)
			}
		}
		if err != nil {
			return 0, corrupt("samples", err)
		}
	}
	if whole {
		return untouched, nil
	}
	r.sorter.settle(&r.samples, top.lane)
	return r.out.putSamples(top.lane, top.version, &r.samples), nil
}

func (r *rewriter) rewriteExemplars(cells []heldCell) (parts int, err error) {
	var all []exemplar.Exemplar
	for _, c := range cells {
		if all, err = appendExemplars(all, c.value.of(r.data), math.MinInt64, math.MaxInt64); err != nil {
			return 0, err
		}
	}
	top, count := cells[len(cells)-1], len(all)
	all = slices.DeleteFunc(all, func(e exemplar.Exemplar) bool { return r.dropFrom <= e.Ts && e.Ts <= r.dropTo })
	if len(all) == count && cells[0].version == top.version {
		return untouched, nil
	}
	return r.out.putExemplars(top.lane, top.version, settleExemplars(all)), nil
}
