package wire

import (
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
)

// FuzzReader holds the reader against the protobuf library, field by field.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{
		"", "\x08", "\x08\x96\x01", "\x0a\x02ab\x0a\x00\x11\x01\x02\x03\x04\x05\x06\x07\x08\x1d\x01\x02\x03\x04",
		"\x82\x01\x01a", "\x0a\x05ab", "\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", "\x00\x00", "\x0b\x0c", "\x09\x01",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		r := NewReader(message)
		for len(message) > 0 {
			number, kind, size := protowire.ConsumeField(message)
			if size < 0 || kind == protowire.StartGroupType {
				// The reader is more lenient about numbers that overflow, but must stay in bounds.
				for r.Next() {
					if r.Tag&7 == Bytes {
						require.Len(t, r.Bytes(), int(r.Uint))
					}
				}
				return
			}
			require.True(t, r.Next())
			require.Equal(t, protowire.EncodeTag(number, kind), r.Tag)
			_, _, tagSize := protowire.ConsumeTag(message)
			requireValue(t, &r, message[tagSize:size])
			message = message[size:]
		}
		require.False(t, r.Next())
		require.NoError(t, r.Err())
	})
}

func requireValue(t *testing.T, r *Reader, encoded []byte) {
	switch r.Tag & 7 {
	case Varint:
		want, _ := protowire.ConsumeVarint(encoded)
		require.Equal(t, want, r.Uint)
	case Fixed64:
		want, _ := protowire.ConsumeFixed64(encoded)
		require.Equal(t, want, r.Uint)
	case Fixed32:
		want, _ := protowire.ConsumeFixed32(encoded)
		require.Equal(t, uint64(want), r.Uint)
	case Bytes:
		want, _ := protowire.ConsumeBytes(encoded)
		require.Equal(t, want, r.Bytes())
	}
}

func TestTruncatedFieldsAreMalformed(t *testing.T) {
	for _, field := range []string{"\x08\x96\x01", "\x0a\x02ab", "\x82\x01\x01a", "\x09abcdefgh", "\x0dabcd"} {
		for size := 1; size < len(field); size++ {
			r := NewReader([]byte(field[:size]))
			require.False(t, r.Next())
			require.ErrorIs(t, r.Err(), ErrMalformed, "%q", field[:size])
		}
	}
}

func TestRunStopsAtAnotherTag(t *testing.T) {
	r := NewReader([]byte("\x0a\x01a\x0a\x02bc\x10\x05"))
	require.True(t, r.Next())
	require.Equal(t, "\x0a\x01a\x0a\x02bc", string(r.Run()))
	require.True(t, r.Next())
	require.Equal(t, uint64(5), r.Uint)
}
