package bigtable

import (
	"context"
	"encoding/binary"
	"time"

	bt "cloud.google.com/go/bigtable"
	"golang.org/x/sync/errgroup"

	"github.com/salar/salar/storage/table"
	"github.com/salar/salar/storage/table/traffic"
)

// A fenced row has one stamp: the epoch of its last write (4 bytes) and that write's number (8).
// A write takes effect only if its own stamp is higher. That also makes it safe to repeat.
const (
	stampFamily = "salar-stamp"
	// stampLifetime, by the server's clock, is far longer than a write can be under way. Without
	// it, each deleted row would leave its key behind for good.
	stampLifetime = 7 * 24 * time.Hour
	// stampMutations replace the stamp.
	stampMutations = 2
	// fencedRowsAtOnce applies to one Apply. The API has no conditional write of several rows.
	fencedRowsAtOnce = 64
)

// AtEpoch implements table.Fenced.
func (t *Table) AtEpoch(epoch uint32) table.Table {
	held := *t
	held.epoch = epoch
	return &held
}

func (t *Table) applyFenced(ctx context.Context, changes []change) error {
	stamp := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, t.epoch), t.engine.fencedWrites.Add(1))
	superseded := bt.ChainFilters(bt.FamilyFilter(stampFamily), bt.ValueRangeFilter(stamp, nil))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(fencedRowsAtOnce)
	for _, c := range changes {
		c.mutation.DeleteCellsInFamily(stampFamily)
		c.mutation.Set(stampFamily, "", bt.ServerTime, stamp)
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return t.engine.callUntilDone(ctx, traffic.Conditional, c.bytes+len(stamp), func(ctx context.Context) error {
				return t.remote.Apply(ctx, c.key, bt.NewCondMutation(superseded, nil, c.mutation))
			})
		})
	}
	return group.Wait()
}
