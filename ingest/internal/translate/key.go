package translate

import (
	"encoding/binary"

	"github.com/salar/salar/storage/series"
)

// The first bytes of what is hashed into wire keys. They keep the protocols, and the steps within
// one, apart. Remote-write 1.0 hashes its labels as they are, which begin with the byte 10.
const (
	RemoteWrite2 byte = iota + 1
	RemoteWrite2Invalid
	OTLPResource
	OTLPScope
	OTLPMetric
	OTLPPoint
	OTLPTarget
	MetricAPICommon
	MetricAPIPoint
	part
)

// AppendKey appends an earlier step's key to the input of a hash.
func AppendKey(dst []byte, key series.WireKey) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, key.Lo), key.Hi)
}

// AppendText appends a string to the input of a hash, so that its end is unambiguous.
func AppendText(dst []byte, text string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// PartKey returns the key of one of the series that a histogram or summary is spread over. The
// bound is the bits of its bucket's limit or of its quantile.
func PartKey(b *series.Batch, point series.WireKey, role series.Role, bound uint64) series.WireKey {
	var input [32]byte
	binary.LittleEndian.PutUint64(input[0:], uint64(part)|uint64(role)<<8)
	binary.LittleEndian.PutUint64(input[8:], bound)
	binary.LittleEndian.PutUint64(input[16:], point.Lo)
	binary.LittleEndian.PutUint64(input[24:], point.Hi)
	return b.Hash(input[:])
}
