package otlp

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // gRPC turns away the encodings that are not registered.
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/salar/salar/ingest"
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
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(rawStream)
	if !ok {
		return nil, status.Error(codes.Internal, "this gRPC transport does not expose its messages")
	}
	handle := func(ctx context.Context, _ any) (any, error) { return server.(*service).exportStream(ctx, stream) }
	if intercept == nil {
		return handle(ctx, nil)
	}
	return intercept(ctx, nil, &grpc.UnaryServerInfo{Server: server, FullMethod: ExportMethod}, handle)
}

// rawStream is gRPC's own stream. Its usual way to receive buffers and decompresses a whole message
// before the handler has a say, which would put every sender outside the budget on memory.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
	WriteStatus(*status.Status) error
}

func (s *service) exportStream(ctx context.Context, stream rawStream) (any, error) {
	// Replies are too short to gain from compression. This fails only once the sender has left.
	_ = grpc.SetSendCompressor(ctx, encoding.Identity)
	src, headerErr := openMessage(stream)
	q := s.receiver.Begin(ctx, "otlp_grpc")
	response, err := s.export(q, func() ([]byte, error) {
		if headerErr != nil {
			return nil, headerErr
		}
		return q.Read(src)
	})
	if err != nil {
		return nil, statusOf(err).Err()
	}
	// An empty message sends on the fields that it does not know.
	reply := new(emptypb.Empty)
	reply.ProtoReflect().SetUnknown(marshalResponse(response))
	return reply, nil
}

func openMessage(stream rawStream) (ingest.Source, error) {
	var header [5]byte // whether the message is compressed, and its length
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		return ingest.Source{}, fmt.Errorf("reading the message's header: %w", err)
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	src := ingest.Source{
		Reader: &messageReader{stream, length},
		Length: length,
		Abort: func() {
			// Ending the call ends the read. If the call is over already, so is the read.
			go func() { _ = stream.WriteStatus(retryLater(ingest.ErrSlowSender)) }()
		},
	}
	if header[0] != 0 {
		src.Encoding = stream.RecvCompress()
	}
	return src, nil
}

type messageReader struct {
	stream rawStream
	left   int64
}

func (r *messageReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	// gRPC holds a piece until all of it has come, outside the budget.
	const maxPiece = 1 << 20
	piece, err := r.stream.Read(int(min(int64(len(p)), r.left, maxPiece)))
	if errors.Is(err, io.EOF) {
		return 0, io.ErrUnexpectedEOF
	}
	defer piece.Free()
	n := piece.CopyTo(p)
	r.left -= int64(n)
	return n, err
}

func statusOf(err error) *status.Status {
	code := codes.InvalidArgument
	switch ingest.AsError(err).Status {
	case http.StatusServiceUnavailable:
		return retryLater(err)
	case http.StatusRequestEntityTooLarge:
		code = codes.ResourceExhausted // Senders retry this only if it comes with RetryInfo.
	case http.StatusUnsupportedMediaType:
		code = codes.Unimplemented
	}
	return status.New(code, validText(err))
}

func retryLater(err error) *status.Status {
	// Only a status of OK refuses details.
	s, _ := status.New(codes.Unavailable, validText(err)).
		WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(ingest.RetryAfter)})
	return s
}

// gRPC takes compressors only during initialisation.
func init() { encoding.RegisterCompressor(zstdCompressor{}) }

// zstdCompressor lets zstd calls in. Export decompresses for itself; this serves other methods.
type zstdCompressor struct{}

func (zstdCompressor) Name() string { return "zstd" }

func (zstdCompressor) Compress(w io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
}

func (zstdCompressor) Decompress(r io.Reader) (io.Reader, error) {
	const maxWindow = 8 << 20
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}
