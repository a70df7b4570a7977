package rowkey

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// A field ends with a zero byte. The bytes 0 and 1 inside it become 1 1 and 1 2, which keeps
// byte order and leaves the terminator below everything else.
const (
	terminator = 0
	escape     = 1
)

// MaxField is the longest value that a key holds whole. A longer one keeps this many bytes and
// gains its 128-bit hash, so it is longer than every whole value and cannot equal one.
const MaxField = 160

// AppendField appends one variable-length field.
func AppendField(dst []byte, value string) []byte {
	if len(value) > MaxField {
		sum := xxh3.HashString128(value).Bytes()
		value = value[:MaxField] + string(sum[:])
	}
	start := 0
	for i := range len(value) {
		if value[i] <= escape {
			dst = append(append(dst, value[start:i]...), escape, value[i]+1)
			start = i + 1
		}
	}
	return append(append(dst, value[start:]...), terminator)
}

// CutField returns the field at the start of key and what follows it.
func CutField(key []byte) (value string, rest []byte, ok bool) {
	field, rest, ok := bytes.Cut(key, []byte{terminator})
	if !ok {
		return "", nil, false
	}
	plain := make([]byte, 0, len(field))
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c == escape {
			if i++; i == len(field) || field[i] > escape+1 {
				return "", nil, false
			}
			c = field[i] - 1
		}
		plain = append(plain, c)
	}
	return string(plain), rest, true
}
