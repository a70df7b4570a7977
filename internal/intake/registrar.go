package intake

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Registrar registers gRPC services so that their requests, both as bytes and decoded, and their
// replies are charged to a pool. Messages are protobufs or Encoded. Every method, unary or not,
// passes the server's stream interceptors; methods that take a stream of requests are refused.
type Registrar struct {
	// Server should have ServerOptions.
	Server grpc.ServiceRegistrar
	Pool   *Pool
	// MaxMessage limits a request, both before and after decompression.
	MaxMessage int64
	Clients    Clients
}

// Clients is how a server deals with the clients that keep it waiting.
type Clients interface {
	// Watch ends a call's context, with the cause os.ErrDeadlineExceeded, unless stop is called in good time.
	Watch(call context.Context) (stop func())
	// HangUp closes a call's connection, which alone makes gRPC let go of a reply that is not read.
	HangUp(call context.Context)
}

// RegisterService implements grpc.ServiceRegistrar.
func (r Registrar) RegisterService(service *grpc.ServiceDesc, impl any) {
	charged := *service
	charged.Methods, charged.Streams = nil, nil
	for _, method := range service.Methods {
		// A unary call is the same on the wire, and this way it can wait for its reply to leave.
		handler := r.charge(func(impl any, stream grpc.ServerStream) error {
			reply, err := method.Handler(impl, stream.Context(), stream.RecvMsg, nil)
			if err != nil {
				return err
			}
			return stream.SendMsg(reply)
		})
		charged.Streams = append(charged.Streams, grpc.StreamDesc{StreamName: method.MethodName, Handler: handler, ServerStreams: true})
	}
	for _, method := range service.Streams {
		if method.Handler = r.charge(method.Handler); method.ClientStreams {
			method.Handler = refuseStream
		}
		charged.Streams = append(charged.Streams, method)
	}
	r.Server.RegisterService(&charged, impl)
}

func refuseStream(any, grpc.ServerStream) error {
	return status.Error(codes.Unimplemented, "streams of requests are not supported")
}

func (r Registrar) charge(handler grpc.StreamHandler) grpc.StreamHandler {
	return func(impl any, stream grpc.ServerStream) error {
		c := &call{ServerStream: stream, lease: r.Pool.Lease(stream.Context(), r.MaxMessage), clients: r.Clients}
		c.ctx = context.WithValue(stream.Context(), leaseKey{}, &c.lease)
		defer c.lease.Close()
		defer c.awaitReplies()
		return handler(impl, c)
	}
}

type leaseKey struct{}

// Account takes the charges for the memory that a handler allocates. A Lease is one.
type Account interface {
	Reserve(bytes int) error
	Release(bytes int)
}

// FromContext returns the account of a call. It has no limit unless a Registrar registered the service.
func FromContext(call context.Context) Account {
	if lease, ok := call.Value(leaseKey{}).(*Lease); ok {
		return lease
	}
	return unlimited{}
}

type unlimited struct{}

func (unlimited) Reserve(int) error { return nil }
func (unlimited) Release(int)       {}
