package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// peer is the connection to one session of another node.
type peer struct {
	id, address string
	conn        *grpc.ClientConn
	metrics     *metrics
	// answered is when it last answered a greeting, and called is when it last sent one.
	answered, called moment
}

// newPeer connects on first use.
func (n *Node) newPeer(m member) *peer {
	conn, err := grpc.NewClient("passthrough:///"+nodeName,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return n.dial(ctx, m.Address) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()), // dial has done the handshake
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: n.opts.Beat / 10, Multiplier: 2, Jitter: 0.2, MaxDelay: n.opts.Beat},
			MinConnectTimeout: probeInterval,
		}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: probeInterval, Timeout: probeInterval}),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(rawCodec{}), grpc.MaxCallRecvMsgSize(maxMessage)),
	)
	if err != nil {
		panic(err) // The target and the options that it checks are constants.
	}
	return &peer{id: m.ID, address: m.Address, conn: conn, metrics: n.metrics}
}

// close fails the calls in progress, however stuck the other node is.
func (p *peer) close() { _ = p.conn.Close() }

// Invoke implements grpc.ClientConnInterface.
func (p *peer) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	countBytes(p.metrics.sent, method, request)
	if err := p.conn.Invoke(metadata.AppendToOutgoingContext(ctx, sessionHeader, p.id), method, request, reply, opts...); err != nil {
		return p.translate(ctx, err)
	}
	countBytes(p.metrics.received, method, reply)
	return nil
}

// NewStream implements grpc.ClientConnInterface.
func (p *peer) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := p.conn.NewStream(metadata.AppendToOutgoingContext(ctx, sessionHeader, p.id), desc, method, opts...)
	if err != nil {
		return nil, p.translate(ctx, err)
	}
	return &peerStream{stream, ctx, p, method}, nil
}

type peerStream struct {
	grpc.ClientStream
	// caller is not the stream's own context, which ends with the stream.
	caller context.Context
	peer   *peer
	method string
}

func (s *peerStream) SendMsg(m any) error {
	countBytes(s.peer.metrics.sent, s.method, m)
	return s.peer.translate(s.caller, s.ClientStream.SendMsg(m))
}

func (s *peerStream) RecvMsg(m any) error {
	if err := s.ClientStream.RecvMsg(m); err != nil {
		return s.peer.translate(s.caller, err)
	}
	countBytes(s.peer.metrics.received, s.method, m)
	return nil
}

func (p *peer) translate(caller context.Context, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	if caller.Err() != nil {
		return caller.Err()
	}
	switch s := status.Convert(err); s.Code() {
	case codeMoved, codes.Unavailable, codes.Canceled:
		return remoteError{series.ErrMoved, p.address, s.Message()}
	case codeStorage:
		return remoteError{table.ErrUnavailable, p.address, s.Message()}
	case codes.DeadlineExceeded:
		return remoteError{context.DeadlineExceeded, p.address, s.Message()}
	default:
		return err
	}
}

// remoteError is of a kind that callers test for, and reads as it did on the other node.
type remoteError struct {
	kind             error
	address, message string
}

func (e remoteError) Error() string { return fmt.Sprintf("node %s: %s", e.address, e.message) }
func (e remoteError) Unwrap() error { return e.kind }

// ask makes one of the small calls, whose request and reply are JSON.
func (p *peer) ask(ctx context.Context, method string, request, reply any) error {
	message, err := json.Marshal(request)
	if err != nil {
		return err
	}
	var answer []byte
	if err := p.Invoke(ctx, fullName(method), &message, &answer); err != nil {
		return err
	}
	return json.Unmarshal(answer, reply)
}
