package cassandra

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/salar/salar/storage/table"
)

// record is a CQL row: one of a table's rows, or a lane's header, whose key is empty.
type record struct {
	key raw
	columns
	// spilled says that some of the values came from pieces.
	spilled bool
	// history names the latest writes to a row of a conditional table, newest first.
	history raw
	// epoch is the highest that wrote such a row or, in a header, any row of the lane.
	epoch uint32
	// ttl is the seconds that a deleted row of a conditional table has left.
	ttl int
	usage
	// clock is the highest timestamp of the lane's writes without an epoch.
	clock int64
	// sealed refuses conditional writes to the lane.
	sealed bool
}

// usage is an estimate of what a lane holds.
type usage struct {
	weight int64
	// dead counts tombstones.
	dead int64
}

// detail says which columns a read needs. Each includes those before it.
type detail int

const (
	mainCells detail = iota
	allCells
	everything
)

func (d detail) columns() string {
	return [...]string{"key, main", "key, main, apart", "key, main, apart, history, epoch, TTL(history), weight, dead, clock, sealed"}[d]
}

func (d detail) targets(r *record) []any {
	all := []any{&r.key, &r.columns[0], &r.columns[1], &r.history, &r.epoch, &r.ttl, &r.weight, &r.dead, &r.clock, &r.sealed}
	return all[:[...]int{2, 3, len(all)}[d]]
}

// statements are the texts for one of the CQL tables that hold rows.
type statements struct {
	from                               string
	add, remove, clear, note, copy     string
	swap, noteIfOpen, seal, shut, drop string
}

func statementsFor(name string) statements {
	update := func(using, assignments string) string {
		return "UPDATE " + name + " " + using + " SET " + assignments + " WHERE id = ? AND key = ?"
	}
	const stamped, row = "USING TIMESTAMP ?", "main = ?, apart = ?, history = ?, epoch = ?"
	return statements{
		from:       " FROM " + name + " WHERE ",
		add:        update(stamped, "main = main + ?, apart = apart + ?"),
		remove:     update(stamped, "main = main - ?, apart = apart - ?"),
		clear:      "DELETE FROM " + name + " " + stamped + " WHERE id = ? AND key = ?",
		note:       update(stamped, "weight = ?, dead = ?, epoch = ?, clock = ?"),
		copy:       update(stamped+" AND TTL ?", row),
		swap:       update("USING TTL ?", row) + " IF history = ?",
		noteIfOpen: update("", "weight = ?") + " IF sealed = null",
		seal:       update("", "sealed = true") + " IF sealed = null",
		shut:       update(stamped, "sealed = true"),
		drop:       "DELETE FROM " + name + " " + stamped + " WHERE id = ?",
	}
}

// headerKey sorts before every row.
func headerKey() raw { return raw{} }

// pageBytes is what a reply should hold.
const pageBytes = 4 << 20

// pageRows guesses how many rows fill a page, since Cassandra counts only rows.
func (t *Table) pageRows() int {
	if size := t.rowBytes.Load(); size > 0 {
		return int(min(max(pageBytes/size, 2), 4000))
	}
	return 64
}

// read returns records of a partition in key order, with their values in place of references.
func (t *Table) read(ctx context.Context, level gocql.Consistency, d detail, id, condition string, args ...any) ([]record, error) {
	records, err := t.selectRecords(ctx, level, d, condition, args...)
	if err != nil {
		return nil, err
	}
	var size, rows int
	for i := range records {
		r := &records[i]
		if r.hasReferences() {
			if present, err := t.gather(ctx, id, r); !present {
				return nil, err
			}
		}
		size, rows = size+len(r.key)+r.size(), rows+min(len(r.key), 1)
	}
	if rows > 0 {
		// The estimate falls slowly, so that a few small rows do not let in a page of huge ones.
		t.rowBytes.Store(max(int64(size/rows), t.rowBytes.Load()/2, 1))
	}
	byKey := func(a, b record) int { return bytes.Compare(a.key, b.key) }
	if !slices.IsSortedFunc(records, byKey) {
		slices.SortFunc(records, byKey)
	}
	return records, nil
}

func (t *Table) selectRecords(ctx context.Context, level gocql.Consistency, d detail, condition string, args ...any) (records []record, err error) {
	err = t.session.query(ctx, level, statement{"SELECT " + d.columns() + t.cql.from + condition, args}, func(iter *gocql.Iter) (size int) {
		var r record
		records = make([]record, 0, iter.NumRows())
		for targets := d.targets(&r); iter.Scan(targets...); {
			records, size = append(records, r), size+len(r.key)+r.size()
		}
		return size
	})
	return records, err
}

// readKeys returns those of a lane's records that exist.
func (t *Table) readKeys(ctx context.Context, level gocql.Consistency, d detail, lane string, keys []raw) ([]record, error) {
	id, _, _ := strings.Cut(lane, "/")
	return t.read(ctx, level, d, id, "id = ? AND key IN ?", lane, keys)
}

// find returns an empty record for a key that has none.
func find(records []record, key []byte) *record {
	if i, found := slices.BinarySearchFunc(records, key, func(r record, key []byte) int { return bytes.Compare(r.key, key) }); found {
		return &records[i]
	}
	return &record{}
}

// readRange returns the first rows of a partition's range, or the last, and whether more may follow.
// Lanes cannot be paged in key order, so they are small enough to be read at once.
func (t *Table) readRange(ctx context.Context, d detail, id string, keys table.Range, limit int, reverse bool) (records []record, more bool, err error) {
	lanes := t.lanesOf(id)
	condition, args := "id = ? AND key >= ?", []any{lanes[0], raw(bytes.Clone(keys.Start))}
	if len(lanes) > 1 {
		condition, args[0], limit, reverse = "id IN ? AND key >= ?", lanes, math.MaxInt32, false
	}
	if len(keys.End) > 0 {
		condition, args = condition+" AND key < ?", append(args, raw(bytes.Clone(keys.End)))
	}
	if reverse {
		condition += " ORDER BY key DESC"
	}
	records, err = t.read(ctx, gocql.Quorum, d, id, condition+" LIMIT ?", append(args, limit)...)
	return records, len(records) == limit, err
}
