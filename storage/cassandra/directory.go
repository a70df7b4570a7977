package cassandra

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/salar/salar/storage/table"
)

// directory lists the partitions of the keys with one first byte. It is stored as one value and
// replaced whole by a conditional write, so it leaves no tombstones. One that is cached never changes.
type directory struct {
	Partitions partitions
	// Trash is what the last edit took out. It is retired before anything else is written, so a
	// partition that still returns rows is up to date, and a crash leaves no garbage.
	Trash []string `json:",omitempty"`

	revision int64
	swept    atomic.Bool
}

// directories caches those of one table. Nothing depends on the cache being fresh.
type directories struct {
	session *session
	name    string
	retire  func(ctx context.Context, ids []string) error
	cache   [256]atomic.Pointer[directory]
	// These spare a process from competing with itself. Nothing else depends on them.
	editing, rewriting [256]mutex
}

func newDirectories(s *session, name string, retire func(context.Context, []string) error) *directories {
	ds, empty := &directories{session: s, name: name, retire: retire}, &directory{}
	for i := range ds.cache {
		ds.cache[i].Store(empty)
		ds.editing[i], ds.rewriting[i] = newMutex(), newMutex()
	}
	return ds
}

func (ds *directories) cached(first byte) *directory { return ds.cache[first].Load() }

func (ds *directories) remember(first byte, d *directory) {
	for old := ds.cached(first); old.revision < d.revision && !ds.cache[first].CompareAndSwap(old, d); {
		old = ds.cached(first)
	}
}

// refresh brings the cache up to date, with one small request if it already is.
func (ds *directories) refresh(ctx context.Context, firsts ...byte) error {
	numbers := make([]int, len(firsts))
	for i, first := range firsts {
		numbers[i] = int(first)
	}
	var changed []byte
	read := statement{`SELECT first, revision FROM ` + directoriesTable + ` WHERE name = ? AND first IN ?`, []any{ds.name, numbers}}
	err := ds.session.query(ctx, gocql.Quorum, read, func(iter *gocql.Iter) int {
		changed = changed[:0]
		for first, revision := 0, int64(0); iter.Scan(&first, &revision); {
			if revision > ds.cached(byte(first)).revision {
				changed = append(changed, byte(first))
			}
		}
		return 0
	})
	if err != nil {
		return err
	}
	return each(ctx, changed, func(ctx context.Context, first byte) error { return ds.load(ctx, first) })
}

func (ds *directories) load(ctx context.Context, first byte) error {
	var content raw
	d := &directory{}
	read := statement{`SELECT revision, content FROM ` + directoriesTable + ` WHERE name = ? AND first = ?`, []any{ds.name, int(first)}}
	err := ds.session.query(ctx, gocql.Quorum, read, func(iter *gocql.Iter) int {
		iter.Scan(&d.revision, &content)
		return len(content)
	})
	if err != nil || content == nil {
		return err
	}
	if err := json.Unmarshal(content, d); err != nil {
		return fmt.Errorf("%w: directory %d of table %q: %w", table.ErrCorrupt, first, ds.name, err)
	}
	ds.remember(first, d)
	return nil
}

// writable returns the cached directory once its trash is gone.
func (ds *directories) writable(ctx context.Context, first byte) (*directory, error) {
	d := ds.cached(first)
	if !d.swept.Load() {
		if err := ds.retire(ctx, d.Trash); err != nil {
			return nil, err
		}
		d.swept.Store(true)
	}
	return d, nil
}

// edit passes change a copy of the partitions, and stores it if change reports true. It may call
// change again, even on the outcome of an earlier call.
func (ds *directories) edit(ctx context.Context, first byte, change func(*directory) bool) error {
	unlock, err := ds.editing[first].lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for conflicts := 0; ; conflicts++ {
		old, err := ds.writable(ctx, first)
		if err != nil {
			return err
		}
		next := &directory{Partitions: slices.Clone(old.Partitions), revision: old.revision + 1}
		if !change(next) {
			return nil
		}
		if applied, err := ds.store(ctx, first, next); err != nil || applied {
			if applied {
				_, err = ds.writable(ctx, first)
			}
			return err
		}
		pause(ctx, conflicts)
		if err := ds.load(ctx, first); err != nil {
			return err
		}
	}
}

func (ds *directories) store(ctx context.Context, first byte, d *directory) (applied bool, err error) {
	content, err := json.Marshal(d)
	if err != nil {
		return false, err
	}
	var previous any
	if d.revision > 1 {
		previous = d.revision - 1
	}
	applied, err = ds.session.swap(ctx, statement{
		`UPDATE ` + directoriesTable + ` SET revision = ?, content = ? WHERE name = ? AND first = ? IF revision = ?`,
		[]any{d.revision, raw(content), ds.name, int(first), previous},
	})
	if applied {
		ds.remember(first, d)
	}
	return applied, err
}
