package fanout

import (
	"context"
	"fmt"
	"slices"

	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/server/cluster"
	"github.com/salar/salar/storage/series"
)

type handler func(ctx context.Context, job *scan.Job, s share, task []byte) (reply []byte, err error)

// assignment is a task for the holder of some buckets.
type assignment struct {
	kind, tenant string
	buckets      rowkey.BucketSet
	task         []byte
}

func (a *assignment) travel(c *wire.Codec) {
	wire.String(c, &a.kind)
	wire.String(c, &a.tenant)
	travelBuckets(c, &a.buckets)
	wire.Bytes(c, &a.task)
}

// Handle implements scan.Cluster.
func (s *Store) Handle(kind string, h scan.Handler) {
	s.handlers[kind] = func(ctx context.Context, job *scan.Job, own share, task []byte) ([]byte, error) {
		return h(ctx, job, own, task)
	}
}

// Scatter implements scan.Cluster.
func (s *Store) Scatter(ctx context.Context, job *scan.Job, q series.Query, kind string, task []byte) ([][]byte, error) {
	replies, cancel, err := each(ctx, s.node, s.local.BucketsOf(q), func(ctx context.Context, to cluster.Share) (reply []byte, err error) {
		a := assignment{kind: kind, tenant: q.Tenant, buckets: to.Buckets, task: task}
		if to.Conn != nil {
			return a.sendTo(ctx, job, to)
		}
		if err := guard(func() error {
			return s.carryOut(ctx, a, func(own []byte) error { reply = own; return nil })
		}); err != nil {
			return nil, err
		}
		return reply, job.Reserve(int64(len(reply)))
	}, func(reply []byte) { job.Release(int64(len(reply))) })
	cancel()
	return replies, err
}

// sendTo returns a reply only if all of it came, so that a share which is tried again counts once.
func (a *assignment) sendTo(ctx context.Context, job *scan.Job, to cluster.Share) ([]byte, error) {
	var (
		pieces  [][]byte
		charged int64
	)
	err := callAndReceive(ctx, to.Conn, taskMethod, a.travel, func(piece []byte) error {
		if err := job.Reserve(int64(len(piece))); err != nil {
			return err
		}
		pieces, charged = append(pieces, piece), charged+int64(len(piece))
		return nil
	})
	switch {
	case err != nil:
		job.Release(charged)
		return nil, err
	case len(pieces) == 1:
		return pieces[0], nil
	}
	return slices.Concat(pieces...), nil
}

func (s *Store) serveTask(ctx context.Context, request []byte, send sender) error {
	var a assignment
	if err := wire.Decode(request, a.travel); err != nil {
		return err
	}
	return s.carryOut(ctx, a, func(reply []byte) error {
		for piece := range slices.Chunk(reply, messageBytes) {
			if err := send(piece); err != nil {
				return err
			}
		}
		return nil
	})
}

// carryOut gives up its place among the jobs before it delivers, so that no holder's work waits for
// a coordinator.
func (s *Store) carryOut(ctx context.Context, a assignment, deliver sender) error {
	handle := s.handlers[a.kind]
	if handle == nil {
		return fmt.Errorf("this node knows no task of the kind %q", a.kind)
	}
	job := s.executor.Begin()
	defer job.Close()
	reply, err := handle(tenant.NewContext(ctx, a.tenant), job, s.share(a.buckets), a.task)
	if err != nil {
		return err
	}
	job.Finish()
	job.Release(job.Reserved()) // Only the reply is left.
	if err := job.Reserve(int64(len(reply))); err != nil {
		return err
	}
	return deliver(reply)
}
