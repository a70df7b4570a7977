package storecopy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// bookmark says where a copy goes on.
type bookmark struct {
	// Source is the source's fingerprint. Without one, what the target holds is to be discarded.
	Source string `json:"source"`
	Step   int    `json:"step"`
	// Row is the first that the step has not finished.
	Row  []byte `json:"row,omitempty"`
	Done Tally  `json:"done"`
}

// unfinishedLayout is what series.ParseLayout refuses as a half-copied store.
type unfinishedLayout struct {
	Copying *bookmark `json:"copying"`
}

// ledger is the target's layout row. Each change is conditional on the one before, so neither a
// second copy nor a late request can turn a finished store back into an unfinished one.
type ledger struct {
	meta table.Conditional
	// stored is the row's value, or nil.
	stored []byte
	at     bookmark
	// whole is set if the row holds a layout. It then never changes.
	whole bool
}

func openLedger(ctx context.Context, target table.Engine) (*ledger, error) {
	meta, err := table.OpenOrCreate(ctx, target, series.Schemas()[0])
	if err != nil {
		return nil, err
	}
	conditional, ok := meta.(table.Conditional)
	if !ok {
		return nil, errors.New("the engine has no conditional writes")
	}
	l := &ledger{meta: conditional}
	if l.stored, err = readLayout(ctx, meta); l.stored == nil || err != nil {
		return l, err
	}
	var found unfinishedLayout
	if l.whole = json.Unmarshal(l.stored, &found) != nil || found.Copying == nil; !l.whole {
		l.at = *found.Copying
	}
	return l, nil
}

func (l *ledger) mark(ctx context.Context, at bookmark) error {
	value, err := json.Marshal(unfinishedLayout{&at})
	if err == nil {
		err = l.replace(ctx, value)
	}
	if err == nil {
		l.at = at
	}
	return err
}

// finish makes the target a store that can open.
func (l *ledger) finish(ctx context.Context, layout []byte) error { return l.replace(ctx, layout) }

func (l *ledger) replace(ctx context.Context, value []byte) (err error) {
	if l.whole {
		return nil
	}
	row, matched := series.LayoutRow(value), false
	if l.stored == nil {
		matched, err = l.meta.CheckAndMutate(ctx, row.Key, nil, nil, row.Mutations)
	} else {
		matched, err = l.meta.CheckAndMutate(ctx, row.Key, table.ValueRange(table.RowRange(l.stored)), row.Mutations, nil)
	}
	if err != nil {
		return fmt.Errorf("recording progress: %w", err)
	}
	if matched != (l.stored != nil) {
		return errors.New("another process is using the target")
	}
	l.stored = value
	return nil
}
