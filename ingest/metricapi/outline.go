package metricapi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/jsoncut"
)

// A tree of the whole body would take thirty times its size, so the body is only cut into its
// points, and those are parsed one at a time.
const (
	// maxValues bounds the tree of a point or a common block, in which each takes about valueBytes.
	maxValues  = 4 * ingest.MaxLabels
	valueBytes = 192
	// smallText is the size of a point whose tree is not worth charging for.
	smallText = 4 << 10
	// outlineBytes is the size of a blockOutline.
	outlineBytes = 32
)

// blockOutline is the JSON of the two members of an element of the body.
type blockOutline struct{ common, metrics string }

// outline checks the whole body's structure before any of it is stored.
func outline(q *ingest.Request, body string) (blocks []blockOutline, err error) {
	if start := strings.TrimSpace(body); start != "" && start[0] != '[' {
		return nil, errors.New(`the body must be an array of objects, such as [{"metrics": […]}]`)
	}
	var fault error
	rest, err := jsoncut.Elements(body, func(text string) (string, error) {
		b, rest, err := outlineBlock(text)
		if err != nil {
			return "", err
		}
		if fault = b.check(len(blocks)); fault == nil && len(blocks) == cap(blocks) {
			fault = q.Reserve((len(blocks) + 1) * outlineBytes)
			blocks = slices.Grow(blocks, len(blocks)+1)
		}
		blocks = append(blocks, b)
		return rest, fault
	})
	switch {
	case fault != nil:
		return nil, fault
	case err != nil:
		return nil, fmt.Errorf("malformed JSON in block %d: %w", len(blocks), err)
	case rest != "":
		return nil, errors.New("malformed JSON: text follows the array")
	}
	return blocks, nil
}

func outlineBlock(text string) (b blockOutline, rest string, err error) {
	b.common = "{}"
	rest, err = jsoncut.Members(text, func(key, text string) (string, error) {
		value, rest, err := jsoncut.Value(text)
		if value = strings.TrimSpace(value); key == "metrics" {
			b.metrics = value
		} else if key == "common" && value != "null" {
			b.common = value
		}
		return rest, err
	})
	return b, rest, err
}

func (b blockOutline) check(number int) error {
	if !strings.HasPrefix(b.metrics, "[") || !strings.HasSuffix(b.metrics, "]") {
		return fmt.Errorf(`block %d has no "metrics" array`, number)
	}
	if !strings.HasPrefix(b.common, "{") {
		return fmt.Errorf(`block %d has a "common" that is not an object`, number)
	}
	return nil
}

// parse returns a tree that is valid until the next call.
func (d *decoder) parse(text string) (*fastjson.Value, error) {
	if len(text) > smallText {
		values := jsoncut.Count(text)
		if values > maxValues {
			return nil, fmt.Errorf("it has more than the limit of %d JSON values", maxValues)
		}
		const parsers = 2
		if size := parsers * (len(text) + values*valueBytes); size > d.largest {
			if d.Fail(d.Reserve(size - d.largest)); d.Err() != nil {
				return nil, d.Err()
			}
			d.largest = size
		}
	}
	v, err := d.parser.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("malformed JSON: %.200s", err.Error())
	}
	return v, nil
}

// reparse is parse for the slow path, and for text that has passed once.
func (d *decoder) reparse(text string) *fastjson.Value {
	v, _ := d.slowParser.Parse(text)
	return v
}
