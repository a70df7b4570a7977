package otlp

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/internal/tenant"
)

// dial serves the sender's receiver, beside a service with ordinary messages.
func (s sender) dial(options ...grpc.ServerOption) *grpc.ClientConn {
	server := grpc.NewServer(append(options, grpc.WaitForHandlers(true))...)
	RegisterGRPC(server, s.Receiver)
	grpc_health_v1.RegisterHealthServer(server, health.NewServer())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(server.Stop)
	conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	s.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s sender) export(conn *grpc.ClientConn, r *request, options ...grpc.CallOption) (pmetricotlp.ExportResponse, error) {
	return pmetricotlp.NewGRPCClient(conn).Export(s.t.Context(), pmetricotlp.NewExportRequestFromMetrics(r.Metrics), options...)
}

func TestGRPCInEveryEncoding(t *testing.T) {
	s := newSender(t)
	s.Tenant = "chosen"
	conn := s.dial(grpc.UnaryInterceptor(func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		return next(tenant.NewContext(ctx, "chosen"), request)
	}))
	for _, encoding := range []string{"identity", "gzip", "zstd"} {
		// This is larger than gRPC's own default limit.
		r := newRequest(attributes{"process.command_line": strings.Repeat("x", 5<<20)})
		r.gauge(encoding, 1, nil)
		response, err := s.export(conn, r, grpc.UseCompressor(encoding))
		require.NoError(t, err)
		require.Empty(t, response.PartialSuccess().ErrorMessage())

		_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), new(grpc_health_v1.HealthCheckRequest), grpc.UseCompressor(encoding))
		require.NoError(t, err)
	}
	require.Equal(t, map[string]string{"identity": "1", "gzip": "1", "zstd": "1"}, s.Read().Values())
}

func TestGRPCRefusals(t *testing.T) {
	s, r := newSender(t), newRequest(attributes{"a": strings.Repeat("x", 2000)})
	conn := s.dial()
	r.gauge("m", 1, nil).SetTimestamp(0)
	response, err := s.export(conn, r)
	require.NoError(t, err)
	require.EqualValues(t, 1, response.PartialSuccess().RejectedDataPoints())

	s.Receiver.SetOptions(ingest.Options{MaxBodyBytes: 1024})
	for _, encoding := range []string{"identity", "gzip"} {
		_, err = s.export(conn, r, grpc.UseCompressor(encoding))
		require.Equal(t, codes.ResourceExhausted, status.Code(err))
		require.ErrorContains(t, err, "limit of 1.0 KiB")
		require.Empty(t, status.Convert(err).Details(), "the sender must not retry")
	}

	s.Receiver.SetOptions(ingest.Options{Admit: func() error { return errors.New("the disk is full") }})
	_, err = s.export(conn, r)
	require.Equal(t, codes.Unavailable, status.Code(err))
	require.Equal(t, intake.RetryAfter, status.Convert(err).Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration())
}

func TestAStalledGRPCSenderGivesWay(t *testing.T) {
	s, r := newSender(t), newRequest(nil)
	s.Receiver.SetOptions(ingest.Options{InFlightBytes: 1 << 20})
	conn := s.dial()

	// A gRPC client cannot stop within a message, so this speaks HTTP/2 itself.
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	transport := &http.Transport{Protocols: &protocols}
	defer transport.CloseIdleConnections()
	body, upload := io.Pipe()
	defer upload.Close()
	stalled := must(http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+conn.Target()+ExportMethod, body))
	stalled.Header.Set("Content-Type", "application/grpc")
	outcome := make(chan string, 1)
	go func() {
		response, err := transport.RoundTrip(stalled)
		if err != nil {
			outcome <- err.Error()
			return
		}
		outcome <- response.Header.Get("Grpc-Status")
	}()
	must(upload.Write(binary.BigEndian.AppendUint32([]byte{0}, 8<<20)))
	must(io.Copy(upload, bytes.NewReader(make([]byte, 6<<20))))

	r.gauge("m", 1, nil)
	_, err := s.export(conn, r)
	require.NoError(t, err)
	require.Equal(t, "14", <-outcome, "UNAVAILABLE")
}
