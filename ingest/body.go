package ingest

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

// Read returns the whole body, decompressed. It is valid until End, and may be read only once.
func (q *Request) Read(src Source) ([]byte, error) {
	decompress, err := decompressorFor(src.Encoding)
	if err != nil {
		return nil, err
	}
	if q.body, err = q.upload(src); err != nil {
		return nil, err
	}
	q.counters.bytes.Add(float64(len(q.body.bytes)))
	if decompress == nil {
		return q.body.bytes, nil
	}
	plain, err := decompress(q, q.body.bytes)
	if err != nil {
		return nil, fmt.Errorf("decompressing %s: %w", src.Encoding, err)
	}
	q.free(q.body)
	q.body = plain
	return plain.bytes, nil
}

func (q *Request) upload(src Source) (*buffer, error) {
	if err := q.CheckSize(src.Length); err != nil {
		return nil, err
	}
	expected := q.Options.MaxBodyBytes
	if src.Length >= 0 {
		expected = src.Length
	}
	q.receiver.budget.beginUpload(&q.lease, src.Abort)
	body, err := q.readAll(src, min(expected, firstRead-1), expected)
	if q.receiver.budget.endUpload(&q.lease) {
		return nil, unavailable("slow_sender", ErrSlowSender)
	}
	if _, known := errors.AsType[*Error](err); err != nil && !known {
		// The data may be good, so the sender must not be told to drop it.
		return nil, unavailable("interrupted", fmt.Errorf("reading the request body: %w", err))
	}
	return body, err
}

// readAll reads to the end, into a buffer that starts with room for size bytes and grows up to most.
func (q *Request) readAll(r io.Reader, size, most int64) (*buffer, error) {
	// The spare byte gives the reader room to report its end.
	b, err := q.allocate(size + 1)
	for err == nil {
		var n int
		n, err = r.Read(b.bytes[len(b.bytes):cap(b.bytes)])
		b.bytes = b.bytes[:len(b.bytes)+n]
		filled := int64(len(b.bytes))
		switch {
		case filled > most:
			return nil, bodyTooLarge(q.Options.MaxBodyBytes)
		case errors.Is(err, io.EOF):
			return b, nil
		case err == nil && len(b.bytes) == cap(b.bytes):
			b, err = q.grow(b, min(filled*growth, most+1))
		}
	}
	return nil, err
}

// CheckSize applies the limit on the body to any form that the body takes.
func (q *Request) CheckSize(size int64) error {
	if size > q.Options.MaxBodyBytes {
		return bodyTooLarge(q.Options.MaxBodyBytes)
	}
	return nil
}

func (q *Request) allocate(size int64) (*buffer, error) {
	if err := q.Reserve(capacityFor(int(size))); err != nil {
		return nil, err
	}
	return q.receiver.buffers.get(int(size)), nil
}

func (q *Request) grow(b *buffer, size int64) (*buffer, error) {
	larger, err := q.allocate(size)
	if err != nil {
		return nil, err
	}
	larger.bytes = append(larger.bytes, b.bytes...)
	q.free(b)
	return larger, nil
}

func (q *Request) free(b *buffer) {
	q.receiver.budget.release(&q.lease, int64(cap(b.bytes)))
	q.receiver.buffers.put(b)
}
