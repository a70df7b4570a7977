package api

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/storage/remote"

	"github.com/salar/salar/query/scan"
)

const (
	// A read request holds only matchers. Decoded, it can take fifty times its size.
	maxReadRequestBytes = 1 << 20
	frameBytes          = 1 << 20
	streamBufferBytes   = 64 << 10
	// A sampled reply is one snappy block, which cannot reach 4 GiB.
	maxSampledBytes = 2 << 30
)

// readQuery is one query of a remote-read request.
type readQuery struct {
	start, end int64
	matchers   []*labels.Matcher
}

func (a *API) remoteRead(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), a.opts.Timeout)
	defer cancel()
	out := &readReply{w: w, patience: a.opts.Timeout}
	queries, responseType, err := decodeReadRequest(http.MaxBytesReader(w, r.Body, maxReadRequestBytes))
	switch {
	case err != nil:
		err = badRequest("invalid remote-read request: %w", err)
	case responseType == prompb.ReadRequest_STREAMED_XOR_CHUNKS:
		err = a.readChunks(ctx, out, queries)
	default:
		err = a.readSamples(ctx, out, queries)
	}
	if err != nil && out.started {
		a.abort(r, err)
	}
	if err != nil {
		a.report(r, storageError(err)).writeText(w)
	}
}

func decodeReadRequest(body io.Reader) ([]readQuery, prompb.ReadRequest_ResponseType, error) {
	compressed, err := io.ReadAll(body)
	if err != nil {
		return nil, 0, err
	}
	if size, err := snappy.DecodedLen(compressed); err == nil && size > maxReadRequestBytes {
		return nil, 0, &http.MaxBytesError{Limit: maxReadRequestBytes}
	}
	message, err := snappy.Decode(nil, compressed)
	if err != nil {
		return nil, 0, err
	}
	var request prompb.ReadRequest
	if err := request.Unmarshal(message); err != nil {
		return nil, 0, err
	}
	queries := make([]readQuery, len(request.Queries))
	for i, q := range request.Queries {
		if queries[i], err = newReadQuery(q); err != nil {
			return nil, 0, err
		}
	}
	responseType, err := remote.NegotiateResponseType(request.AcceptedResponseTypes)
	return queries, responseType, err
}

func newReadQuery(q *prompb.Query) (readQuery, error) {
	matchers, err := remote.FromLabelMatchers(q.Matchers)
	query := readQuery{start: q.StartTimestampMs, end: q.EndTimestampMs, matchers: matchers}
	// The range covers a whole PromQL query; the hints narrow it to this selector.
	if hints := q.Hints; hints != nil && hints.EndMs != 0 {
		query.start, query.end = max(query.start, hints.StartMs), min(query.end, hints.EndMs)
	}
	return query, err
}

func (q readQuery) selectsNothing() bool { return len(q.matchers) == 0 || q.end < q.start }

// readReply knows whether an error can still be sent in place of the reply.
type readReply struct {
	w        http.ResponseWriter
	patience time.Duration
	started  bool
}

func (r *readReply) Write(p []byte) (int, error) {
	if !r.started {
		r.started = true
		_ = http.NewResponseController(r.w).SetWriteDeadline(time.Now().Add(r.patience)) // only a connection can stall
	}
	return r.w.Write(p)
}

// Flush is called after every frame, and does nothing so that small frames share a packet.
func (r *readReply) Flush() {}

func (a *API) readChunks(ctx context.Context, out *readReply, queries []readQuery) error {
	out.w.Header().Set("Content-Type", "application/x-streamed-protobuf; proto=prometheus.ChunkedReadResponse")
	buffered := bufio.NewWriterSize(out, streamBufferBytes)
	frames := remote.NewChunkedWriter(buffered, out)
	var marshalPool sync.Pool
	stream := func(index int, q readQuery) error {
		querier, err := a.opts.PromQL.Storage().ChunkQuerier(q.start, q.end)
		if err != nil {
			return err
		}
		defer querier.Close()
		_, err = remote.StreamChunkedReadResponses(frames, int64(index), querier.Select(ctx, true, nil, q.matchers...), nil, frameBytes, &marshalPool)
		return err
	}
	for index, q := range queries {
		if q.selectsNothing() {
			continue
		}
		if err := stream(index, q); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func (a *API) readSamples(ctx context.Context, out *readReply, queries []readQuery) error {
	const resultsTag = 1<<3 | 2 // of ReadResponse: field 1, with a length
	job := a.opts.Executor.Begin()
	defer job.Close()
	var response []byte
	for _, q := range queries {
		result, err := a.sampledResult(ctx, job, q)
		if err != nil {
			return err
		}
		response = append(binary.AppendUvarint(append(response, resultsTag), uint64(len(result))), result...)
	}
	if len(response) > maxSampledBytes {
		return scan.BytesExceeded(scan.LimitMemory, maxSampledBytes)
	}
	out.w.Header().Set("Content-Type", "application/x-protobuf")
	out.w.Header().Set("Content-Encoding", "snappy")
	_, err := out.Write(snappy.Encode(nil, response))
	return err
}

// sampledResult returns an encoded QueryResult. Protobuf messages merge when they are joined, so
// it is built a series at a time, and only its bytes are held.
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
	var result []byte
	set := querier.Select(ctx, true, nil, q.matchers...)
	for set.Next() {
		part, _, err := remote.ToQueryResult(&currentSeries{SeriesSet: set}, 0)
		if err != nil {
			return nil, err
		}
		size := part.Size()
		if err := job.Reserve(copies * int64(size)); err != nil {
			return nil, err
		}
		result = append(result, make([]byte, size)...)
		if _, err := part.MarshalToSizedBuffer(result); err != nil { // fills it from the end
			return nil, err
		}
	}
	return result, set.Err()
}

// currentSeries is the set of just the series that another set is at.
type currentSeries struct {
	storage.SeriesSet

	seen bool
}

func (s *currentSeries) Next() bool {
	first := !s.seen
	s.seen = true
	return first
}
