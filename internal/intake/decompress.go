package intake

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

type decompressor func(l *Lease, packed []byte) (*buffer, error)

// decompressorFor returns nil for a body that is not compressed.
func decompressorFor(encoding string) (decompressor, error) {
	switch encoding {
	case "", "identity":
		return nil, nil
	case "snappy":
		return (*Lease).unsnappy, nil
	case "gzip":
		return (*Lease).gunzip, nil
	case "zstd":
		return (*Lease).unzstd, nil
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

func (l *Lease) unsnappy(packed []byte) (*buffer, error) {
	claimed, n := binary.Uvarint(packed)
	if n <= 0 || claimed > math.MaxUint32 {
		return nil, s2.ErrCorrupt
	}
	size := int64(claimed)
	if err := l.CheckSize(size); err != nil {
		return nil, err
	}
	if size > maxSnappyRatio*int64(len(packed)) {
		return nil, s2.ErrCorrupt
	}
	b, err := l.allocate(size)
	if err != nil {
		return nil, err
	}
	b.bytes = b.bytes[:size]
	_, err = s2.Decode(b.bytes, packed)
	return b, err
}

func (l *Lease) gunzip(packed []byte) (*buffer, error) {
	reader := l.pool.codecs.gzip.Get().(*gzip.Reader)
	defer l.pool.codecs.gzip.Put(reader)
	if err := reader.Reset(bytes.NewReader(packed)); err != nil {
		return nil, err
	}
	// A whole stream ends with the size of its last member, modulo 2³²: never more than the total.
	size := int64(binary.LittleEndian.Uint32(packed[len(packed)-4:]))
	if size > maxGzipRatio*int64(len(packed)) {
		size = 0
	}
	if err := l.CheckSize(size); err != nil {
		return nil, err
	}
	return l.readAll(reader, size, l.maxBody)
}

// unzstd decodes straight into the result, which spares the window that a stream would need. A
// frame need not state its size, so a buffer that proves too small means another attempt.
func (l *Lease) unzstd(packed []byte) (*buffer, error) {
	var header zstd.Header
	if err := header.Decode(packed); err != nil {
		return nil, err
	}
	limit := l.maxBody
	size := min(int64(len(packed))*growth*growth, limit)
	if header.HasFCS {
		if header.FrameContentSize > uint64(limit) {
			return nil, bodyTooLarge(limit)
		}
		if size = int64(header.FrameContentSize); size > maxZstdRatio*int64(len(packed)) {
			return nil, zstd.ErrFrameSizeMismatch
		}
	}
	decoder := l.pool.codecs.zstd.Get().(*zstd.Decoder)
	defer l.pool.codecs.zstd.Put(decoder)
	for {
		b, err := l.allocate(size)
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
			return b, l.CheckSize(int64(len(plain)))
		case !cramped:
			return nil, err
		case room >= limit+zstdBlock:
			return nil, bodyTooLarge(limit)
		}
		l.free(b)
		size = min(room*growth, limit+zstdBlock)
	}
}
