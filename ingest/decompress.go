package ingest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// A body that claims to unpack to more than its format can express is refused, or disbelieved,
// before anything is allocated for it.
const (
	maxSnappyRatio = 22 // a 3-byte copy yields at most 64 bytes
	maxGzipRatio   = 1032
	maxZstdRatio   = 1 << 15 // a 4-byte block yields at most 128 KiB
)

// zstdBlock is more room than the decoder needs for any one block.
const zstdBlock = 256 << 10

type decompressor func(q *Request, packed []byte) (*buffer, error)

// decompressorFor returns nil for a body that is not compressed.
func decompressorFor(encoding string) (decompressor, error) {
	switch encoding {
	case "", "identity":
		return nil, nil
	case "snappy":
		return (*Request).unsnappy, nil
	case "gzip":
		return (*Request).gunzip, nil
	case "zstd":
		return (*Request).unzstd, nil
	}
	return nil, Unsupported("unsupported Content-Encoding %.100q: use snappy, gzip or zstd", encoding)
}

// codecs keeps the state of decompressors between requests.
type codecs struct {
	gzip, zstd sync.Pool
}

func newCodecs() *codecs {
	return &codecs{
		gzip: sync.Pool{New: func() any { return new(gzip.Reader) }},
		zstd: sync.Pool{New: func() any {
			// These options are valid, and such a decoder starts no goroutine.
			d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
			return d
		}},
	}
}

func (q *Request) unsnappy(packed []byte) (*buffer, error) {
	claimed, n := binary.Uvarint(packed)
	if n <= 0 || claimed > math.MaxUint32 {
		return nil, s2.ErrCorrupt
	}
	size := int64(claimed)
	if err := q.CheckSize(size); err != nil {
		return nil, err
	}
	if size > maxSnappyRatio*int64(len(packed)) {
		return nil, s2.ErrCorrupt
	}
	b, err := q.allocate(size)
	if err != nil {
		return nil, err
	}
	b.bytes = b.bytes[:size]
	_, err = s2.Decode(b.bytes, packed)
	return b, err
}

func (q *Request) gunzip(packed []byte) (*buffer, error) {
	reader := q.receiver.codecs.gzip.Get().(*gzip.Reader)
	defer q.receiver.codecs.gzip.Put(reader)
	if err := reader.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	// A whole stream ends with the size of its last member, modulo 2³²: never more than the total.
	size := int64(binary.LittleEndian.Uint32(packed[len(packed)-4:]))
	if size > maxGzipRatio*int64(len(packed)) {
		size = 0
	}
	if err := q.CheckSize(size); err != nil {
		return nil, err
	}
	return q.readAll(reader, size, q.Options.MaxBodyBytes)
}

// unzstd decodes straight into the result, which spares the window that a stream would need. A
// frame need not state its size, so a buffer that proves too small means another attempt.
func (q *Request) unzstd(packed []byte) (*buffer, error) {
	var header zstd.Header
	if err := header.Decode(packed); err != nil {
		return nil, err
	}
	limit := q.Options.MaxBodyBytes
	size := min(int64(len(packed))*growth*growth, limit)
	if header.HasFCS {
		if header.FrameContentSize > uint64(limit) {
			return nil, bodyTooLarge(limit)
		}
		if size = int64(header.FrameContentSize); size > maxZstdRatio*int64(len(packed)) {
			return nil, zstd.ErrFrameSizeMismatch
		}
	}
	decoder := q.receiver.codecs.zstd.Get().(*zstd.Decoder)
	defer q.receiver.codecs.zstd.Put(decoder)
	for {
		b, err := q.allocate(size)
		if err != nil {
			return nil, err
		}
		room := int64(cap(b.bytes))
		plain, err := decoder.DecodeAll(packed, b.bytes)
		// Running out of room within a block is reported as corruption.
		cramped := int64(len(plain))+zstdBlock > room || errors.Is(err, zstd.ErrDecoderSizeExceeded)
		switch {
		case err == nil:
			b.bytes = append(b.bytes, plain...) // Moves nothing unless the decoder did.
			return b, q.CheckSize(int64(len(plain)))
		case !cramped:
			return nil, err
		case room >= limit+zstdBlock:
			return nil, bodyTooLarge(limit)
		}
		q.free(b)
		size = min(room*growth, limit+zstdBlock)
	}
}
