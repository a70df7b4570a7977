// Package cluster lets several nodes serve one store on a shared engine. It decides which node
// holds which buckets, connects the nodes, and forwards writes to the holders.
package cluster

import (
	"context"

	"google.golang.org/grpc"

	"github.com/salar/salar/rowkey"
)

// Router leads a request to the nodes that hold its buckets.
type Router interface {
	// Each divides the buckets among their holders, and calls f for all the shares at once. A share
	// for which f fails with series.ErrMoved is divided and tried again once the holders are better
	// known. If that takes too long, the error wraps table.ErrUnavailable and not ErrMoved. Each
	// returns when every call has; nil means that f succeeded exactly once for each bucket.
	Each(ctx context.Context, buckets rowkey.BucketSet, f func(Share) error) error
	// RegisterService offers a service to the other nodes and to no one else. Call it before the
	// node starts. Every message is a *[]byte: receiving one allocates it, and sending copies it.
	grpc.ServiceRegistrar
}

// Share is the part of a request that one node serves.
type Share struct {
	// Node names the holder's session, which is new after each restart and each revocation.
	Node    string
	Buckets rowkey.BucketSet
	// Conn reaches the holder, and is nil if that is this node. A call or a stream fails with
	// series.ErrMoved if its handler did, if the holder cannot be reached, and as soon as the
	// holder's session ends. A handler's table.ErrUnavailable and gRPC status arrive as they are.
	Conn grpc.ClientConnInterface
}
