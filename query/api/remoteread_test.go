package api_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/golang/snappy"
	commonconfig "github.com/prometheus/common/config"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/config"
	"github.com/prometheus/prometheus/model/value"
	"github.com/prometheus/prometheus/prompb"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/storage/remote"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/query/scan"
)

const (
	sampled  = prompb.ReadRequest_SAMPLES
	streamed = prompb.ReadRequest_STREAMED_XOR_CHUNKS
)

func (f *fixture) readQuery(selector string, from, to time.Time) *prompb.Query {
	matchers, err := f.engine.ParseSelector(selector)
	require.NoError(f.t, err)
	query, err := remote.ToQuery(from.UnixMilli(), to.UnixMilli(), matchers, nil)
	require.NoError(f.t, err)
	return query
}

// remoteRead uses Prometheus's own client, and describes each series as a line of text.
func (f *fixture) remoteRead(kind prompb.ReadRequest_ResponseType, queries ...*prompb.Query) ([]string, error) {
	target, err := url.Parse(f.url("read"))
	require.NoError(f.t, err)
	client, err := remote.NewReadClient("salar", &remote.ClientConfig{
		URL: &commonconfig.URL{URL: target}, Timeout: model.Duration(time.Minute),
		ChunkedReadLimit: config.DefaultChunkedReadLimit, AcceptedResponseTypes: []prompb.ReadRequest_ResponseType{kind},
	})
	require.NoError(f.t, err)
	set, err := client.ReadMultiple(f.t.Context(), queries, true)
	if err != nil {
		return nil, err
	}
	var lines []string
	for set.Next() {
		line, it := []byte(set.At().Labels().String()), set.At().Iterator(nil)
		for kind := it.Next(); kind != chunkenc.ValNone; kind = it.Next() {
			line = fmt.Appendf(line, " %d:", (it.AtT()/1000-epoch)/60)
			if kind != chunkenc.ValFloat {
				_, h := it.AtFloatHistogram(nil)
				line = fmt.Append(line, h)
			} else if _, v := it.At(); value.IsStaleNaN(v) {
				line = fmt.Append(line, "stale")
			} else {
				line = fmt.Append(line, v)
			}
		}
		lines = append(lines, string(line))
	}
	return lines, set.Err()
}

func TestRemoteRead(t *testing.T) {
	f := newFixture(t)
	f.write(`m{job="b"}`, 1, math.NaN(), math.Float64frombits(value.StaleNaN), math.Copysign(0, -1), 5)
	f.write(`m{job="a"}`, 0.1, 0.2)
	h := tsdbutil.GenerateTestHistogram(1)
	f.commit(func(a storage.AppenderV2) error {
		_, err := a.Append(0, f.labels("n"), minute(0).UnixMilli(), minute(1).UnixMilli(), 0, h, nil, storage.AOptions{})
		return err
	})
	hinted := f.readQuery(`m{job="b"}`, minute(0), minute(9))
	hinted.Hints = &prompb.ReadHints{StartMs: minute(4).UnixMilli(), EndMs: minute(9).UnixMilli()}
	for _, kind := range []prompb.ReadRequest_ResponseType{sampled, streamed} {
		got, err := f.remoteRead(kind, f.readQuery("m", minute(1), minute(3)), f.readQuery("none", minute(1), minute(3)), f.readQuery("n", minute(1), minute(3)))
		require.NoError(t, err)
		require.Equal(t, []string{
			`{__name__="m", job="a"} 1:0.2`, `{__name__="m", job="b"} 1:NaN 2:stale 3:-0`, `{__name__="n"} 1:` + h.ToFloat(nil).String(),
		}, got, kind)

		got, err = f.remoteRead(kind, hinted)
		require.NoError(t, err)
		require.Equal(t, []string{`{__name__="m", job="b"} 4:5`}, got, kind)

		got, err = f.as("other").remoteRead(kind, hinted)
		require.NoError(t, err)
		require.Empty(t, got)

		got, err = f.remoteRead(kind, &prompb.Query{EndTimestampMs: math.MaxInt64})
		require.NoError(t, err)
		require.Empty(t, got, "no matchers select no series")
	}
}

func TestOnlyAStreamedReadMayOutgrowTheMemoryLimit(t *testing.T) {
	f := newLimitedFixture(t, scan.Options{QueryMemory: 8 << 20}, 0)
	f.writeFleet(2000, 150)
	everything := f.readQuery("fleet", minute(0), minute(150))
	_, err := f.remoteRead(sampled, everything)
	require.ErrorContains(t, err, "limit on query memory (8.0 MiB)")
	got, err := f.remoteRead(streamed, everything, everything)
	require.NoError(t, err)
	require.Len(t, got, 4000)
}

func TestBadReadRequests(t *testing.T) {
	f := newFixture(t)
	pack := func(request prompb.ReadRequest) []byte {
		message, err := request.Marshal()
		require.NoError(t, err)
		return snappy.Encode(nil, message)
	}
	matching := func(pattern string) []byte {
		return pack(prompb.ReadRequest{Queries: []*prompb.Query{{Matchers: []*prompb.LabelMatcher{{Type: prompb.LabelMatcher_RE, Name: "a", Value: pattern}}}}})
	}
	for name, tc := range map[string]struct {
		body   []byte
		status int
	}{
		"not snappy":    {[]byte("\x05hello"), http.StatusBadRequest},
		"not protobuf":  {snappy.Encode(nil, []byte("\x0a\x7f")), http.StatusBadRequest},
		"bad regexp":    {matching("("), http.StatusBadRequest},
		"huge regexp":   {matching(strings.Repeat("x{1000}", 600)), http.StatusBadRequest},
		"unknown type":  {pack(prompb.ReadRequest{AcceptedResponseTypes: []prompb.ReadRequest_ResponseType{9}}), http.StatusBadRequest},
		"claims 4 GB":   {binary.AppendUvarint(nil, 4e9), http.StatusRequestEntityTooLarge},
		"is over 1 MiB": {make([]byte, 1<<20+1), http.StatusRequestEntityTooLarge},
	} {
		status, body := f.read(http.Post(f.url("read"), "application/x-protobuf", bytes.NewReader(tc.body)))
		require.Equal(t, tc.status, status, "%s: %s", name, body)
	}
}
