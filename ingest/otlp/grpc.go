package otlp

import (
	"google.golang.org/grpc"

	"github.com/salar/salar/ingest"
)

// ExportMethod is the full name of the one gRPC method.
const ExportMethod = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export"

// RegisterGRPC adds the MetricsService to a server.
func RegisterGRPC(grpc.ServiceRegistrar, *ingest.Receiver) {}
