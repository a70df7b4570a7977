package bigtable

import (
	"context"

	bt "cloud.google.com/go/bigtable"

	"github.com/salar/salar/storage/table"
)

// dropPageRows is how many keys a drop holds at a time.
const dropPageRows = 10_000

// DropPrefix implements table.Table by deleting rows. DropRowRange is never called: a project may
// call it 100 times a minute and 5,000 a day, which log segments and 256 buckets would pass, and
// deleting a row in bulk costs less than any one write of it did.
func (t *Table) DropPrefix(ctx context.Context, prefix []byte) error {
	deletion := bt.NewMutation()
	count := t.deleteRow(deletion)
	keysOnly := bt.RowFilter(bt.ChainFilters(familyFilter(t.schema.Families), bt.CellsPerRowLimitFilter(1), bt.StripValueFilter()))
	for rest := table.PrefixRange(prefix); ; {
		var page []change
		err := t.readRows(ctx, []table.Range{rest}, false, func(key string, _ bt.Row) error {
			page = append(page, change{key: key, mutation: deletion, count: count, bytes: len(key)})
			return nil
		}, keysOnly, bt.LimitRows(dropPageRows))
		if err == nil {
			err = t.applyInBulk(ctx, page)
		}
		if err != nil || len(page) < dropPageRows {
			return err
		}
		rest.Start = table.Successor([]byte(page[len(page)-1].key))
	}
}
