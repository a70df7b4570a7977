package cassandra

import (
	"bytes"
	"context"
	"slices"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/salar/salar/storage/table"
)

const (
	// requestRows is how many rows cost Cassandra as much as one more request does. Ranges that lie
	// closer together than this are read as one.
	requestRows = 50
	// maxKeys bounds the rows that one request names.
	maxKeys = 1000
)

// scanner reads pages ahead, several at once, and visits them in order.
type scanner struct {
	*Table
	scan   table.Scan
	detail detail
	sieve  *table.Sieve
	cells  []table.Cell
}

// page is one request for some of a partition's ranges.
type page struct {
	partition *partition
	ranges    []table.Range

	done    chan struct{}
	records []record
	// rest is what a full page left of the ranges, and sparse says that most of its rows were unwanted.
	rest   []table.Range
	sparse bool
	// stale says that the partition may have been retired, so the records mean nothing.
	stale bool
	err   error
}

// Scan implements table.Table.
func (t *Table) Scan(ctx context.Context, scan table.Scan, visit func(row []byte, cell *table.Cell) error) error {
	sieve, err := table.NewSieve(&t.schema, scan, time.Now(), visit)
	if err != nil {
		return err
	}
	s := &scanner{Table: t, scan: scan, sieve: sieve}
	for i := range t.schema.Families {
		if f := &t.schema.Families[i]; columnOf(f) > 0 && (len(scan.Families) == 0 || slices.Contains(scan.Families, f.Name)) {
			s.detail = allCells
		}
	}
	for ranges := clip(scan.Ranges, table.Range{}); err == nil && len(ranges) > 0; {
		ranges, err = s.run(ctx, ranges)
	}
	return table.Outcome(err)
}

// run stops at the first partition that has been replaced, and returns the ranges that are left.
func (s *scanner) run(ctx context.Context, ranges []table.Range) (left []table.Range, err error) {
	pages, gaps := s.plan(ranges)
	if len(gaps) > 0 {
		// Another process may have put a partition there.
		if err := s.directories.refresh(ctx, gaps...); err != nil {
			return nil, err
		}
		pages, _ = s.plan(ranges)
	}
	// queue has the next page last, and no request outlives the call: they read the caller's ranges.
	queue := s.stack(nil, pages)
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		for _, p := range queue {
			if p.done != nil {
				<-p.done
			}
		}
	}()
	for len(queue) > 0 {
		p := queue[len(queue)-1]
		if len(queue) == 1 && p.done == nil {
			s.fetch(ctx, p)
		} else {
			s.readAhead(ctx, queue)
			<-p.done
		}
		if p.err != nil {
			return nil, p.err
		}
		if p.stale {
			return clip(ranges, s.onwards(p.ranges)), nil
		}
		queue = s.stack(queue[:len(queue)-1], s.paginate(nil, p.partition, p.rest, p.sparse))
		s.readAhead(ctx, queue)
		if err := s.visit(ctx, p); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// stack puts sorted pages on top of the queue.
func (s *scanner) stack(queue, pages []*page) []*page {
	if !s.scan.Reverse {
		slices.Reverse(pages)
	}
	return append(queue, pages...)
}

// onwards returns the keys from the start of the ranges to the end of the scan.
func (s *scanner) onwards(ranges []table.Range) table.Range {
	if s.scan.Reverse {
		return table.Range{End: ranges[len(ranges)-1].End}
	}
	return table.Range{Start: ranges[0].Start}
}

func (s *scanner) readAhead(ctx context.Context, queue []*page) {
	for _, p := range queue[max(0, len(queue)-width):] {
		if p.done == nil {
			p.done = make(chan struct{})
			go func() {
				defer close(p.done)
				s.fetch(ctx, p)
			}()
		}
	}
}

// plan uses the cached directories, and names those in which the ranges reach outside every partition.
func (s *scanner) plan(ranges []table.Range) (pages []*page, gaps []byte) {
	for _, first := range firstBytes(ranges) {
		all, gap := s.directories.cached(first).Partitions, false
		left := clip(ranges, table.PrefixRange([]byte{first}))
		for len(left) > 0 {
			i, found := all.search(left[0].Start)
			if gap = gap || !found; i == len(all) {
				break
			}
			p := &all[i]
			pages = s.paginate(pages, p, clip(left, p.Range), false)
			for len(left) > 0 && includes(table.Range{End: p.End}, left[0]) {
				left = left[1:]
			}
			if len(left) > 0 {
				left[0] = intersect(left[0], table.Range{Start: p.End})
			}
		}
		if gap {
			gaps = append(gaps, first)
		}
	}
	return pages, gaps
}

// paginate appends the first pages for sorted ranges in one partition.
func (s *scanner) paginate(pages []*page, p *partition, ranges []table.Range, sparse bool) []*page {
	together := len(ranges)
	switch {
	case len(ranges) == 0:
		return pages
	case s.lanes > 1:
	case onlyRows(ranges):
		together = min(s.pageRows(), maxKeys)
	case sparse || len(ranges) == 2:
		together = 1
	}
	for some := range slices.Chunk(ranges, together) {
		pages = append(pages, &page{partition: p, ranges: some})
	}
	return pages
}

func onlyRows(ranges []table.Range) bool {
	return !slices.ContainsFunc(ranges, func(r table.Range) bool { return !r.IsRow() })
}

func (s *scanner) fetch(ctx context.Context, p *page) {
	oneLane := s.lanes == 1 || len(p.ranges) == 1 && p.ranges[0].IsRow()
	if oneLane && onlyRows(p.ranges) {
		s.fetchRows(ctx, p)
	} else {
		s.fetchSpan(ctx, p)
	}
	// A retired lane returns nothing, so any row proves that the directory was right.
	first := p.partition.Start[0]
	if p.err == nil && (len(p.records) == 0 || !oneLane) {
		p.err = s.directories.refresh(ctx, first)
	}
	p.stale = s.directories.cached(first).Partitions.indexOf(p.partition) < 0

	read, ranges := len(p.records), p.ranges
	p.records = slices.DeleteFunc(p.records, func(r record) bool {
		for len(ranges) > 0 && !ranges[0].EndsAfter(r.key) {
			ranges = ranges[1:]
		}
		return len(ranges) == 0 || !ranges[0].Contains(r.key)
	})
	p.sparse = read-len(p.records) > requestRows*(len(p.ranges)-len(p.rest))
}

// fetchRows also asks for the header, so that a reply in which every row is missing is not empty.
// A conditional table's header proves nothing, since it outlasts its lane.
func (s *scanner) fetchRows(ctx context.Context, p *page) {
	keys := make([]raw, 0, 1+len(p.ranges))
	if !s.schema.Conditional {
		keys = append(keys, headerKey())
	}
	for _, r := range p.ranges {
		keys = append(keys, bytes.Clone(r.Start))
	}
	p.records, p.err = s.readKeys(ctx, gocql.Quorum, s.detail, s.lanesOf(p.partition.ID)[s.laneOf(p.ranges[0].Start)], keys)
}

// fetchSpan reads from the first range to the last, gaps included.
func (s *scanner) fetchSpan(ctx context.Context, p *page) {
	limit := s.pageRows()
	if len(p.ranges) > 1 {
		limit = min(limit, 4*requestRows*len(p.ranges))
	}
	if s.scan.Limit > 0 && s.scan.Filter == nil {
		limit = int(min(int64(limit), max(s.scan.Limit, requestRows)))
	}
	var more bool
	span := table.Range{Start: p.ranges[0].Start, End: p.ranges[len(p.ranges)-1].End}
	switch p.records, more, p.err = s.readRange(ctx, s.detail, p.partition.ID, span, limit, s.scan.Reverse); {
	case !more:
	case s.scan.Reverse:
		p.rest = clip(p.ranges, table.Range{End: bytes.Clone(p.records[0].key)})
	default:
		p.rest = clip(p.ranges, table.Range{Start: table.Successor(p.records[limit-1].key)})
	}
}

func (s *scanner) visit(ctx context.Context, p *page) (err error) {
	if s.scan.Reverse {
		slices.Reverse(p.records)
	}
	for i := 0; i < len(p.records) && err == nil; i++ {
		if err = ctx.Err(); err == nil {
			s.cells, err = s.decode(s.cells, &p.records[i])
		}
		if err == nil {
			err = s.sieve.Row(p.records[i].key, s.cells)
		}
	}
	p.records = nil
	return err
}
