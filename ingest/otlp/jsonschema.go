package otlp

import (
	"strings"
	"unicode"

	"google.golang.org/protobuf/encoding/protowire"
)

// jsonKind is how a field is written in JSON and in protobuf.
type jsonKind uint8

const (
	asMessage jsonKind = iota
	asString
	asBool
	asInt64
	asSint32
	asUint64
	asFixed64
	asSfixed64
	asDouble
	asHex
	asBase64
	asTemporality
)

type jsonField struct {
	number   protowire.Number
	kind     jsonKind
	repeated bool
	message  jsonSchema
}

// jsonSchema holds a message's fields by name. Those that the decoder does not read are left out.
type jsonSchema map[string]jsonField

// with adds fields under their JSON names and under their names in the .proto files.
func (s jsonSchema) with(lists ...jsonSchema) jsonSchema {
	for _, fields := range lists {
		for name, f := range fields {
			var snake strings.Builder
			for _, r := range name {
				if unicode.IsUpper(r) {
					snake.WriteByte('_')
				}
				snake.WriteRune(unicode.ToLower(r))
			}
			s[name], s[snake.String()] = f, f
		}
	}
	return s
}

func scalar(number protowire.Number, kind jsonKind) jsonField {
	return jsonField{number: number, kind: kind}
}

func scalarList(number protowire.Number, kind jsonKind) jsonField {
	return jsonField{number: number, kind: kind, repeated: true}
}

func object(number protowire.Number, fields ...jsonSchema) jsonField {
	return jsonField{number: number, message: jsonSchema{}.with(fields...)}
}

func objectList(number protowire.Number, fields ...jsonSchema) jsonField {
	f := object(number, fields...)
	f.repeated = true
	return f
}

func requestSchema() jsonSchema {
	attribute := attributeSchema()
	return jsonSchema{}.with(jsonSchema{"resourceMetrics": objectList(1, jsonSchema{
		"resource": object(1, jsonSchema{"attributes": objectList(1, attribute)}),
		"scopeMetrics": objectList(2, jsonSchema{
			"scope":   object(1, jsonSchema{"name": scalar(1, asString), "version": scalar(2, asString), "attributes": objectList(3, attribute)}),
			"metrics": objectList(2, metricSchema(attribute)),
		}),
	})})
}

func attributeSchema() jsonSchema {
	value := jsonSchema{} // It contains itself, so it is filled in last.
	attribute := jsonSchema{"key": scalar(1, asString), "value": {number: 2, message: value}}
	value.with(jsonSchema{
		"stringValue": scalar(1, asString),
		"boolValue":   scalar(2, asBool),
		"intValue":    scalar(3, asInt64),
		"doubleValue": scalar(4, asDouble),
		"arrayValue":  object(5, jsonSchema{"values": {number: 1, repeated: true, message: value}}),
		"kvlistValue": object(6, jsonSchema{"values": objectList(1, attribute)}),
		"bytesValue":  scalar(7, asBase64),
	})
	return attribute
}

func metricSchema(attribute jsonSchema) jsonSchema {
	exemplar := jsonSchema{
		"timeUnixNano": scalar(2, asFixed64), "asDouble": scalar(3, asDouble), "spanId": scalar(4, asHex),
		"traceId": scalar(5, asHex), "asInt": scalar(6, asSfixed64), "filteredAttributes": objectList(7, attribute),
	}
	times := jsonSchema{"startTimeUnixNano": scalar(2, asFixed64), "timeUnixNano": scalar(3, asFixed64)}
	totals := jsonSchema{"count": scalar(4, asFixed64), "sum": scalar(5, asDouble)}
	buckets := jsonSchema{"offset": scalar(1, asSint32), "bucketCounts": scalarList(2, asUint64)}
	temporality := scalar(2, asTemporality)

	numbers := objectList(1, times, jsonSchema{
		"asDouble": scalar(4, asDouble), "exemplars": objectList(5, exemplar), "asInt": scalar(6, asSfixed64),
		"attributes": objectList(7, attribute), "flags": scalar(8, asUint64),
	})
	explicits := objectList(1, times, totals, jsonSchema{
		"bucketCounts": scalarList(6, asFixed64), "explicitBounds": scalarList(7, asDouble), "exemplars": objectList(8, exemplar),
		"attributes": objectList(9, attribute), "flags": scalar(10, asUint64), "min": scalar(11, asDouble), "max": scalar(12, asDouble),
	})
	exponentials := objectList(1, times, totals, jsonSchema{
		"attributes": objectList(1, attribute), "scale": scalar(6, asSint32), "zeroCount": scalar(7, asFixed64),
		"positive": object(8, buckets), "negative": object(9, buckets), "flags": scalar(10, asUint64), "exemplars": objectList(11, exemplar),
		"min": scalar(12, asDouble), "max": scalar(13, asDouble), "zeroThreshold": scalar(14, asDouble),
	})
	summaries := objectList(1, times, totals, jsonSchema{
		"quantileValues": objectList(6, jsonSchema{"quantile": scalar(1, asDouble), "value": scalar(2, asDouble)}),
		"attributes":     objectList(7, attribute), "flags": scalar(8, asUint64),
	})
	return jsonSchema{
		"name": scalar(1, asString), "description": scalar(2, asString), "unit": scalar(3, asString),
		"gauge":                object(5, jsonSchema{"dataPoints": numbers}),
		"sum":                  object(7, jsonSchema{"dataPoints": numbers, "aggregationTemporality": temporality, "isMonotonic": scalar(3, asBool)}),
		"histogram":            object(9, jsonSchema{"dataPoints": explicits, "aggregationTemporality": temporality}),
		"exponentialHistogram": object(10, jsonSchema{"dataPoints": exponentials, "aggregationTemporality": temporality}),
		"summary":              object(11, jsonSchema{"dataPoints": summaries}),
	}
}
