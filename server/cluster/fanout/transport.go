package fanout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/query/scan"
	"github.com/salar/salar/query/wire"
	"github.com/salar/salar/rowkey"
	"github.com/salar/salar/storage/series"
)

// Every method takes one message and answers with a stream of them.
const (
	serviceName  = "salar.Query"
	taskMethod   = "Task"
	selectMethod = "Select"
	readMethod   = "Read"

	// messageBytes is the size past which a stream starts another message.
	messageBytes = 1 << 20

	// codeLimit carries a scan.LimitError: the limit and its value, a line each.
	codeLimit = codes.OutOfRange
)

type sender func(message []byte) error

func (s *Store) service() *grpc.ServiceDesc {
	method := func(name string, serve func(ctx context.Context, request []byte, send sender) error) grpc.StreamDesc {
		return grpc.StreamDesc{StreamName: name, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error {
			var request []byte
			if err := stream.RecvMsg(&request); err != nil {
				return err
			}
			return s.toStatus(stream.Context(), guard(func() error {
				return serve(stream.Context(), request, func(message []byte) error { return stream.SendMsg(&message) })
			}))
		}}
	}
	return &grpc.ServiceDesc{ServiceName: serviceName, HandlerType: (*any)(nil), Streams: []grpc.StreamDesc{
		method(taskMethod, s.serveTask), method(selectMethod, s.serveSelect), method(readMethod, s.serveRead),
	}}
}

// guard turns a panic into an error, which fails one query and not the node.
func guard(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &scan.PanicError{Cause: cause, Stack: debug.Stack()}
		}
	}()
	return f()
}

func (s *Store) toStatus(ctx context.Context, err error) error {
	if limit, ok := errors.AsType[*scan.LimitError](err); ok {
		return status.Error(codeLimit, string(limit.Limit)+"\n"+limit.Max)
	}
	if panicked, ok := errors.AsType[*scan.PanicError](err); ok {
		s.logger.ErrorContext(ctx, "another node's query panicked", "cause", panicked.Cause, "stack", string(panicked.Stack))
	}
	if errors.Is(err, series.ErrClosed) { // The node is stopping.
		return fmt.Errorf("%w: %w", series.ErrMoved, err)
	}
	return err
}

func fromStatus(err error) error {
	if reply, ok := status.FromError(err); ok && reply.Code() == codeLimit {
		limit, most, _ := strings.Cut(reply.Message(), "\n")
		return &scan.LimitError{Limit: scan.Limit(limit), Max: most}
	}
	return err
}

func isMoved(err error) bool { return errors.Is(err, series.ErrMoved) }

// replies is the stream that answers a call. It lasts until it is read to its end, or its context ends.
type replies struct{ stream grpc.ClientStream }

func call(ctx context.Context, conn grpc.ClientConnInterface, method string, request func(*wire.Codec)) (replies, error) {
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, "/"+serviceName+"/"+method)
	if err != nil {
		return replies{}, err
	}
	// If the stream has ended already, the first receive says why.
	if err := stream.SendMsg(new(wire.Encode(request))); err != nil && !errors.Is(err, io.EOF) {
		return replies{}, err
	}
	return replies{stream}, stream.CloseSend()
}

// next returns io.EOF after the last message of a whole answer.
func (r replies) next() (message []byte, err error) {
	err = r.stream.RecvMsg(&message)
	return message, fromStatus(err)
}

// callAndReceive makes a call and hands each message of its answer to receive.
func callAndReceive(ctx context.Context, conn grpc.ClientConnInterface, method string, request func(*wire.Codec), receive func(message []byte) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answer, err := call(ctx, conn, method, request)
	for err == nil {
		var message []byte
		if message, err = answer.next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = receive(message)
		}
	}
	return err
}

// outbox gathers records into messages.
type outbox struct {
	wire.Codec
	send sender
}

// endRecord sends the message if it is full.
func (o *outbox) endRecord() error {
	if len(o.Message()) < messageBytes {
		return nil
	}
	return o.flush()
}

func (o *outbox) flush() error {
	message := o.Message()
	if o.Codec = (wire.Codec{}); len(message) == 0 {
		return nil
	}
	return o.send(message)
}

func travelBuckets(c *wire.Codec, buckets *rowkey.BucketSet) {
	for i := range buckets {
		wire.Int(c, &buckets[i])
	}
}
