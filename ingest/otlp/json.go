package otlp

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	jsoniter "github.com/json-iterator/go"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/intake"
)

// maxJSONDepth counts messages. It leaves room for an attribute that is past its own limit.
const maxJSONDepth = 128

var errJSONDepth = fmt.Errorf("it is nested deeper than the limit of %d objects", maxJSONDepth)

// transcoder rewrites OTLP JSON as protobuf in one pass, so that there is one decoder. pdata could
// do so, but it builds a tree of many times the body's size, and recurses without a limit, even on
// text that has no brackets to count beforehand.
type transcoder struct {
	request  *ingest.Request
	in       *jsoniter.Iterator
	out      []byte
	reserved int
	depth    int
	err      error
}

func fromJSON(q *ingest.Request, schema jsonSchema, body []byte) ([]byte, error) {
	t := transcoder{request: q, in: jsoniter.ParseBytes(jsoniter.ConfigDefault, body)}
	if len(body) == 0 {
		return nil, nil
	}
	t.members(schema)
	if t.ok() {
		// Looking past the end is the only way to learn that it is the end.
		if t.in.WhatIsNext(); errors.Is(t.in.Error, io.EOF) {
			return t.out, nil
		}
	}
	if failure, ok := errors.AsType[*intake.Error](t.err); ok {
		return nil, failure
	}
	return nil, fmt.Errorf("malformed OTLP JSON: %.500s", cmp.Or(t.err, t.in.Error, errors.New("text follows the request")).Error())
}

func (t *transcoder) ok() bool { return t.err == nil && t.in.Error == nil }

func (t *transcoder) members(schema jsonSchema) {
	t.in.ReadObjectCB(func(in *jsoniter.Iterator, name string) bool {
		switch f, known := schema[name]; {
		case !known || in.WhatIsNext() == jsoniter.NilValue:
			in.Skip()
		case f.repeated:
			in.ReadArrayCB(func(*jsoniter.Iterator) bool { return t.value(name, &f) })
		default:
			t.value(name, &f)
		}
		return t.ok()
	})
}

func (t *transcoder) value(name string, f *jsonField) bool {
	if f.kind == asMessage {
		t.message(f)
	} else if err := t.scalar(f); err != nil && t.ok() {
		t.err = fmt.Errorf("the field %q: %w", name, err)
	}
	if cap(t.out) > t.reserved && t.ok() {
		t.err = t.request.Reserve(cap(t.out) - t.reserved)
		t.reserved = cap(t.out)
	}
	if t.ok() {
		t.err = t.request.CheckSize(int64(len(t.out)))
	}
	return t.ok()
}

func (t *transcoder) message(f *jsonField) {
	if t.depth++; t.depth > maxJSONDepth {
		t.err = errJSONDepth
		return
	}
	// Leave one byte for the length, which is enough for most.
	t.out = append(protowire.AppendTag(t.out, f.number, protowire.BytesType), 0)
	start := len(t.out)
	t.members(f.message)
	var length [binary.MaxVarintLen64]byte
	t.out = slices.Replace(t.out, start-1, start, protowire.AppendVarint(length[:0], uint64(len(t.out)-start))...)
	t.depth--
}

func (t *transcoder) scalar(f *jsonField) (err error) {
	var contents []byte
	switch f.kind {
	case asString:
		t.out = protowire.AppendString(protowire.AppendTag(t.out, f.number, protowire.BytesType), t.in.ReadString())
		return nil
	case asHex:
		contents, err = hex.DecodeString(t.in.ReadString())
	case asBase64:
		contents, err = base64.StdEncoding.DecodeString(t.in.ReadString())
	default:
		return t.number(f)
	}
	t.out = protowire.AppendBytes(protowire.AppendTag(t.out, f.number, protowire.BytesType), contents)
	return err
}

// number takes a number with or without quotes.
func (t *transcoder) number(f *jsonField) (err error) {
	var bits uint64
	switch {
	case f.kind == asBool:
		bits = protowire.EncodeBool(t.in.ReadBool())
	case t.in.WhatIsNext() == jsoniter.StringValue:
		bits, err = parseNumber(t.in.ReadString(), f.kind)
	default:
		bits, err = parseNumber(string(t.in.ReadNumber()), f.kind)
	}
	if f.kind == asDouble || f.kind == asFixed64 || f.kind == asSfixed64 {
		t.out = protowire.AppendFixed64(protowire.AppendTag(t.out, f.number, protowire.Fixed64Type), bits)
	} else {
		t.out = protowire.AppendVarint(protowire.AppendTag(t.out, f.number, protowire.VarintType), bits)
	}
	return err
}

func parseNumber(text string, kind jsonKind) (uint64, error) {
	switch kind {
	case asDouble:
		v, err := strconv.ParseFloat(text, 64)
		return math.Float64bits(v), err
	case asInt64, asSfixed64:
		v, err := strconv.ParseInt(text, 10, 64)
		return uint64(v), err
	case asSint32:
		v, err := strconv.ParseInt(text, 10, 32)
		return protowire.EncodeZigZag(v), err
	case asTemporality:
		names := []string{"AGGREGATION_TEMPORALITY_UNSPECIFIED", "AGGREGATION_TEMPORALITY_DELTA", "AGGREGATION_TEMPORALITY_CUMULATIVE"}
		if v := slices.Index(names, text); v >= 0 {
			return uint64(v), nil
		}
	default:
	}
	return strconv.ParseUint(text, 10, 64)
}
