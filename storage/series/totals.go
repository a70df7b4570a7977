package series

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/prometheus/prometheus/tsdb/encoding"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/table"
)

// The totals table has a row for each delta series and day, newest first, so that what a series
// had added up before a day is one short scan away, however long its history.

// deltaSeries names a series by its bucket and the part of its row key after the day.
type deltaSeries struct {
	bucket int
	key    string
}

type changedDeltas struct {
	deltaSeries
	days []rowkey.Day // sorted
}

func (d deltaSeries) totalsPrefix() []byte { return append([]byte{byte(d.bucket)}, d.key...) }

func (d deltaSeries) totalsKey(day rowkey.Day) []byte {
	return binary.BigEndian.AppendUint16(d.totalsPrefix(), ^uint16(day))
}

func (t dayTotal) encode() []byte {
	data := binary.AppendUvarint(binary.AppendUvarint(nil, t.points), uint64(t.day.End()-t.lastEnd))
	for _, sum := range [...]total{t.own, t.through} {
		var h []byte
		if sum.histogram != nil {
			h = codec.AppendHistogram(nil, codec.Histogram{Float: sum.histogram})
		}
		data = appendString(binary.BigEndian.AppendUint64(data, math.Float64bits(sum.value)), string(h))
	}
	return data
}

func decodeDayTotal(row, value []byte) (dayTotal, error) {
	d := encoding.Decbuf{B: value}
	t := dayTotal{day: rowkey.Day(^binary.BigEndian.Uint16(row[len(row)-2:])), points: d.Uvarint64()}
	t.lastEnd = t.day.End() - int64(d.Uvarint64())
	for _, sum := range [...]*total{&t.own, &t.through} {
		sum.value = d.Be64Float64()
		if encoded := d.UvarintBytes(); len(encoded) > 0 {
			h, _, err := codec.ReadHistogram(encoded)
			if err != nil {
				return t, corrupt("a delta total", err)
			}
			sum.histogram = h.ToFloat()
		}
	}
	if d.Err() != nil {
		return t, corrupt("a delta total", d.Err())
	}
	return t, nil
}

// readTotals returns the series' totals from first to last, behind the newest one before them.
func (s *Store) readTotals(ctx context.Context, series deltaSeries, first, last rowkey.Day) (totals []dayTotal, err error) {
	rows := table.Range{Start: series.totalsKey(last), End: table.PrefixRange(series.totalsPrefix()).End}
	err = s.tables.totals.Scan(ctx, table.Scan{Ranges: []table.Range{rows}}, func(row []byte, cell *table.Cell) error {
		t, err := decodeDayTotal(row, cell.Value)
		if totals = append(totals, t); err == nil && t.day < first {
			return table.ErrStopScan
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading delta totals: %w", err)
	}
	slices.Reverse(totals)
	return totals, nil
}

// retally puts fresh sums, which are sorted, in place of stored ones, and carries them forward.
// Unless they are known to be whole, a day with fewer points than before has expired and keeps its sum.
func retally(stored, fresh []dayTotal, whole bool) []dayTotal {
	for _, sum := range fresh {
		at, found := slices.BinarySearchFunc(stored, sum.day, func(t dayTotal, day rowkey.Day) int { return int(t.day) - int(day) })
		switch {
		case !found:
			stored = slices.Insert(stored, at, sum)
		case whole && stored[at].points != folded || sum.points >= stored[at].points:
			stored[at] = sum
		}
	}
	var carried total
	for i := range stored {
		if stored[i].day >= fresh[0].day {
			stored[i].through = carried.plus(stored[i].own)
		}
		carried = stored[i].through
	}
	return stored
}

// readDeltas appends the stored points of a series on one day.
func (s *Store) readDeltas(ctx context.Context, dst *codec.Samples, decoder *codec.Decoder, series deltaSeries, day rowkey.Day) error {
	return readDeltaLane(ctx, s.tables.samples, dst, decoder, append(rowkey.AppendDay(nil, series.bucket, day), series.key...), deltaLane, day)
}

func readDeltaLane(ctx context.Context, from table.Table, dst *codec.Samples, decoder *codec.Decoder, key []byte, wanted lane, day rowkey.Day) error {
	scan := table.Scan{Ranges: []table.Range{table.RowRange(key)}, Families: []string{chunkFamily}}
	return from.Scan(ctx, scan, func(_ []byte, cell *table.Cell) error {
		if l, _ := splitQualifier(cell.Qualifier); l != wanted {
			return nil
		}
		if err := decoder.Decode(dst, cell.Value, day.Start(), day.End()); err != nil {
			return corrupt("deltas", err)
		}
		return nil
	})
}

// occasion is what has changed a series' days.
type occasion uint8

const (
	afterFlush occasion = iota
	afterDeletion
	// afterRollUp is for days whose rollups have joined late points to those that had expired.
	afterRollUp
)

// updateTotals sums the changed days afresh from their rows, so a retry cannot count twice.
func (s *Store) updateTotals(ctx context.Context, changed []changedDeltas, when occasion) error {
	var (
		decoder codec.Decoder
		sorter  sorter
		points  codec.Samples
	)
	out := rowBatch{table: s.tables.totals}
	for _, series := range changed {
		var fresh []dayTotal
		for _, day := range series.days {
			points.Reset()
			if err := s.readDeltas(ctx, &points, &decoder, series.deltaSeries, day); err != nil {
				return err
			}
			if sorter.settle(&points, deltaLane); when == afterRollUp || when == afterDeletion && points.Len() == 0 {
				points.Reset()
				if err := s.readRolledDeltas(ctx, &points, &decoder, series.deltaSeries, day); err != nil {
					return err
				}
			}
			fresh = append(fresh, sumDay(day, &points))
		}
		stored, err := s.readTotals(ctx, series.deltaSeries, fresh[0].day, math.MaxUint16)
		if err != nil {
			return err
		}
		for _, t := range retally(stored, fresh, when != afterFlush) {
			if t.day >= fresh[0].day {
				putTotal(&out, series.totalsKey(t.day), t)
			}
		}
		if out.full() {
			if err := out.flush(ctx); err != nil {
				return err
			}
		}
	}
	return out.flush(ctx)
}

func putTotal(out *rowBatch, key []byte, t dayTotal) {
	if out.startRow(key); t.points == 0 {
		out.remove(totalFamily, plainLane, 0, 0)
	} else {
		out.set(totalFamily, plainLane, 0, 0, t.encode())
	}
}

// totalBefore returns what a series had added up before a day. Unflushed holds its settled
// points in the head from before that day, whose days are summed here as a flush would.
func (s *Store) totalBefore(ctx context.Context, r *reader, series deltaSeries, day rowkey.Day, unflushed *codec.Samples) (dayTotal, error) {
	if day == 0 {
		return dayTotal{}, nil
	}
	var fresh []dayTotal
	var points codec.Samples
	for i := 0; i < unflushed.Len(); {
		late := rowkey.DayOf(unflushed.T[i])
		points.Reset()
		if err := s.readDeltas(ctx, &points, &r.decoder, series, late); err != nil {
			return dayTotal{}, err
		}
		for ; i < unflushed.Len() && unflushed.T[i] <= late.End(); i++ {
			points.Append(unflushed.At(i))
		}
		r.sorter.settle(&points, deltaLane)
		fresh = append(fresh, sumDay(late, &points))
	}
	first := day
	if len(fresh) > 0 {
		first = fresh[0].day
	}
	totals, err := s.readTotals(ctx, series, first, day-1)
	if len(fresh) > 0 {
		totals = retally(totals, fresh, false)
	}
	if err != nil || len(totals) == 0 {
		return dayTotal{}, err
	}
	return totals[len(totals)-1], nil
}

const (
	// folded is the count of points in a total that stands for all the expired days of its series.
	folded = math.MaxUint64
	// forgetDays is how long that total outlives the series' last point, in case the series returns.
	forgetDays = 400
)

func bucketTotals(b *bucket) table.Range { return table.PrefixRange([]byte{byte(b.number)}) }

// foldTotals leaves each series in the ranges one total for the days before first, and none if it
// has been without points since forgetDays before horizon. The caller holds the maintenance lock.
func (s *Store) foldTotals(ctx context.Context, ranges []table.Range, first, horizon rowkey.Day) error {
	out := rowBatch{table: s.tables.totals}
	for len(ranges) > 0 {
		var series []byte
		var covered bool // by a newer total of the series, or by its being forgotten
		scan := table.Scan{Ranges: ranges, Background: true}
		ranges = nil
		err := s.tables.totals.Scan(ctx, scan, func(row []byte, cell *table.Cell) error {
			t, err := decodeDayTotal(row, cell.Value)
			if err != nil {
				return err
			}
			if name := row[:len(row)-2]; !bytes.Equal(name, series) {
				if out.full() {
					ranges = rangesFrom(scan.Ranges, row)
					return table.ErrStopScan
				}
				series = append(series[:0], name...)
				covered = (t.day < first || t.points == folded) && int(t.day)+forgetDays < int(horizon)
			}
			if covered {
				putTotal(&out, row, dayTotal{})
			} else if covered = t.day < first; covered {
				// A total that is folded already may have gained from late points since.
				if t.points, t.own = folded, t.through; !bytes.Equal(t.encode(), cell.Value) {
					putTotal(&out, row, t)
				}
			}
			return nil
		})
		if err == nil {
			err = out.flush(ctx)
		}
		if err != nil {
			return fmt.Errorf("folding delta totals: %w", err)
		}
	}
	return nil
}
