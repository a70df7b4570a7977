package api

import (
	"context"
	"math"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/salar/salar/query/scan"
)

// A sampled reply is one snappy block, which cannot reach 4 GiB.
const maxSampledBytes = 2 << 30

// Field numbers of prompb's messages.
const (
	responseResults  = 1
	resultSeries     = 1
	seriesSamples    = 2
	seriesHistograms = 4
	sampleValue      = 1
	sampleTimestamp  = 2
)

func (a *API) readSamples(ctx context.Context, out *readReply, queries []readQuery) error {
	job := a.opts.Executor.Begin()
	defer job.Close()
	var response []byte
	for _, q := range queries {
		result, err := a.sampledResult(ctx, job, q)
		if err != nil {
			return err
		}
		if response = appendMessage(response, responseResults, result); len(response) > maxSampledBytes {
			return scan.BytesExceeded(scan.LimitMemory, maxSampledBytes)
		}
	}
	out.w.Header().Set("Content-Type", "application/x-protobuf")
	out.w.Header().Set("Content-Encoding", "snappy")
	_, err := out.Write(snappy.Encode(nil, response))
	return err
}

// sampledResult returns an encoded QueryResult.
func (a *API) sampledResult(ctx context.Context, job *scan.Job, q readQuery) ([]byte, error) {
	const copies = 3 // the result, the response and its compressed form
	if q.selectsNothing() {
		return nil, nil
	}
	querier, err := a.opts.PromQL.Storage().Querier(q.start, q.end)
	if err != nil {
		return nil, err
	}
	defer querier.Close()
	var result, message []byte
	set := querier.Select(ctx, true, nil, q.matchers...)
	for set.Next() {
		if message, err = appendTimeSeries(message[:0], set.At()); err != nil {
			return nil, err
		}
		if err := job.Reserve(copies * int64(len(message))); err != nil {
			return nil, err
		}
		result = appendMessage(result, resultSeries, message)
	}
	return result, set.Err()
}

func appendTimeSeries(dst []byte, s storage.Series) ([]byte, error) {
	named, err := (&prompb.TimeSeries{Labels: prompb.FromLabels(s.Labels(), nil)}).Marshal()
	if err != nil {
		return nil, err
	}
	dst = append(dst, named...)
	it := s.Iterator(nil)
	for kind := it.Next(); kind != chunkenc.ValNone; kind = it.Next() {
		var h prompb.Histogram
		switch kind {
		case chunkenc.ValHistogram:
			h = prompb.FromIntHistogram(it.AtHistogram(nil))
		case chunkenc.ValFloatHistogram:
			h = prompb.FromFloatHistogram(it.AtFloatHistogram(nil))
		default:
			t, v := it.At()
			dst = appendSample(dst, t, v)
			continue
		}
		message, err := h.Marshal()
		if err != nil {
			return nil, err
		}
		dst = appendMessage(dst, seriesHistograms, message)
	}
	return dst, it.Err()
}

// appendSample always writes the value. prompb leaves out a zero, and so loses the sign of −0.
func appendSample(dst []byte, t int64, v float64) []byte {
	var room [32]byte
	message := protowire.AppendFixed64(protowire.AppendTag(room[:0], sampleValue, protowire.Fixed64Type), math.Float64bits(v))
	message = protowire.AppendVarint(protowire.AppendTag(message, sampleTimestamp, protowire.VarintType), uint64(t))
	return appendMessage(dst, seriesSamples, message)
}

func appendMessage(dst []byte, field protowire.Number, message []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), message)
}
