package cluster

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"math/big"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
)

const (
	// nodeMark is the first byte that a node sends. Neither TLS nor HTTP/2 starts with it.
	nodeMark = 'S'
	nodeName = "node.salar.invalid"
)

// newTLS returns the settings of both ends. Every node derives the same key and certificate from
// the seed, and trusts that one alone. It never expires, so no clock has a say.
func newTLS(seed []byte) (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{nodeName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ServerName: nodeName, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true,
	}, nil
}

// dial returns a connection to whoever at the address proves to know the secret.
func (n *Node) dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(conn, n.tls)
	if _, err = conn.Write([]byte{nodeMark}); err == nil {
		err = secure.HandshakeContext(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}

// Credentials lets the nodes share the listener of the users' gRPC server, which must take the
// result in place of its own. Their connections go to a server of their own, so nothing that a
// user can present opens the nodes' services, and the users' TLS settings do not bind the nodes.
func (n *Node) Credentials(users credentials.TransportCredentials) credentials.TransportCredentials {
	return sorter{users, n}
}

type sorter struct {
	credentials.TransportCredentials
	node *Node
}

func (s sorter) Clone() credentials.TransportCredentials {
	return sorter{s.TransportCredentials.Clone(), s.node}
}

// ServerHandshake runs under the connection timeout of the users' server.
func (s sorter) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn := peekedConn{raw, bufio.NewReaderSize(raw, 1)}
	first, err := conn.reader.Peek(1)
	if err != nil {
		return nil, nil, err
	}
	if first[0] != nodeMark {
		return s.TransportCredentials.ServerHandshake(conn)
	}
	_, _ = conn.reader.Discard(1) // It is in the buffer.
	secure := tls.Server(conn, s.node.tls)
	if err := secure.HandshakeContext(s.node.lifetime); err != nil {
		return nil, nil, err
	}
	select {
	case s.node.entrance.conns <- secure:
		return nil, nil, credentials.ErrConnDispatched
	case <-s.node.entrance.closed:
		return nil, nil, net.ErrClosed
	}
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// entrance is the listener of the nodes' server. Its connections are authenticated already.
type entrance struct {
	conns   chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func newEntrance() *entrance {
	return &entrance{conns: make(chan net.Conn), closed: make(chan struct{})}
}

func (e *entrance) Accept() (net.Conn, error) {
	select {
	case conn := <-e.conns:
		return conn, nil
	case <-e.closed:
		return nil, net.ErrClosed
	}
}

func (e *entrance) Close() error {
	e.closing.Do(func() { close(e.closed) })
	return nil
}

func (e *entrance) Addr() net.Addr { return &net.TCPAddr{} }
