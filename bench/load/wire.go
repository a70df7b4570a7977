package load

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// Requests are written field by field, since generated code would take many minutes over the
// hundreds of millions of samples in a workload. Every field number here fits a one-byte tag.

func tag(field byte, wire protowire.Type) byte { return field<<3 | byte(wire) }

func appendVarint(dst []byte, field byte, value uint64) []byte {
	return binary.AppendUvarint(append(dst, tag(field, protowire.VarintType)), value)
}

func appendFixed(dst []byte, field byte, value uint64) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, tag(field, protowire.Fixed64Type)), value)
}

func appendBytes(dst []byte, field byte, value []byte) []byte {
	return append(appendLength(dst, field, len(value)), value...)
}

func appendString(dst []byte, field byte, value string) []byte {
	return append(appendLength(dst, field, len(value)), value...)
}

// appendLength starts a field whose content the caller appends.
func appendLength(dst []byte, field byte, length int) []byte {
	return binary.AppendUvarint(append(dst, tag(field, protowire.BytesType)), uint64(length))
}
