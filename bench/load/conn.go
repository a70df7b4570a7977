package load

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/salar/salar/bench/rig"
)

// replyTimeout ends the benchmark's wait for a store that hangs.
const replyTimeout = 15 * time.Minute

// Conn repeats one kind of request on one HTTP/1.1 connection. The client shares its cores with the
// store, so unlike net/http's it has no goroutines of its own and copies no body.
type Conn struct {
	conn   *net.TCPConn
	reader *bufio.Reader
	detach func() bool
	// head is the request up to the value of Content-Length.
	head  []byte
	reply bytes.Buffer
}

// Dial connects to a server. The connection closes when the context ends.
func Dial(ctx context.Context, server *rig.Server, method, path string, header http.Header) (*Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", server.Addr)
	if err != nil {
		return nil, err
	}
	var head bytes.Buffer
	fmt.Fprintf(&head, "%s %s HTTP/1.1\r\nHost: %s\r\n", method, path, server.Addr)
	_ = server.Header.Write(&head) // Writes to memory cannot fail.
	_ = header.Write(&head)
	head.WriteString("Content-Length: ")
	return &Conn{
		conn:   conn.(*net.TCPConn),
		reader: bufio.NewReaderSize(conn, 256<<10),
		detach: context.AfterFunc(ctx, func() { conn.Close() }),
		head:   head.Bytes(),
	}, nil
}

// Close closes the connection.
func (c *Conn) Close() {
	c.detach()
	c.conn.Close()
}

// Write sends a request.
func (c *Conn) Write(body []byte) error {
	head := append(strconv.AppendInt(c.head, int64(len(body)), 10), "\r\n\r\n"...)
	c.head = head[:len(c.head)]
	if err := c.conn.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	buffers := net.Buffers{head, body}
	_, err := buffers.WriteTo(c.conn)
	return err
}

// Read returns the next reply. Its body is valid until the next call. A reply other than 2xx comes
// with a *rig.StatusError.
func (c *Conn) Read() (*http.Response, []byte, error) {
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	c.reply.Reset()
	if _, err := c.reply.ReadFrom(response.Body); err != nil {
		return nil, nil, err
	}
	if response.StatusCode/100 != 2 {
		return response, nil, &rig.StatusError{Code: response.StatusCode, Body: c.reply.String()}
	}
	return response, c.reply.Bytes(), nil
}

// RoundTrip sends a request and reads the reply.
func (c *Conn) RoundTrip(body []byte) (*http.Response, []byte, error) {
	if err := c.Write(body); err != nil {
		return nil, nil, err
	}
	return c.Read()
}

// Interrupt closes the sending side only. A Go server then cancels the request, and can still reply.
func (c *Conn) Interrupt() error {
	if err := c.conn.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	return c.conn.CloseWrite()
}
