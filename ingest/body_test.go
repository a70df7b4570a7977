package ingest_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/golang/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/ingesttest"
	"github.com/salar/salar/internal/intake"
	"github.com/salar/salar/storage/series/seriestest"
)

// echo answers with the decompressed body.
func echo(receiver *ingest.Receiver) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		q := receiver.Begin(r.Context(), "echo")
		err := q.Run(func() error {
			body, err := q.Read(intake.HTTPSource(w, r))
			if err == nil {
				_, err = w.Write(body)
			}
			return err
		})
		if err != nil {
			intake.WriteError(w, err)
		}
	})
}

func encodings(body []byte) [][2]string {
	encoder, _ := zstd.NewWriter(nil, zstd.WithZeroFrames(true), zstd.WithEncoderConcurrency(1))
	half := len(body) / 2
	return [][2]string{
		{"", string(body)},
		{"snappy", string(snappy.Encode(nil, body))},
		{"gzip", string(ingesttest.Gzip(body))},
		{"GZIP", string(ingesttest.Gzip(body[:half])) + string(ingesttest.Gzip(body[half:]))},
		{"zstd", string(encoder.EncodeAll(body, nil))},
		{"zstd", string(encoder.EncodeAll(body[half:], encoder.EncodeAll(body[:half], nil)))},
		{"zstd", string(ingesttest.Zstd(body))},
	}
}

func TestBodiesUpToTheLimitAreReadAndNoLarger(t *testing.T) {
	const limit = 300_000
	f := ingesttest.New(t, echo)
	f.Receiver.SetOptions(ingest.Options{MaxBodyBytes: limit})
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{1, 4096, 16384, 65536, limit, limit + 1, 10 * limit} {
		noisy := make([]byte, size)
		for i := range noisy {
			noisy[i] = "aaaaaaab"[random.IntN(8)]
		}
		for _, body := range [][]byte{noisy, make([]byte, size), bytes.Repeat([]byte("salar"), size)[:size]} {
			for i, encoded := range encodings(body) {
				w := f.Post("", encoded[0], []byte(encoded[1]))
				if size > limit {
					require.Equal(t, http.StatusRequestEntityTooLarge, w.Code, "size %d, encoding %d", size, i)
					require.Contains(t, w.Body.String(), "limit of 293 KiB")
				} else {
					require.True(t, bytes.Equal(body, w.Body.Bytes()), "size %d, encoding %d: %.100s", size, i, w.Body)
				}
			}
		}
	}
}

func TestBombsAreRefusedWithoutAllocating(t *testing.T) {
	f := ingesttest.New(t, echo)
	// One gzip member of 2 GiB takes long to make, and only its size and trailer are looked at.
	gzipBomb := append(ingesttest.Gzip(nil), make([]byte, 2<<20)...)
	gzipBomb = binary.LittleEndian.AppendUint32(gzipBomb, 2<<30)
	for _, c := range []struct {
		encoding string
		body     []byte
		status   int
	}{
		{"snappy", binary.AppendUvarint(nil, 4e9), http.StatusRequestEntityTooLarge},
		{"snappy", binary.AppendUvarint(nil, 60<<20), http.StatusBadRequest},
		{"gzip", gzipBomb, http.StatusRequestEntityTooLarge},
		{"gzip", binary.LittleEndian.AppendUint32(ingesttest.Gzip(nil), 60<<20), http.StatusBadRequest},
		{"zstd", []byte("\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x80\x01\x00\x00"), http.StatusRequestEntityTooLarge},
		{"zstd", []byte("\x28\xb5\x2f\xfd\xa0\x00\x00\x00\x03\x01\x00\x00"), http.StatusBadRequest},
		{"br", []byte("x"), http.StatusUnsupportedMediaType},
	} {
		allocated := ingesttest.Allocated(func() {
			w := f.Post("", c.encoding, c.body)
			require.Equal(t, c.status, w.Code, "%s: %s", c.encoding, w.Body)
		})
		require.Less(t, allocated, 8<<20, c.encoding)
	}
}

func TestGzipThatHidesItsSizeStopsAtTheLimit(t *testing.T) {
	const limit = 4 << 20
	f := ingesttest.New(t, echo)
	f.Receiver.SetOptions(ingest.Options{MaxBodyBytes: limit})
	bomb := bytes.Repeat(ingesttest.Gzip(make([]byte, 1<<20)), 2048)
	allocated := ingesttest.Allocated(func() {
		require.Equal(t, http.StatusRequestEntityTooLarge, f.Post("", "gzip", bomb).Code)
	})
	require.Less(t, allocated, 8*limit)
}

func gauge(t *testing.T, registry *prometheus.Registry, name string) float64 {
	families, err := registry.Gather()
	require.NoError(t, err)
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	require.Fail(t, "no such metric", name)
	return 0
}

func TestStalledSendersDoNotStarveOthers(t *testing.T) {
	const limit = 1 << 20
	registry := prometheus.NewRegistry()
	receiver := ingest.NewReceiver(seriestest.New(t), ingest.Options{InFlightBytes: limit}, registry)
	server := httptest.NewServer(echo(receiver))
	defer server.Close()
	inFlight := func() float64 { return gauge(t, registry, "salar_ingest_in_flight_bytes") }

	var stalled []net.Conn
	for inFlight() < limit {
		before := inFlight()
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		require.NoError(t, err)
		defer conn.Close()
		_, err = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: salar\r\nContent-Length: %d\r\n\r\nx", 60<<20)
		require.NoError(t, err)
		require.Eventually(t, func() bool { return inFlight() > before }, time.Minute, time.Millisecond)
		stalled = append(stalled, conn)
	}
	require.GreaterOrEqual(t, len(stalled), 32, "announcing a large body costs little")

	response, err := http.Post(server.URL, "", strings.NewReader("good"))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusOK, response.StatusCode)

	response, err = http.ReadResponse(bufio.NewReader(stalled[0]), nil)
	require.NoError(t, err)
	require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
	require.Equal(t, "2", response.Header.Get("Retry-After"))

	for _, conn := range stalled {
		require.NoError(t, conn.Close())
	}
	require.Eventually(t, func() bool { return inFlight() == 0 }, time.Minute, time.Millisecond)
}

func FuzzDecompress(f *testing.F) {
	const limit = 1 << 16
	for _, encoded := range encodings(bytes.Repeat([]byte("salar"), 100)) {
		f.Add([]byte(encoded[1]))
	}
	fixture := ingesttest.New(f, echo)
	fixture.Receiver.SetOptions(ingest.Options{MaxBodyBytes: limit})
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, encoding := range []string{"snappy", "gzip", "zstd"} {
			w := fixture.Post("", encoding, body)
			require.Contains(t, []int{http.StatusOK, http.StatusBadRequest, http.StatusRequestEntityTooLarge}, w.Code)
			require.LessOrEqual(t, w.Body.Len(), limit)
		}
	})
}
