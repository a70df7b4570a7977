// Package netguard keeps slow, stalled and surplus clients from holding the server's resources.
package netguard

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// minProgress is what a client must move in each timeout; less counts as a stall.
const minProgress = 32 << 10

// Listener bounds the number of connections, and ends those whose client stops reading.
type Listener struct {
	net.Listener
	limit   int64
	timeout time.Duration

	open, dropped atomic.Int64
	// conns maps the very value that a connection gives as its remote address to the connection.
	conns sync.Map
}

// NewListener guards a listener. An eighth more than limit are accepted as Surplus, so that
// they can be told why they are refused; any further ones are closed at once.
func NewListener(inner net.Listener, limit int, timeout time.Duration) *Listener {
	return &Listener{Listener: inner, limit: int64(limit), timeout: timeout}
}

// Open returns the number of open connections.
func (l *Listener) Open() int64 { return l.open.Load() }

// Dropped returns the number of connections that were closed unanswered.
func (l *Listener) Dropped() int64 { return l.dropped.Load() }

// Surplus reports whether more connections are open than the limit allows.
func (l *Listener) Surplus() bool { return l.open.Load() > l.limit }

// Accept returns the next connection for which there is room.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		inner, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() <= l.limit+l.limit/8 {
			l.open.Add(1)
			c := &conn{Conn: inner, listener: l}
			l.conns.Store(c.RemoteAddr(), c)
			return c, nil
		}
		l.dropped.Add(1)
		_ = inner.Close()
	}
}

type conn struct {
	net.Conn
	listener *Listener
	closed   sync.Once
	writes   deadline
}

func (c *conn) SetWriteDeadline(t time.Time) error { return c.writes.set(t, c.Conn.SetWriteDeadline) }

func (c *conn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// Write fails once the client takes less than minProgress in a timeout, however long p is.
func (c *conn) Write(p []byte) (int, error) {
	written := 0
	for {
		if err := c.writes.arm(time.Now().Add(c.listener.timeout), c.Conn.SetWriteDeadline); err != nil {
			return written, err
		}
		n, err := c.Conn.Write(p[written:])
		written += n
		if n < minProgress || !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
	}
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return errors.ErrUnsupported
}

func (c *conn) Close() error {
	c.closed.Do(func() {
		c.listener.open.Add(-1)
		c.listener.conns.Delete(c.RemoteAddr())
	})
	return c.Conn.Close()
}
