package otlp

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
)

const (
	serviceName = "opentelemetry.proto.collector.metrics.v1.MetricsService"
	// ExportMethod is the full name of the one gRPC method.
	ExportMethod = "/" + serviceName + "/Export"
)

// RegisterGRPC adds the MetricsService to a server. The server's unary interceptor runs before the
// message is read, and sees a nil request.
func RegisterGRPC(server grpc.ServiceRegistrar, receiver *ingest.Receiver) {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: serviceName,
		HandlerType: (*any)(nil),
		Methods:     []grpc.MethodDesc{{MethodName: "Export", Handler: handleExport}},
		Metadata:    "opentelemetry/proto/collector/metrics/v1/metrics_service.proto",
	}, newService(receiver))
}

func handleExport(server any, ctx context.Context, _ func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
	handle := func(ctx context.Context, _ any) (any, error) { return server.(*service).exportCall(ctx) }
	if intercept == nil {
		return handle(ctx, nil)
	}
	return intercept(ctx, nil, &grpc.UnaryServerInfo{Server: server, FullMethod: ExportMethod}, handle)
}

func (s *service) exportCall(ctx context.Context) (any, error) {
	src, headerErr := intake.GRPCSource(ctx)
	q := s.receiver.Begin(ctx, "otlp_grpc")
	response, err := s.export(q, func() ([]byte, error) {
		if headerErr != nil {
			return nil, headerErr
		}
		return q.Read(src)
	})
	if err != nil {
		return nil, intake.AsError(err)
	}
	// An empty message sends on the fields that it does not know.
	reply := new(emptypb.Empty)
	reply.ProtoReflect().SetUnknown(marshalResponse(response))
	return reply, nil
}
