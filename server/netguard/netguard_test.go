package netguard

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

const timeout = 30 * time.Second

// pipes is a listener of in-memory connections, on which time can be simulated.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if c, ok := <-p; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}
func (p pipes) Close() error   { close(p); return nil }
func (p pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p pipes) dial(t *testing.T) net.Conn {
	client, server := net.Pipe()
	t.Cleanup(func() { _ = client.Close() })
	p <- server
	synctest.Wait()
	return client
}

// serve runs handle for each request, and delivers what it returns.
func serve(t *testing.T, limit int, handle func(http.ResponseWriter, *http.Request) error) (pipes, *Listener, <-chan error) {
	inner, outcomes := make(pipes), make(chan error, 1)
	listener := NewListener(inner, limit, timeout)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r = r.WithContext(r.Context())
		outcomes <- handle(Guard(w, r, timeout), r)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = server.Close()
		time.Sleep(time.Hour)
	})
	return inner, listener, outcomes
}

// upload announces twenty pieces and sends one after each pause.
func upload(c net.Conn, piece int, pause time.Duration) {
	_, err := fmt.Fprintf(c, "POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n", 20*piece)
	for i := 0; i < 20 && err == nil; i++ {
		time.Sleep(pause)
		_, err = c.Write(make([]byte, piece))
	}
}

func drain(_ http.ResponseWriter, r *http.Request) error {
	_, err := io.Copy(io.Discard, r.Body)
	return err
}

func TestUploads(t *testing.T) {
	for name, c := range map[string]struct {
		piece  int
		pause  time.Duration
		handle func(http.ResponseWriter, *http.Request) error
		want   error
	}{
		"long but steady": {minProgress, timeout / 2, drain, nil},
		"stalled":         {minProgress, 2 * timeout, drain, os.ErrDeadlineExceeded},
		"dripping":        {1, timeout / 2, drain, os.ErrDeadlineExceeded},
		"slow handler": {minProgress, 0, func(w http.ResponseWriter, r *http.Request) error {
			time.Sleep(2 * timeout)
			_ = drain(w, r)
			if err := drain(w, r); err != nil {
				return err
			}
			time.Sleep(2 * timeout)
			return r.Context().Err()
		}, nil},
		"ended by the handler": {minProgress, time.Second, func(w http.ResponseWriter, r *http.Request) error {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now())
			return drain(w, r)
		}, os.ErrDeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				inner, _, outcomes := serve(t, 1, c.handle)
				go upload(inner.dial(t), c.piece, c.pause)
				require.ErrorIs(t, <-outcomes, c.want)
			})
		})
	}
}

func TestDownloads(t *testing.T) {
	for piece, want := range map[int64]error{2 * minProgress: nil, 100: os.ErrDeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			inner, _, outcomes := serve(t, 1, func(w http.ResponseWriter, _ *http.Request) error {
				_, err := w.Write(make([]byte, 20*minProgress))
				return err
			})
			client := inner.dial(t)
			go func() {
				_, err := io.WriteString(client, "GET / HTTP/1.1\r\nHost: x\r\n\r\n")
				for err == nil {
					time.Sleep(timeout / 3)
					_, err = io.CopyN(io.Discard, client, piece)
				}
			}()
			require.ErrorIs(t, <-outcomes, want)
		})
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inner, listener, _ := serve(t, 8, drain)
		for range 8 {
			inner.dial(t)
		}
		require.False(t, listener.Surplus())
		first, second := inner.dial(t), inner.dial(t)
		require.True(t, listener.Surplus())

		_, err := bufio.NewReader(inner.dial(t)).ReadByte()
		require.ErrorIs(t, err, io.EOF)
		require.EqualValues(t, 1, listener.Dropped())

		require.NoError(t, first.Close())
		require.NoError(t, second.Close())
		synctest.Wait()
		require.False(t, listener.Surplus())
		require.EqualValues(t, 8, listener.Open())
	})
}
