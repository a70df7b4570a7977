package cluster

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series"
)

// errand is a job that the holder of each bucket does for it.
type errand struct {
	node   *Node
	method string
	do     func(context.Context, errandRequest) ([]byte, error)
}

type errandRequest struct {
	Tenant  string
	Buckets rowkey.BucketSet
}

func (n *Node) newErrand(method string, do func(context.Context, errandRequest) ([]byte, error)) *errand {
	e := &errand{n, method, do}
	n.handle(method, func(ctx context.Context, message []byte) (any, error) {
		var request errandRequest
		if err := json.Unmarshal(message, &request); err != nil {
			return nil, err
		}
		return e.runHere(ctx, request)
	})
	return e
}

// run returns replies that together cover every bucket once.
func (e *errand) run(ctx context.Context, tenant string) (replies [][]byte, err error) {
	var mu sync.Mutex
	err = e.node.Each(ctx, e.node.buckets, func(share Share) (err error) {
		request, reply := errandRequest{tenant, share.Buckets}, []byte(nil)
		if p, remote := share.Conn.(*peer); remote {
			err = p.ask(ctx, e.method, request, &reply)
		} else {
			reply, err = e.runHere(ctx, request)
		}
		if err == nil {
			mu.Lock()
			defer mu.Unlock()
			replies = append(replies, reply)
		}
		return err
	})
	return replies, err
}

// runHere counts only if the node held the buckets both before and after.
func (e *errand) runHere(ctx context.Context, request errandRequest) ([]byte, error) {
	if !e.node.holds(request.Buckets) {
		return nil, series.ErrMoved
	}
	reply, err := e.do(ctx, request)
	if !e.node.holds(request.Buckets) {
		return nil, series.ErrMoved
	}
	if err != nil {
		return nil, err
	}
	return reply, e.node.Confirm(ctx)
}

func (n *Node) holds(buckets rowkey.BucketSet) bool { return buckets.Without(n.store.Held()).IsEmpty() }
