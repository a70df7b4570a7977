package intake

import (
	"context"
	"errors"
	"os"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Encoded is a message in wire format, for handlers that read or write it themselves. RecvMsg takes
// a pointer to one, which then borrows the call's memory. SendMsg takes one and keeps none of it.
type Encoded []byte

// call is the stream that a Registrar's handlers see.
type call struct {
	grpc.ServerStream
	ctx     context.Context
	lease   Lease
	clients Clients
	// queued are the large replies that gRPC may still hold, oldest first.
	queued []*reply
}

func (c *call) Context() context.Context { return c.ctx }

func (c *call) RecvMsg(m any) error {
	if err := c.receive(m); err != nil {
		return AsError(err)
	}
	return nil
}

func (c *call) receive(m any) error {
	body, err := c.read()
	if err != nil {
		return err
	}
	if encoded, ok := m.(*Encoded); ok {
		*encoded = body
		return nil
	}
	message := m.(proto.Message)
	weight, err := decodedSize(body, message.ProtoReflect().Descriptor())
	if err == nil {
		err = c.lease.Reserve(weight)
	}
	if err != nil {
		return err
	}
	defer c.lease.freeBody()
	return proto.Unmarshal(body, message)
}

func (c *call) read() ([]byte, error) {
	defer c.clients.Watch(c.ctx)()
	src, err := GRPCSource(c.ctx)
	if err != nil {
		return nil, err
	}
	return c.lease.Read(src)
}

// SendMsg returns once gRPC has queued the message, which it does when the one before has all but left.
func (c *call) SendMsg(m any) error {
	c.queued = slices.DeleteFunc(c.queued, func(r *reply) bool {
		select {
		case <-r.gone:
			c.lease.Release(r.size)
			return true
		default:
			return false
		}
	})
	// A long stream must not stay the oldest request, which alone may overdraw.
	c.lease.pool.budget.renew(&c.lease.share)

	r := newReply(m)
	if r.gone != nil {
		if err := c.lease.Reserve(r.size); err != nil {
			return err
		}
	}
	defer c.yieldIfSlow()()
	err := c.ServerStream.SendMsg(r)
	if r.gone != nil {
		c.queued = append(c.queued, r)
	}
	return err
}

// yieldIfSlow lets the budget end the connection, until the result is called.
func (c *call) yieldIfSlow() (stop func()) {
	budget := &c.lease.pool.budget
	budget.beginTransfer(&c.lease.share, func() { go c.clients.HangUp(c.ctx) })
	return func() { budget.endTransfer(&c.lease.share) }
}

// awaitReplies keeps the call's memory charged for as long as gRPC holds its replies.
func (c *call) awaitReplies() {
	if len(c.queued) == 0 {
		return
	}
	defer c.yieldIfSlow()()
	defer c.clients.Watch(c.ctx)()
	for _, r := range c.queued {
		select {
		case <-r.gone:
		case <-c.ctx.Done():
			// When a client ends a call gRPC drops its replies, though not always through their pool.
			if errors.Is(context.Cause(c.ctx), os.ErrDeadlineExceeded) {
				c.clients.HangUp(c.ctx)
			}
			return
		}
	}
}
