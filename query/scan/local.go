package scan

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

// Local adapts this process's store.
func Local(store *series.Store) Store { return localStore{store} }

type localStore struct{ *series.Store }

func (s localStore) Select(ctx context.Context, q series.Query) (Selection, error) {
	selection, err := s.Store.Select(ctx, q)
	if err != nil {
		return nil, err
	}
	return localSelection{selection}, nil
}

func (s localStore) Cardinality(_ context.Context, tenant string, limit int) (series.Cardinality, error) {
	return s.Store.Cardinality(tenant, limit), nil
}

func (s localStore) Changes(_ context.Context, q series.Query, since Stamp) (Stamp, int64, error) {
	now := binary.AppendUvarint(nil, uint64(s.Stamp()))
	if then, length := binary.Uvarint(since); length > 0 {
		return now, s.ChangedSince(q.Tenant, series.Stamp(then)), nil
	}
	return now, math.MinInt64, nil
}

type localSelection struct{ *series.Selection }

func (s localSelection) History() History { return localHistory{s.Selection.History()} }

type localHistory struct{ *series.History }

func (h localHistory) ReadRollups(ctx context.Context, part int, keep func(int) bool, slot int64,
	take func(int, Rollup) (bool, error), visit func(int, *codec.Samples) error,
) error {
	return h.History.ReadRollups(ctx, part, keep, slot, func(i int, r *series.Rollup) (bool, error) { return take(i, r) }, visit)
}
