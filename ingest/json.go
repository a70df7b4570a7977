package ingest

import (
	"fmt"
)

const (
	maxJSONDepth = 256
	// maxJSONExpansion bounds the tree of a JSON body, as a multiple of the limit on the body.
	maxJSONExpansion = 4
)

// JSONCost is how many bytes a parser allocates for the parts of a document.
type JSONCost struct {
	PerByte, PerValue, PerObject int
}

// ReserveJSON charges the tree that a parser will build from the body. It refuses a body whose
// tree would be too deep for the stack or too large for memory, before any of it exists.
func (q *Request) ReserveJSON(body []byte, cost JSONCost) error {
	var depth, values, objects int
	for i := 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			for i++; i < len(body) && body[i] != '"'; i++ {
				if body[i] == '\\' {
					i++
				}
			}
		case '{':
			objects++
			fallthrough
		case '[':
			values++
			if depth++; depth > maxJSONDepth {
				return fmt.Errorf("the JSON is nested deeper than the limit of %d levels", maxJSONDepth)
			}
		case '}', ']':
			depth = max(depth-1, 0)
		case ',':
			values++
		}
	}
	tree := values*cost.PerValue + objects*cost.PerObject
	if limit := maxJSONExpansion * q.Options.MaxBodyBytes; int64(tree) > limit {
		return TooLarge("the request's %d JSON values, once parsed, are over the limit of %s (%d times that of the body)",
			values, sizeText(limit), maxJSONExpansion)
	}
	return q.Reserve(tree + len(body)*cost.PerByte)
}
