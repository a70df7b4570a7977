package api

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/golang/snappy"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/storage/remote"

	"github.com/salar/salar/query/regexpsize"
)

const (
	// A read request holds only matchers. Decoded, it can take fifty times its size.
	maxReadRequestBytes = 1 << 20
	frameBytes          = 1 << 20
	streamBufferBytes   = 64 << 10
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
	var patterns regexpsize.Budget
	for i, q := range request.Queries {
		if queries[i], err = newReadQuery(q, &patterns); err != nil {
			return nil, 0, err
		}
	}
	responseType, err := remote.NegotiateResponseType(request.AcceptedResponseTypes)
	return queries, responseType, err
}

func newReadQuery(q *prompb.Query, patterns *regexpsize.Budget) (readQuery, error) {
	for _, m := range q.Matchers {
		if m.Type == prompb.LabelMatcher_RE || m.Type == prompb.LabelMatcher_NRE {
			if err := patterns.Charge(m.Value); err != nil {
				return readQuery{}, err
			}
		}
	}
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
