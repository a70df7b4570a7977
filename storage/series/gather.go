package series

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series/internal/stream"
	"github.com/salar/salar/storage/table"
)

// reader reads one part of a selection at a time, in reused memory. Rows lie day by day, while
// a caller wants series by series, so it first gathers the part's pieces, still compressed.
type reader struct {
	selection *Selection
	part      part
	wanted    []wantedSeries

	ranges []table.Range
	keys   []byte
	bounds []span

	pieces  []piece
	cells   []byte
	streams []headStream

	decoder codec.Decoder
	head    stream.Reader
	sorter  sorter
	samples codec.Samples
	// Further columns, for series with several lanes.
	lane, joined codec.Samples
	visited      codec.Samples

	keyArena keyArena
	labels   []labels.Label
	builder  labels.ScratchBuilder
}

type wantedSeries struct {
	*selected
	number int
	// The times to read, which for deltas and replicas reach beyond the query's.
	mint, maxt int64
	// Its pieces are a list, oldest write first, and count from one.
	first, last int32
}

// piece is a cell or a stream: some of one lane's points.
type piece struct {
	lane    lane
	version int64
	cell    span
	stream  int32 // counting from one; zero for a cell
	next    int32
}

type headStream struct {
	state  stream.Stream
	blocks stream.Blocks
}

const maxPooledCellBytes = 16 << 20

func (s *Store) newReader() *reader {
	if r, ok := s.readers.Get().(*reader); ok {
		return r
	}
	return &reader{}
}

func (s *Store) releaseReader(r *reader) {
	r.selection = nil
	clear(r.wanted)
	clear(r.streams)
	if cap(r.cells)+16*cap(r.samples.T) <= maxPooledCellBytes {
		s.readers.Put(r)
	}
}

// reach returns the times whose points decide what a series reads as in the query's range.
func (q *Query) reach(series *selected) (mint, maxt int64) {
	mint, maxt = q.Min, q.Max
	if series.lanes&hasReplicas != 0 {
		mint, maxt = mint-2*replicaReach, maxt+2*replicaReach
	}
	if series.lanes&hasDeltas != 0 && !q.RawDeltas {
		mint, maxt = min(mint, rowkey.DayOf(q.Min).Start()), q.Max+rowkey.DayMillis
	}
	return mint, maxt
}

// plan lists the part's wanted series and their row ranges; neighbours share a range.
func (r *reader) plan(s *Selection, p part, keep func(int) bool) {
	r.selection, r.part = s, p
	r.wanted, r.ranges, r.keys, r.bounds = r.wanted[:0], r.ranges[:0], r.keys[:0], r.bounds[:0]
	mint, maxt := s.query.Min, s.query.Max
	for i := p.first; i < p.end; i++ {
		if keep == nil || keep(i) {
			w := wantedSeries{selected: &s.series[i], number: i}
			w.mint, w.maxt = s.query.reach(w.selected)
			mint, maxt = min(mint, w.mint), max(maxt, w.maxt)
			r.wanted = append(r.wanted, w)
		}
	}
	r.keyLanes()
	r.keys = rowkey.AppendMetric(r.keys, s.query.Tenant, p.metric)
	metric := span{0, len(r.keys)}
	for _, e := range daysBetween(s.days, rowkey.DayOf(mint), rowkey.DayOf(maxt)) {
		if e.buckets[p.bucket].reaches(e.day, mint) {
			r.planDay(e.day, metric)
		}
	}
	for i := 0; i < len(r.bounds); i += 2 {
		r.ranges = append(r.ranges, table.Range{Start: r.bounds[i].of(r.keys), End: r.bounds[i+1].of(r.keys)})
	}
}

// keyLanes gives keys to the series with deltas or replicas that the query's days have only in
// the head, since their rows on other days may matter.
func (r *reader) keyLanes() {
	keyed := false
	for i := range r.wanted {
		if w := &r.wanted[i]; w.key == "" && w.lanes != 0 {
			r.labels = w.row.appendLabels(r.labels[:0])
			w.selected, keyed = new(*w.selected), true
			w.key = r.keyArena.add(r.selection.store.layout, w.row, rowkey.IDOf(rowkey.AppendCanonical(nil, r.labels)))
			w.afterGap = true
		}
	}
	if keyed {
		slices.SortStableFunc(r.wanted, func(a, b wantedSeries) int {
			if a.key == "" || b.key == "" {
				return len(b.key) - len(a.key)
			}
			return bytes.Compare([]byte(a.key), []byte(b.key))
		})
	}
}

func (r *reader) planDay(day rowkey.Day, metric span) {
	bound := func(key, suffix string) {
		start := len(r.keys)
		r.keys = append(rowkey.AppendDay(r.keys, r.part.bucket, day), metric.of(r.keys)...)
		r.keys = append(append(r.keys, key...), suffix...)
		r.bounds = append(r.bounds, span{start, len(r.keys)})
	}
	var last *wantedSeries
	for i := range r.wanted {
		w := &r.wanted[i]
		if w.key == "" {
			break
		}
		if w.lanes == 0 && (day < w.firstDay || day > w.lastDay) {
			continue
		}
		if last != nil && (w.afterGap || w.number != r.wanted[i-1].number+1) {
			bound(last.key, "\x00")
			last = nil
		}
		if last == nil {
			bound(w.key, "")
		}
		last = w
	}
	if last != nil {
		bound(last.key, "\x00")
	}
}

// gather collects the pieces of the wanted series in one family.
func (r *reader) gather(ctx context.Context, family string) error {
	r.pieces, r.cells, r.streams = r.pieces[:0], r.cells[:0], r.streams[:0]
	if len(r.ranges) > 0 {
		if err := r.gatherCells(ctx, family); err != nil {
			return fmt.Errorf("reading rows: %w", err)
		}
	}
	r.gatherStreams()
	if len(r.wanted) > 0 && !slices.IsSortedFunc(r.wanted, byNumber) {
		slices.SortFunc(r.wanted, byNumber)
	}
	return ctx.Err()
}

func byNumber(a, b wantedSeries) int { return a.number - b.number }

func (r *reader) gatherCells(ctx context.Context, family string) error {
	var (
		rows, size int64
		day        rowkey.Day
		at         int           // the first wanted series whose row is not behind us
		owner      *wantedSeries // of the row at hand
		rowStart   int           // its first piece
	)
	skip := rowkey.DayPrefixSize + len(rowkey.AppendMetric(r.keys[len(r.keys):], r.selection.query.Tenant, r.part.metric))
	scan := table.Scan{Ranges: r.ranges, Families: []string{family}}
	err := r.selection.store.tables.samples.Scan(ctx, scan, func(row []byte, cell *table.Cell) error {
		size += int64(len(cell.Value))
		_, rowDay := rowkey.SplitDay(row)
		if key := row[skip:]; owner == nil || rowDay != day || owner.key != string(key) {
			r.link(owner, rowStart)
			if owner, rowStart = nil, len(r.pieces); rowDay != day {
				day, at = rowDay, 0
			}
			for at < len(r.wanted) && r.wanted[at].key != "" && r.wanted[at].key < string(key) {
				at++
			}
			if rows++; at == len(r.wanted) || r.wanted[at].key != string(key) {
				return nil
			}
			owner = &r.wanted[at]
			at++
		}
		if family == chunkFamily {
			mint, maxt, err := codec.Bounds(cell.Value)
			if err != nil {
				return corrupt(fmt.Sprintf("row %q", row), err)
			}
			if maxt < owner.mint || mint > owner.maxt {
				return nil
			}
		}
		r.cells = append(r.cells, cell.Value...)
		r.pieces = append(r.pieces, piece{lane: laneOf(cell.Qualifier), version: cell.Version, cell: span{len(r.cells) - len(cell.Value), len(r.cells)}})
		return nil
	})
	r.link(owner, rowStart)
	r.selection.rowsRead.Add(rows)
	r.selection.bytesRead.Add(size)
	return err
}

// link puts the pieces from start on at the end of a series' list, oldest version first.
func (r *reader) link(w *wantedSeries, start int) {
	if fresh := r.pieces[start:]; len(fresh) > 1 {
		slices.SortStableFunc(fresh, func(a, b piece) int { return int(min(max(a.version-b.version, -1), 1)) })
	}
	for at := int32(start) + 1; int(at) <= len(r.pieces); at++ {
		if w.last == 0 {
			w.first = at
		} else {
			r.pieces[w.last-1].next = at
		}
		w.last = at
	}
}

func (r *reader) gatherStreams() {
	if len(r.selection.heads) == 0 {
		return
	}
	b := r.selection.store.buckets[r.part.bucket]
	b.mu.RLock()
	defer b.mu.RUnlock()
	for i := range r.wanted {
		start := len(r.pieces)
		for at := r.wanted[i].head; at != 0; {
			head := &r.selection.heads[at-1]
			for _, g := range head.view.generations {
				if state := g.streams.Get(head.series); !state.Empty() {
					r.streams = append(r.streams, headStream{state, g.streams.Blocks()})
					r.pieces = append(r.pieces, piece{lane: head.lane, version: g.id.version(), stream: int32(len(r.streams))})
				}
			}
			at = head.next
		}
		r.link(&r.wanted[i], start)
	}
}

// eachPiece yields a series' pieces, oldest write first.
func (r *reader) eachPiece(w *wantedSeries) func(func(*piece) bool) {
	return func(yield func(*piece) bool) {
		for at := w.first; at != 0 && yield(&r.pieces[at-1]); {
			at = r.pieces[at-1].next
		}
	}
}
