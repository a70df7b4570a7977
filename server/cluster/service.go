package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

const (
	// sessionHeader names the session that a call is meant for: another may answer at its address.
	sessionHeader = "salar-session"
	maxMessage    = 1 << 30
	// streamWindow is what a caller can send before the handler reads, and so outside any budget.
	streamWindow     = 256 << 10
	connectionWindow = 16 << 20
	// probeInterval is the least that gRPC allows.
	probeInterval = 10 * time.Second
)

// The codes that carry errors of the store from one node to another.
const (
	codeMoved   = codes.Aborted
	codeStorage = codes.FailedPrecondition
)

func (n *Node) newServer() *grpc.Server {
	return grpc.NewServer(
		grpc.ForceServerCodecV2(rawCodec{}),
		grpc.MaxRecvMsgSize(maxMessage),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: probeInterval, Timeout: probeInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: probeInterval / 2, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(func(ctx context.Context, request any, call *grpc.UnaryServerInfo, next grpc.UnaryHandler) (reply any, err error) {
			err = n.answer(ctx, call.FullMethod, func() (err error) {
				reply, err = next(ctx, request)
				return err
			})
			return reply, err
		}),
		grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, call *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			return n.answer(stream.Context(), call.FullMethod, func() error { return next(service, stream) })
		}),
	)
}

// answer runs a handler, and keeps its bug from ending the process.
func (n *Node) answer(ctx context.Context, method string, handler func() error) (err error) {
	if !slices.Equal(metadata.ValueFromIncomingContext(ctx, sessionHeader), []string{n.sessionID()}) {
		return status.Error(codeMoved, "another session answers at its address")
	}
	defer func() {
		if cause := recover(); cause != nil {
			n.logger.Error("a node's call panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
			err = status.Error(codes.Internal, "internal error; see the log of "+n.opts.Address)
		}
	}()
	switch err := handler(); {
	case errors.Is(err, series.ErrMoved), errors.Is(err, series.ErrClosed):
		return status.Error(codeMoved, err.Error())
	case errors.Is(err, table.ErrUnavailable):
		return status.Error(codeStorage, err.Error())
	default:
		return err
	}
}

// RegisterService implements Router.
func (n *Node) RegisterService(desc *grpc.ServiceDesc, impl any) {
	n.server.RegisterService(desc, impl)
}

// Each of the package's own calls is a service with one method, so that they register one by one.
func serviceName(method string) string { return "salar.cluster." + method }
func fullName(method string) string    { return "/" + serviceName(method) + "/" + method }

func (n *Node) handleStream(method string, handler func(grpc.ServerStream) error) {
	n.RegisterService(&grpc.ServiceDesc{ServiceName: serviceName(method), Streams: []grpc.StreamDesc{{
		StreamName: method, ServerStreams: true, Handler: func(_ any, stream grpc.ServerStream) error { return handler(stream) },
	}}}, nil)
}

// handle registers the answer to peer.ask.
func (n *Node) handle(method string, handler func(ctx context.Context, request []byte) (any, error)) {
	n.handleStream(method, func(stream grpc.ServerStream) error {
		var message []byte
		if err := stream.RecvMsg(&message); err != nil {
			return err
		}
		reply, err := handler(stream.Context(), message)
		if err == nil {
			message, err = json.Marshal(reply)
		}
		if err != nil {
			return err
		}
		return stream.SendMsg(&message)
	})
}

// rawCodec sends a *[]byte as it is.
type rawCodec struct{}

func (rawCodec) Name() string { return "salar" }

// Marshal copies, since gRPC may still be sending after a call has failed.
func (rawCodec) Marshal(v any) (mem.BufferSlice, error) {
	message, ok := v.(*[]byte)
	if !ok {
		return nil, fmt.Errorf("a message between nodes must be a *[]byte, not a %T", v)
	}
	return mem.BufferSlice{mem.Copy(*message, mem.DefaultBufferPool())}, nil
}

func (rawCodec) Unmarshal(data mem.BufferSlice, v any) error {
	message, ok := v.(*[]byte)
	if !ok {
		return fmt.Errorf("a message between nodes must be a *[]byte, not a %T", v)
	}
	*message = data.Materialize()
	return nil
}
