package tableserver

import (
	"bytes"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/storage/table"
)

const (
	// responseBytes is the size at which a value is split, and a response ends with its current row.
	responseBytes = 128 << 10
	// splitRowBytes is the size at which a response ends within a row. With the chunk that takes it
	// there, it stays under the 4 MiB that a gRPC client accepts by default.
	splitRowBytes = 4<<20 - 2*responseBytes
	// wholeRowBytes replaces splitRowBytes for Google's Go client, which fails on a row that spans
	// responses, and accepts 256 MiB. Pointed at an emulator it does neither, nor says who it is.
	wholeRowBytes = 256<<20 - 2*responseBytes
	// pooledBytes is the most room that is kept for the next call.
	pooledBytes = 4 * responseBytes
)

// The field numbers of ReadRowsResponse, its CellChunk, and the wrappers of names.
const (
	responseChunks = 1
	wrapperValue   = 1

	chunkRowKey    = 1
	chunkFamily    = 2
	chunkQualifier = 3
	chunkTimestamp = 4
	chunkLabel     = 5
	chunkValue     = 6
	chunkValueSize = 7
	chunkCommit    = 9
)

// chunkWriter encodes cells straight into ReadRows responses, with no allocation for each cell.
type chunkWriter struct {
	stream   grpc.ServerStream
	pool     *sync.Pool
	response []byte
	// splitAt is the size at which a response ends within a row.
	splitAt int
	// chunk is held back until the next cell shows whether it ends its row.
	chunk          []byte
	row, qualifier []byte
	family         string
	sent           table.Count
	// lease has paid for room bytes of response, and for a cell of largest bytes in the engine.
	lease         intake.Account
	room, largest int
}

func newChunkWriter(stream grpc.ServerStream, pool *sync.Pool) *chunkWriter {
	w, ok := pool.Get().(*chunkWriter)
	if !ok {
		w = &chunkWriter{}
	}
	*w = chunkWriter{stream: stream, pool: pool, response: w.response[:0], chunk: w.chunk[:0], row: w.row[:0], qualifier: w.qualifier[:0]}
	w.lease, w.splitAt = intake.FromContext(stream.Context()), splitRowBytes
	if client := metadata.ValueFromIncomingContext(stream.Context(), "x-goog-api-client"); len(client) > 0 && strings.HasPrefix(client[0], "gl-go/") {
		w.splitAt = wholeRowBytes
	}
	return w
}

func (w *chunkWriter) release() {
	if w.stream, w.lease = nil, nil; cap(w.response) <= pooledBytes {
		w.pool.Put(w)
	}
}

func (w *chunkWriter) add(row []byte, cell *table.Cell) error {
	newRow := !bytes.Equal(row, w.row)
	if err := w.endChunk(newRow); err != nil {
		return err
	}
	w.sent.Cells++
	if newRow {
		w.sent.Rows++
		w.row, w.chunk = append(w.row[:0], row...), appendBytes(w.chunk, chunkRowKey, row)
	}
	newFamily := newRow || cell.Family != w.family
	if newFamily {
		w.family, w.chunk = cell.Family, appendWrapped(w.chunk, chunkFamily, cell.Family)
	}
	if newFamily || !bytes.Equal(cell.Qualifier, w.qualifier) {
		w.qualifier, w.chunk = append(w.qualifier[:0], cell.Qualifier...), appendWrapped(w.chunk, chunkQualifier, cell.Qualifier)
	}
	w.chunk = appendVarint(w.chunk, chunkTimestamp, uint64(cell.Version))
	if cell.Label != "" {
		w.chunk = appendBytes(w.chunk, chunkLabel, cell.Label)
	}
	rest := cell.Value
	if len(rest) > max(w.largest, responseBytes) {
		if err := w.lease.Reserve(len(rest) - w.largest); err != nil {
			return err
		}
		w.largest = len(rest)
	}
	for ; len(rest) > responseBytes; rest = rest[responseBytes:] {
		w.chunk = appendVarint(appendBytes(w.chunk, chunkValue, rest[:responseBytes]), chunkValueSize, uint64(len(cell.Value)))
		if err := w.endChunk(false); err != nil {
			return err
		}
	}
	w.chunk = appendBytes(w.chunk, chunkValue, rest)
	return nil
}

func (w *chunkWriter) endChunk(endsRow bool) error {
	if len(w.chunk) == 0 {
		return nil
	}
	if endsRow {
		w.chunk = appendVarint(w.chunk, chunkCommit, 1)
	}
	const framing = 8
	if need := len(w.response) + len(w.chunk) + framing; need > w.room {
		if err := w.grow(need); err != nil {
			return err
		}
	}
	w.response, w.chunk = appendBytes(w.response, responseChunks, w.chunk), w.chunk[:0]
	if endsRow && len(w.response) >= responseBytes || len(w.response) >= w.splitAt {
		return w.send()
	}
	return nil
}

func (w *chunkWriter) grow(need int) error {
	room := max(need+need/2, cap(w.response))
	if err := w.lease.Reserve(room); err != nil {
		return err
	}
	if room > cap(w.response) {
		w.response = append(make([]byte, 0, room), w.response...)
	}
	w.lease.Release(w.room)
	w.room = room
	return nil
}

func (w *chunkWriter) finish() error {
	if err := w.endChunk(true); err != nil || len(w.response) == 0 {
		return err
	}
	return w.send()
}

func (w *chunkWriter) send() error {
	err := w.stream.SendMsg(intake.Encoded(w.response))
	w.response = w.response[:0]
	return err
}

func appendVarint(dst []byte, field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), value)
}

func appendLength(dst []byte, field protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.BytesType), uint64(length))
}

func appendBytes[T string | []byte](dst []byte, field protowire.Number, value T) []byte {
	return append(appendLength(dst, field, len(value)), value...)
}

// appendWrapped appends a StringValue or a BytesValue.
func appendWrapped[T string | []byte](dst []byte, field protowire.Number, value T) []byte {
	size := protowire.SizeTag(wrapperValue) + protowire.SizeBytes(len(value))
	return appendBytes(appendLength(dst, field, size), wrapperValue, value)
}
