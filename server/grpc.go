package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/server/access"
	"github.com/salar/salar/server/netguard"
)

// maxStreams bounds the calls in progress on one connection.
const maxStreams = 128

func (s *Server) serveGRPC() {
	needs := grpcNeeds()
	options := append(slices.Concat(netguard.CallWatchers(), intake.ServerOptions()),
		// Unlike an interceptor, this runs before any of a message is read.
		grpc.InTapHandle(func(ctx context.Context, call *tap.Info) (context.Context, error) {
			return s.admitCall(ctx, needs[call.FullMethodName], call)
		}),
		grpc.ChainUnaryInterceptor(func(ctx context.Context, request any, call *grpc.UnaryServerInfo, next grpc.UnaryHandler) (_ any, err error) {
			defer s.endCall(call.FullMethod, &err)
			return next(ctx, request)
		}),
		grpc.ChainStreamInterceptor(func(service any, stream grpc.ServerStream, call *grpc.StreamServerInfo, next grpc.StreamHandler) (err error) {
			defer s.endCall(call.FullMethod, &err)
			return next(service, stream)
		}),
		grpc.ConnectionTimeout(s.clientTimeout()),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout}),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(http.DefaultMaxHeaderBytes),
		grpc.MaxRecvMsgSize(int(s.ingestOptions(s.config).MaxBodyBytes)),
		grpc.WaitForHandlers(true),
	)
	security := insecure.NewCredentials()
	if secure := s.currentTLS(); secure != nil {
		security = credentials.NewTLS(secure)
	}
	if s.clustered() {
		security = s.node.Credentials(security)
	}
	s.grpc = grpc.NewServer(append(options, grpc.Creds(security))...)
	s.registerServices()
	go func() {
		if err := s.grpc.Serve(s.grpcListener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			s.failed <- fmt.Errorf("serving gRPC: %w", err)
		}
	}()
}

// charged returns a registrar whose services share limit bytes. Every service but OTLP's, which is
// charged as a write, must be registered through one.
func (s *Server) charged(limit int64, name string) intake.Registrar {
	pool := intake.NewPool(limit)
	s.metrics.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "salar_grpc_in_flight_bytes", Help: "Memory held by the gRPC calls in progress, apart from OTLP's.",
		ConstLabels: prometheus.Labels{"pool": name},
	}, func() float64 { used, _ := pool.Usage(); return float64(used) }))
	return intake.Registrar{Server: s.grpc, Pool: pool, MaxMessage: s.ingestOptions(s.config).MaxBodyBytes, Clients: s.grpcListener}
}

func (s *Server) stopGRPC() {
	if s.grpc != nil {
		defer time.AfterFunc(shutdownGrace, s.grpc.Stop).Stop()
		s.grpc.GracefulStop()
	}
}

func (s *Server) admitCall(ctx context.Context, need access.Need, call *tap.Info) (context.Context, error) {
	admitted, refusal := s.admit(ctx, s.grpcListener, need, strings.Join(call.Header[":authority"], ","), call.Header.Get)
	if refusal != nil {
		return ctx, status.Error(grpcCode(refusal.Status), refusal.Message)
	}
	if s.clustered() && strings.HasPrefix(call.FullMethodName, "/google.bigtable.") {
		return ctx, status.Error(codes.Unimplemented, noTables)
	}
	return netguard.WatchCall(admitted, s.clientTimeout()), nil
}

func grpcCode(httpStatus int) codes.Code {
	switch httpStatus {
	case http.StatusBadRequest:
		return codes.InvalidArgument
	case http.StatusUnauthorized:
		return codes.Unauthenticated
	case http.StatusNotImplemented:
		return codes.Unimplemented
	case http.StatusServiceUnavailable:
		return codes.Unavailable
	}
	return codes.PermissionDenied
}

// endCall counts a call, and keeps a handler's bug from ending the process, as net/http does.
func (s *Server) endCall(method string, err *error) {
	if cause := recover(); cause != nil {
		s.logger.Error("a call panicked", "method", method, "cause", cause, "stack", string(debug.Stack()))
		*err = status.Error(codes.Internal, "internal error; see the server's log")
	}
	s.metrics.calls.WithLabelValues(method, status.Code(*err).String()).Inc()
}
