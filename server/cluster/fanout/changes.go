package fanout

import (
	"context"
	"math"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/storage/series"
)

// stamps is a cluster's stamp: that of each process which held some of a query's buckets. It needs no
// list of the buckets, because gaining or losing one counts as a change to all time.
type stamps map[string]scan.Stamp

func (s *stamps) travel(c *wire.Codec) {
	wire.Map(c, (*map[string]scan.Stamp)(s), wire.String, wire.Bytes)
}

// changes is one process's answer.
type changes struct {
	process  string
	now      scan.Stamp
	earliest int64
}

func travelChanges(c *wire.Codec, v *changes) {
	wire.String(c, &v.process)
	wire.Bytes(c, &v.now)
	wire.Int(c, &v.earliest)
}

// Changes implements scan.Store.
func (s *Store) Changes(ctx context.Context, q series.Query, since scan.Stamp) (scan.Stamp, int64, error) {
	shares, err := ask(ctx, s, changesKind, question{q, since}, travelChanges)
	if err != nil {
		return nil, 0, err
	}
	now, earliest := stamps{}, int64(math.MaxInt64)
	for _, c := range shares {
		now[c.process], earliest = c.now, min(earliest, c.earliest)
	}
	return wire.Encode(now.travel), earliest, nil
}

func (s *Store) ownChanges(ctx context.Context, q question) (own changes, err error) {
	var since stamps
	if len(q.detail) > 0 {
		if err := wire.Decode(q.detail, since.travel); err != nil {
			return own, err
		}
	}
	// This comes first: were the buckets adopted after the changes had been read, those would miss it.
	if err := s.local.Check(ctx, *q.query.Buckets); err != nil {
		return own, err
	}
	own.process = s.process
	own.now, own.earliest, err = scan.Local(s.local).Changes(ctx, q.query, since[s.process])
	return own, err
}
