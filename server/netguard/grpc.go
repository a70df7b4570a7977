package netguard

import (
	"context"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"
)

// watchdog cancels a gRPC call when it fires. It runs only while the server waits for the client.
type watchdog struct {
	*time.Timer
	timeout time.Duration
}

type watchdogKey struct{}

// WatchCall returns a context for a new gRPC call that ends if the client takes longer than
// timeout over any one message. The server must have the options of CallWatchers.
func WatchCall(ctx context.Context, timeout time.Duration) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	return context.WithValue(ctx, watchdogKey{}, watchdog{time.AfterFunc(timeout, func() { cancel(os.ErrDeadlineExceeded) }), timeout})
}

// CallWatchers returns the interceptors that go with WatchCall.
func CallWatchers() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			dog := ctx.Value(watchdogKey{}).(watchdog)
			defer dog.Stop()
			// A handler that reads its own message gets none here, and is watched to its end.
			if request != nil {
				dog.Stop()
			}
			return next(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			dog := stream.Context().Value(watchdogKey{}).(watchdog)
			dog.Stop()
			return next(service, watchedStream{stream, dog})
		}),
	}
}

// Watch times a wait for the client that happens outside RecvMsg and SendMsg, until stop is called.
func (*Listener) Watch(call context.Context) (stop func()) {
	dog := call.Value(watchdogKey{}).(watchdog)
	dog.Reset(dog.timeout)
	return func() { dog.Stop() }
}

// HangUp closes the connection that a gRPC call came on.
func (l *Listener) HangUp(call context.Context) {
	if client, ok := peer.FromContext(call); ok {
		if c, open := l.conns.Load(client.Addr); open {
			_ = c.(*conn).Close() // It may have closed meanwhile.
		}
	}
}

type watchedStream struct {
	grpc.ServerStream
	dog watchdog
}

func (s watchedStream) RecvMsg(m any) error { return s.watch(s.ServerStream.RecvMsg, m) }
func (s watchedStream) SendMsg(m any) error { return s.watch(s.ServerStream.SendMsg, m) }

func (s watchedStream) watch(move func(any) error, m any) error {
	s.dog.Reset(s.dog.timeout)
	defer s.dog.Stop()
	return move(m)
}
