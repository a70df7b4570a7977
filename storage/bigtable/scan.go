package bigtable

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	bt "cloud.google.com/go/bigtable"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

const (
	// rangesBytes leaves half of the 512 KiB of a ReadRows request spare.
	rangesBytes = 256 << 10
	// rangeBytes allows for a range's framing.
	rangeBytes = 16
)

// Scan implements table.Table. The service chooses rows and families; filters and GC rules are
// applied here.
func (t *Table) Scan(ctx context.Context, scan table.Scan, visit func(row []byte, cell *table.Cell) error) error {
	sieve, err := table.NewSieve(t.schema, scan, time.Now(), visit)
	if err != nil {
		return err
	}
	families := slices.DeleteFunc(slices.Clone(t.schema.Families), func(f table.Family) bool {
		return len(scan.Families) > 0 && !slices.Contains(scan.Families, f.Name)
	})
	opts := []bt.ReadOption{bt.RowFilter(familyFilter(families))}
	if scan.Limit > 0 && scan.Filter == nil && !slices.ContainsFunc(families, hasRule) {
		opts = append(opts, bt.LimitRows(scan.Limit))
	}
	var buffer rowBuffer
	return table.Outcome(t.readRows(ctx, scan.Ranges, scan.Reverse, func(key string, row bt.Row) error {
		return sieve.Row(buffer.load(key, row, families))
	}, opts...))
}

func hasRule(f table.Family) bool { return !f.GC.IsZero() }

// familyFilter keeps the cells of some families, and so leaves out stamps and rows of nothing else.
func familyFilter(families []table.Family) bt.Filter {
	if len(families) == 0 {
		return bt.BlockAllFilter()
	}
	return bt.FamilyFilter(strings.Join(convertAll(families, func(f table.Family) string { return regexp.QuoteMeta(f.Name) }), "|"))
}

// readRows reads any number of ranges, in as many requests as they need.
func (t *Table) readRows(ctx context.Context, ranges []table.Range, reverse bool, visit func(key string, row bt.Row) error, opts ...bt.ReadOption) error {
	ranges = slices.DeleteFunc(slices.Clone(ranges), isEmpty)
	requests := slices.Collect(batches(ranges, rangesBytes, func(r table.Range) int { return len(r.Start) + len(r.End) + rangeBytes }))
	if reverse {
		slices.Reverse(requests)
		opts = append(opts, bt.ReverseScan())
	}
	for _, request := range requests {
		if err := t.stream(ctx, request, visit, opts); err != nil {
			return err
		}
	}
	return nil
}

// stream makes one request, which the client resumes if it breaks. The time that visit takes does
// not count against the engine's patience.
func (t *Table) stream(ctx context.Context, ranges []table.Range, visit func(key string, row bt.Row) error, opts []bt.ReadOption) error {
	watched, giveUp := context.WithCancel(ctx)
	defer giveUp()
	watchdog := time.AfterFunc(t.engine.patience, giveUp)
	defer watchdog.Stop()

	sent, received := 0, 0
	for _, r := range ranges {
		sent += len(r.Start) + len(r.End)
	}
	t.engine.meter.Request(traffic.Read, sent)
	defer func() { t.engine.meter.Received(received) }()

	var visitErr error
	err := t.remote.ReadRows(watched, bt.RowRangeList(convertAll(ranges, toRowRange)), func(row bt.Row) bool {
		watchdog.Stop()
		defer watchdog.Reset(t.engine.patience)
		received += sizeOf(row)
		if visitErr = ctx.Err(); visitErr == nil {
			visitErr = visit(row.Key(), row)
		}
		return visitErr == nil
	}, opts...)
	if visitErr != nil {
		return visitErr
	}
	if err != nil && watched.Err() != nil {
		err = status.Error(codes.DeadlineExceeded, "")
	}
	return translate(ctx, err)
}

// isEmpty reports whether no key that the service can store is in the range.
func isEmpty(r table.Range) bool {
	if len(r.Start) > maxKeyBytes {
		return !r.EndsAfter(r.Start) || strings.HasPrefix(string(r.End), string(r.Start[:maxKeyBytes]))
	}
	return !r.EndsAfter(r.Start)
}

// toRowRange cuts bounds to the longest key, keeping the same rows in the range.
func toRowRange(r table.Range) bt.RowRange {
	start, end := string(r.Start[:min(len(r.Start), maxKeyBytes)]), string(r.End[:min(len(r.End), maxKeyBytes)])
	switch open, closed := len(r.Start) > maxKeyBytes, len(r.End) > maxKeyBytes; {
	case r.IsRow() && start != "":
		return bt.NewClosedRange(start, start)
	case open && closed:
		return bt.NewOpenClosedRange(start, end)
	case open:
		return bt.NewOpenRange(start, end)
	case closed:
		return bt.NewClosedRange(start, end)
	default:
		return bt.NewClosedOpenRange(start, end)
	}
}

func sizeOf(row bt.Row) int {
	size := len(row.Key())
	for family, items := range row {
		for i := range items {
			size += len(qualifierOf(family, &items[i])) + len(items[i].Value)
		}
	}
	return size
}

func qualifierOf(family string, item *bt.ReadItem) string { return item.Column[len(family)+len(":"):] }

// rowBuffer holds one row at a time as package table's cells.
type rowBuffer struct {
	text  []byte
	cells []table.Cell
}

// load takes the families in the order given, since the service promises none.
func (b *rowBuffer) load(key string, row bt.Row, families []table.Family) ([]byte, []table.Cell) {
	b.text, b.cells = b.text[:0], b.cells[:0]
	for i := range families {
		family := families[i].Name
		for _, item := range row[family] {
			b.cells = append(b.cells, table.Cell{Family: family, Qualifier: b.hold(qualifierOf(family, &item)), Version: int64(item.Timestamp), Value: item.Value})
		}
	}
	return b.hold(key), b.cells
}

func (b *rowBuffer) hold(text string) []byte {
	b.text = append(b.text, text...)
	return slices.Clip(b.text[len(b.text)-len(text):])
}
