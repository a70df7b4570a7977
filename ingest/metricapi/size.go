package metricapi

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
)

const (
	maxDepth = 256
	// valueBytes is about what the parser allocates for a value, which may take two bytes of body.
	valueBytes = 192
	// maxTree bounds the parsed body, as a multiple of the limit on the body.
	maxTree = 4
)

// reserveTree charges the tree that the parser will build. It refuses a body whose tree would be
// too deep or too large, before any of it exists.
func reserveTree(q *ingest.Request, body []byte) error {
	var depth, values int
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			for i++; i < len(body) && body[i] != '"'; i++ {
				if body[i] == '\\' {
					i++
				}
			}
		case '{', '[':
			values++
			if depth++; depth > maxDepth {
				return fmt.Errorf("the JSON is nested deeper than the limit of %d levels", maxDepth)
			}
		case '}', ']':
			depth--
		case ',':
			values++
		}
	}
	if limit := maxTree * q.Options.MaxBodyBytes; int64(values)*valueBytes > limit {
		return intake.TooLarge("the request's %d JSON values, once parsed, are over the limit of %s (%d times that of the body)",
			values, humanize.IBytes(uint64(limit)), maxTree)
	}
	return q.Reserve(len(body) + values*valueBytes)
}
