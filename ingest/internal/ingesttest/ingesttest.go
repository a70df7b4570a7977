// Package ingesttest puts a receiver on a real store, and reads back what the store holds.
package ingesttest

import (
	"bytes"
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/internal/tenant"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/series/seriestest"
)

// Base is a time in the past, in milliseconds, and Minute the usual distance between samples.
const (
	Base   = 1_700_000_000_000
	Minute = 60_000
)

// Fixture is a handler on a store of its own.
type Fixture struct {
	*series.Store
	Receiver *ingest.Receiver
	Handler  http.Handler
	// Tenant is the one that writes and reads.
	Tenant string

	t          testing.TB
	newHandler func(*ingest.Receiver) http.Handler
	fs         vfs.FS
	shut       func()
}

// New returns a fixture with the default options.
func New(t testing.TB, newHandler func(*ingest.Receiver) http.Handler) *Fixture {
	f := &Fixture{Tenant: tenant.Default, t: t, newHandler: newHandler, fs: vfs.NewMem()}
	f.open()
	return f
}

func (f *Fixture) open() {
	f.Store, f.shut = seriestest.Open(f.t, f.fs, series.Options{Manual: true})
	f.Receiver = ingest.NewReceiver(f.Store, ingest.Options{}, nil)
	f.Handler = f.newHandler(f.Receiver)
}

// Families returns the tenant's metadata.
func (f *Fixture) Families() []series.Metadata {
	families, err := f.Metadata(context.Background(), f.Tenant)
	require.NoError(f.t, err)
	return families
}

// Post sends a body with the given content type and encoding.
func (f *Fixture) Post(contentType, encoding string, body []byte) *httptest.ResponseRecorder {
	ctx := tenant.NewContext(context.Background(), f.Tenant)
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", bytes.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	r.Header.Set("Content-Encoding", encoding)
	w := httptest.NewRecorder()
	f.Handler.ServeHTTP(w, r)
	return w
}

// InEveryState runs the check on the head, after a flush, and after a restart.
func (f *Fixture) InEveryState(check func()) {
	check()
	require.NoError(f.t, f.Flush(f.t.Context()))
	check()
	f.shut()
	f.open()
	check()
}

// Series is all that the store has of one series.
type Series struct {
	Labels    labels.Labels
	Traits    series.Traits
	Samples   []codec.Sample
	Exemplars []exemplar.Exemplar
}

// Stored holds series by name, such as m{a="b"}. A hidden one is named as in m:min{a="b"}.
type Stored map[string]*Series

// Read returns the tenant's series as PromQL sees them, and the hidden ones.
func (f *Fixture) Read() Stored { return f.read(false) }

// ReadDeltas is Read with delta series as their points.
func (f *Fixture) ReadDeltas() Stored { return f.read(true) }

func (f *Fixture) read(rawDeltas bool) Stored {
	ctx := f.t.Context()
	all := [][]*labels.Matcher{{labels.MustNewMatcher(labels.MatchNotEqual, "__name__", "")}}
	selection, err := f.Select(ctx, series.Query{
		Tenant: f.Tenant, Min: math.MinInt64, Max: math.MaxInt64, Selectors: all, Hidden: true, RawDeltas: rawDeltas,
	})
	require.NoError(f.t, err)
	defer selection.Close()

	stored := Stored{}
	at := func(i int) *Series {
		set := selection.Labels(i)
		if stored[Name(set)] == nil {
			stored[Name(set)] = &Series{Labels: set, Traits: *selection.Traits(i)}
		}
		return stored[Name(set)]
	}
	for part := range selection.Parts() {
		require.NoError(f.t, selection.Read(ctx, part, nil, func(i int, samples *codec.Samples) error {
			s := at(i)
			for j := range samples.Len() {
				s.Samples = append(s.Samples, samples.At(j))
			}
			return nil
		}))
	}
	require.NoError(f.t, selection.ReadExemplars(ctx, func(i int, exemplars []exemplar.Exemplar) error {
		at(i).Exemplars = slices.Clone(exemplars)
		return nil
	}))
	return stored
}

// Name returns a series' key in Stored.
func Name(set labels.Labels) string {
	name := strings.ToValidUTF8(set.Get("__name__"), ":")
	if rest := labels.NewBuilder(set).Del("__name__").Labels(); !rest.IsEmpty() {
		name += rest.String()
	}
	return name
}

// Values prints each series' float values, such as "1 NaN stale".
func (s Stored) Values() map[string]string {
	all := make(map[string]string, len(s))
	for name, one := range s {
		var words []string
		for _, sample := range one.Samples {
			if value.IsStaleNaN(sample.V) {
				words = append(words, "stale")
			} else {
				words = append(words, strconv.FormatFloat(sample.V, 'g', -1, 64))
			}
		}
		all[name] = strings.Join(words, " ")
	}
	return all
}

// Field returns a protobuf field that holds the parts, one after another.
func Field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(parts, nil))
}

// Gzip compresses a body. Writing to memory cannot fail.
func Gzip(body []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(body)
	_ = w.Close()
	return packed.Bytes()
}

// Zstd compresses a body as a stream, whose frame does not state its size.
func Zstd(body []byte) []byte {
	var packed bytes.Buffer
	w, _ := zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1))
	_, _ = w.Write(body)
	_ = w.Flush()
	_ = w.Close()
	return packed.Bytes()
}

// Allocated returns the bytes that the process allocates while f runs.
func Allocated(f func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}
