package intake

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	_ "google.golang.org/grpc/encoding/gzip" // gRPC turns away the encodings that are not registered.
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

// streamWindow is what a gRPC client may send before its call has any memory.
const streamWindow = 128 << 10

// ServerOptions bound what gRPC buffers before a handler asks for it. Left to itself, it lets each
// call's window grow to 16 MiB. A read widens the window to its own size, so large messages still flow.
func ServerOptions() []grpc.ServerOption {
	const connectionWindow = 16 << 20 // This one is renewed on arrival, and so bounds nothing.
	return []grpc.ServerOption{grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow)}
}

// rawStream is gRPC's own stream. Its usual way to receive buffers and decompresses a whole message
// before the handler has a say, which would put every sender outside the budget.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
	WriteStatus(*status.Status) error
}

// GRPCSource returns the request message of the call that a handler's context belongs to. The
// handler must not have received it in the usual way. The call's replies are then not compressed.
func GRPCSource(ctx context.Context) (Source, error) {
	stream, ok := grpc.ServerTransportStreamFromContext(ctx).(rawStream)
	if !ok {
		return Source{}, &Error{http.StatusInternalServerError, "transport", errors.New("this gRPC transport does not expose its messages")}
	}
	_ = grpc.SetSendCompressor(ctx, encoding.Identity) // This fails only once the sender has left.

	var header [5]byte // whether the message is compressed, and its length
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		return Source{}, fmt.Errorf("reading the message's header: %w", err)
	}
	length := int64(binary.BigEndian.Uint32(header[1:]))
	src := Source{
		Reader: &messageReader{stream, length},
		Length: length,
		Abort: func() {
			// Ending the call ends the read. If the call is over already, so is the read.
			go func() { _ = stream.WriteStatus(errSlowSender().GRPCStatus()) }()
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
	// gRPC holds a piece until all of it has come, beside the room that is reserved for it.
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

// GRPCStatus is the failure as gRPC reports it.
func (e *Error) GRPCStatus() *status.Status {
	code, text := codes.InvalidArgument, strings.ToValidUTF8(e.Error(), "\uFFFD")
	switch e.Status {
	case http.StatusServiceUnavailable:
		// Only a status of OK refuses details.
		s, _ := status.New(codes.Unavailable, text).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(RetryAfter)})
		return s
	case http.StatusRequestEntityTooLarge:
		code = codes.ResourceExhausted // Senders retry this only if it comes with RetryInfo.
	case http.StatusUnsupportedMediaType:
		code = codes.Unimplemented
	case http.StatusInternalServerError:
		code = codes.Internal
	}
	return status.New(code, text)
}

// gRPC takes compressors only during initialisation.
func init() { encoding.RegisterCompressor(zstdCompressor{}) }

// zstdCompressor lets zstd calls in. A Lease decompresses for itself; this serves other readers.
type zstdCompressor struct{}

func (zstdCompressor) Name() string { return "zstd" }

func (zstdCompressor) Compress(w io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithLowerEncoderMem(true))
}

func (zstdCompressor) Decompress(r io.Reader) (io.Reader, error) {
	const maxWindow = 8 << 20
	return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
}
