package cluster

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

const (
	writeMethod = "Write"
	// sizeHeader lets the holder find the memory for a parcel before it reads it.
	sizeHeader = "salar-size"
	// parcelCost is the memory that a byte of a parcel takes: as it arrives, decoded, and in the log.
	parcelCost = 4
)

// NewBatch implements series.Appender.
func (n *Node) NewBatch(tenant string) *series.Batch { return n.store.NewBatch(tenant) }

// Release implements series.Appender.
func (n *Node) Release(b *series.Batch) { n.store.Release(b) }

// Append implements series.Appender. It waits out handovers and short outages of the engine.
func (n *Node) Append(ctx context.Context, b *series.Batch, d series.Describer) (series.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, n.opts.Patience)
	defer cancel()
	dispatch, err := n.store.Dispatch(ctx, b, d)
	if err != nil {
		return series.Result{}, err
	}
	passing := func(err error) bool { return moved(err) || errors.Is(err, table.ErrUnavailable) }
	err = n.each(ctx, dispatch.Pending(), passing, func(share Share) error {
		if share.Conn == nil {
			return dispatch.Deliver(ctx, share.Buckets, n.store.Receive)
		}
		return dispatch.Deliver(ctx, share.Buckets, func(ctx context.Context, parcel []byte) (receipt []byte, err error) {
			ctx = metadata.AppendToOutgoingContext(ctx, sizeHeader, strconv.Itoa(len(parcel)))
			err = share.Conn.Invoke(ctx, fullName(writeMethod), &parcel, &receipt)
			return receipt, err
		})
	})
	if err != nil {
		return series.Result{}, err
	}
	return dispatch.Result(), nil
}

// answerWrite has a budget apart from that of the node's own senders. Were they one, two nodes
// could each fill theirs with requests that wait for the other.
func (n *Node) answerWrite(stream grpc.ServerStream) error {
	ctx := stream.Context()
	size, err := strconv.ParseUint(strings.Join(metadata.ValueFromIncomingContext(ctx, sizeHeader), ","), 10, 31)
	if err != nil {
		return fmt.Errorf("a parcel's size: %w", err)
	}
	cost := min(parcelCost*int64(size), n.opts.Memory)
	if err := n.forwarded.Acquire(ctx, cost); err != nil {
		return unavailable("forwarded writes are at their memory limit", err)
	}
	defer n.forwarded.Release(cost)
	var parcel []byte
	if err := stream.RecvMsg(&parcel); err != nil {
		return err
	}
	receipt, err := n.store.Receive(ctx, parcel)
	if err != nil {
		return err
	}
	return stream.SendMsg(&receipt)
}
