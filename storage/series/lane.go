package series

import (
	"bytes"
	"encoding/binary"

	"github.com/salar/salar/rowkey"
)

// lane is one source of a series' samples. Lanes share a row and are stored apart, each in its
// own columns; reading joins them.
type lane string

const (
	plainLane lane = ""
	deltaLane lane = "d"
)

// replicaLane returns the lane of one Prometheus in a high-availability group.
func replicaLane(replica string) lane {
	field := rowkey.AppendField([]byte{'r'}, replica)
	return lane(field[:len(field)-1])
}

// laneFlags say which kinds of lane a series has beside the plain one.
type laneFlags uint8

const (
	hasDeltas laneFlags = 1 << iota
	hasReplicas
	// mixed marks a series that was written both as deltas and otherwise.
	mixed
)

// with returns the flags of a series that has the lanes of both.
func (f laneFlags) with(other laneFlags) laneFlags {
	if (f^other)&hasDeltas != 0 {
		f |= mixed
	}
	return f | other
}

func (l lane) flags() laneFlags {
	switch l {
	case plainLane:
		return 0
	case deltaLane:
		return hasDeltas
	}
	return hasReplicas
}

// appendQualifier appends the name of a lane's column. A chunk too large for one cell goes on
// in numbered parts, after a zero byte, which no lane holds.
func (l lane) appendQualifier(dst []byte, part int) []byte {
	dst = append(dst, l...)
	if part > 0 {
		dst = binary.BigEndian.AppendUint32(append(dst, 0), uint32(part))
	}
	return dst
}

func splitQualifier(qualifier []byte) (l lane, part int) {
	if len(qualifier) == 0 {
		return plainLane, 0
	}
	name, number, _ := bytes.Cut(qualifier, []byte{0})
	if len(number) == 4 {
		part = int(binary.BigEndian.Uint32(number))
	}
	return lane(name), part
}
