package rig

import (
	"encoding/binary"
	"math"
	"net/http"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/labels"
	"google.golang.org/protobuf/encoding/protowire"
)

// RemoteWritePath is where every store takes remote-write.
const RemoteWritePath = "/api/v1/write"

// RemoteWrite is a version of the remote-write protocol.
type RemoteWrite int

// The versions of remote-write.
const (
	RemoteWrite1 RemoteWrite = iota + 1
	RemoteWrite2
)

// Header returns the headers that Prometheus sends with this version.
func (v RemoteWrite) Header() http.Header {
	contentType, version := "application/x-protobuf", "0.1.0"
	if v == RemoteWrite2 {
		contentType, version = "application/x-protobuf;proto=io.prometheus.write.v2.Request", "2.0.0"
	}
	return http.Header{
		"Content-Type":                      {contentType},
		"Content-Encoding":                  {"snappy"},
		"X-Prometheus-Remote-Write-Version": {version},
	}
}

// Compress turns a message into a request body with Prometheus's own compressor. It uses buffer
// if that is large enough.
func (RemoteWrite) Compress(buffer, message []byte) []byte {
	return snappy.Encode(buffer[:cap(buffer)], message)
}

// AppendSeries appends one TimeSeries to a request. Its labels come already encoded: by
// AppendLabels for 1.0, and as the labels_refs field for 2.0. The trailer holds later fields.
func (v RemoteWrite) AppendSeries(request, encodedLabels []byte, times []int64, values []float64, trailer []byte) []byte {
	const (
		samplesTag, valueTag, timestampTag = 2<<3 | 2, 1<<3 | 1, 2 << 3
		// A sample's fixed part is the value and two tags; its own tag and length come before it.
		sampleSize, sampleFrame = 10, 2
	)
	seriesTag := byte(1<<3 | 2)
	if v == RemoteWrite2 {
		seriesTag = 5<<3 | 2
	}
	size := len(encodedLabels) + len(trailer)
	for _, t := range times {
		size += sampleFrame + sampleSize + protowire.SizeVarint(uint64(t))
	}
	request = protowire.AppendVarint(append(request, seriesTag), uint64(size))
	request = append(request, encodedLabels...)
	for i, t := range times {
		request = append(request, samplesTag, byte(sampleSize+protowire.SizeVarint(uint64(t))), valueTag)
		request = binary.LittleEndian.AppendUint64(request, math.Float64bits(values[i]))
		request = protowire.AppendVarint(append(request, timestampTag), uint64(t))
	}
	return append(request, trailer...)
}

// AppendLabels appends the labels of a remote-write 1.0 TimeSeries.
func AppendLabels(dst []byte, set labels.Labels) []byte {
	const labelTag, nameTag, valueTag = 1<<3 | 2, 1<<3 | 2, 2<<3 | 2
	set.Range(func(l labels.Label) {
		size := 2 + protowire.SizeBytes(len(l.Name)) + protowire.SizeBytes(len(l.Value))
		dst = protowire.AppendVarint(append(dst, labelTag), uint64(size))
		dst = protowire.AppendString(append(dst, nameTag), l.Name)
		dst = protowire.AppendString(append(dst, valueTag), l.Value)
	})
	return dst
}
