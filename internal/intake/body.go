package intake

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

const (
	// firstRead is all the memory that a sender gets for merely announcing a body.
	firstRead = 16 << 10
	growth    = 4
)

// Source is a request body on its way in.
type Source struct {
	io.Reader
	// Length is the announced size, or -1.
	Length int64
	// Encoding is snappy (the block format), gzip, zstd, identity or empty.
	Encoding string
	// Abort makes a blocked Read return, without blocking itself. It is called from another
	// goroutine, if the sender is slow while memory is short.
	Abort func()
}

// HTTPSource returns the body of an HTTP request.
func HTTPSource(w http.ResponseWriter, r *http.Request) Source {
	return Source{
		Reader:   r.Body,
		Length:   r.ContentLength,
		Encoding: strings.ToLower(r.Header.Get("Content-Encoding")),
		// Where deadlines are not supported, the server's own timeout ends the read.
		Abort: func() { _ = http.NewResponseController(w).SetReadDeadline(time.Now()) },
	}
}

// Read returns the whole body, decompressed. It is valid until Close, and may be read only once.
func (l *Lease) Read(src Source) ([]byte, error) {
	decompress, err := decompressorFor(src.Encoding)
	if err != nil {
		return nil, err
	}
	if l.body, err = l.upload(src); err != nil {
		return nil, err
	}
	l.received = len(l.body.bytes)
	if decompress == nil {
		return l.body.bytes, nil
	}
	plain, err := decompress(l, l.body.bytes)
	if err != nil {
		return nil, fmt.Errorf("decompressing %s: %w", src.Encoding, err)
	}
	l.free(l.body)
	l.body = plain
	return plain.bytes, nil
}

func (l *Lease) upload(src Source) (*buffer, error) {
	if err := l.CheckSize(src.Length); err != nil {
		return nil, err
	}
	expected := l.maxBody
	if src.Length >= 0 {
		expected = src.Length
	}
	l.pool.budget.beginTransfer(&l.share, src.Abort)
	body, err := l.readAll(src, min(expected, firstRead-1), expected)
	if l.pool.budget.endTransfer(&l.share) {
		return nil, errSlowSender()
	}
	if _, known := errors.AsType[*Error](err); err != nil && !known {
		// The data may be good, so the sender must not be told to drop it.
		return nil, Unavailable("interrupted", fmt.Errorf("reading the request body: %w", err))
	}
	return body, err
}

// readAll reads to the end, into a buffer that starts with room for size bytes and grows up to most.
func (l *Lease) readAll(r io.Reader, size, most int64) (*buffer, error) {
	// The spare byte gives the reader room to report its end.
	b, err := l.allocate(size + 1)
	for err == nil {
		var n int
		n, err = r.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		filled := int64(len(b.bytes))
		switch {
		case filled > most:
			return nil, bodyTooLarge(l.maxBody)
		case errors.Is(err, io.EOF):
			return b, nil
		case err == nil && len(b.bytes) == cap(b.bytes):
			b, err = l.grow(b, min(filled*growth, most+1))
		}
	}
	return nil, err
}

// CheckSize applies the limit on the body to any form that the body takes.
func (l *Lease) CheckSize(size int64) error {
	if size > l.maxBody {
		return bodyTooLarge(l.maxBody)
	}
	return nil
}

func (l *Lease) allocate(size int64) (*buffer, error) {
	if err := l.Reserve(capacityFor(int(size))); err != nil {
		return nil, err
	}
	return l.pool.buffers.get(int(size)), nil
}

func (l *Lease) grow(b *buffer, size int64) (*buffer, error) {
	larger, err := l.allocate(size)
	if err != nil {
		return nil, err
	}
	larger.bytes = append(larger.bytes, b.bytes...)
	l.free(b)
	return larger, nil
}

func (l *Lease) free(b *buffer) {
	l.pool.budget.release(&l.share, int64(cap(b.bytes)))
	l.pool.buffers.put(b)
}

func (l *Lease) freeBody() {
	l.free(l.body)
	l.body = nil
}
