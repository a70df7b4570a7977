package intake

import (
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Two bytes on the wire can be a whole object in memory, so a message is measured before it is decoded.
const (
	// partWeight is for a nested message or an element of a list, and what a handler turns it into.
	partWeight = 192
	maxParts   = 1 << 20
	maxNesting = 100
)

// decodedSize estimates the memory of a decoded message. It leaves malformed ones to the decoder.
func decodedSize(message []byte, kind protoreflect.MessageDescriptor) (int, error) {
	parts := countParts(message, kind, maxNesting)
	if parts > maxParts {
		return 0, TooLarge("the request is over the limit of %d parts, nested %d deep", maxParts, maxNesting)
	}
	return len(message) + parts*partWeight, nil
}

func countParts(message []byte, kind protoreflect.MessageDescriptor, levels int) (parts int) {
	if levels == 0 {
		return maxParts + 1
	}
	for fields := kind.Fields(); len(message) > 0 && parts <= maxParts; {
		number, wireType, size := protowire.ConsumeField(message)
		if size < 0 {
			break
		}
		var contents []byte
		if wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			contents, _ = protowire.ConsumeBytes(message[tagSize:])
		}
		switch field := fields.ByNumber(number); {
		case field == nil:
		case field.Message() != nil:
			parts += 1 + countParts(contents, field.Message(), levels-1)
		case field.IsList():
			parts++
			if field.Kind() != protoreflect.BytesKind && field.Kind() != protoreflect.StringKind {
				parts += len(contents) * 8 / partWeight // A packed byte can be a number of eight.
			}
		}
		message = message[size:]
	}
	return parts
}
