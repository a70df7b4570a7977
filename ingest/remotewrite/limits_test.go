package remotewrite

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/exemplar"
	"github.com/prometheus/prometheus/model/histogram"
	writev2 "github.com/prometheus/prometheus/prompb/io/prometheus/write/v2"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/ingesttest"
	"github.com/salar/salar/storage/codec"
)

func TestALongSeriesSpansInstalments(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		long := named("long")
		for i := range 400_000 {
			long = long.at(base+int64(i), float64(i))
		}
		s.write(named("before").with(1), long, named("after").with(2))
		stored := s.Read()
		require.Len(t, stored, 3)
		require.True(t, slices.Equal(long.samples, stored["long"].Samples))
	})
}

func TestOversizedPartsAreRefusedByName(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		buckets := named("buckets")
		buckets.samples = []codec.Sample{{T: base, H: codec.Histogram{Int: &histogram.Histogram{PositiveBuckets: make([]int64, ingest.MaxBuckets+1)}}}}
		wordy := named("wordy").with(1)
		wordy.exemplars = []exemplar.Exemplar{traced(base, strings.Repeat("é", 121))}
		s.expect(s.encode(buckets), http.StatusBadRequest, "limit of 65536 buckets")
		s.expect(s.encode(wordy), http.StatusBadRequest, "limit of 128 characters")
		s.expect(s.encode(named("labels", make([]string, 1<<16)...).with(1)), http.StatusBadRequest, "limit of 4096 labels")
		require.Equal(t, map[string]string{"wordy": "1"}, s.Read().Values())
	})
}

func TestManyReferencesToAHugeSymbol(t *testing.T) {
	s := newSender(t, typeV2)
	refs := slices.Repeat([]uint32{1}, 200)
	one := writev2.TimeSeries{
		LabelsRefs: refs,
		Samples:    []writev2.Sample{{Timestamp: base}},
		Exemplars:  []writev2.Exemplar{{LabelsRefs: refs, Timestamp: base}},
	}
	request := writev2.Request{Symbols: []string{"", strings.Repeat("x", 1<<20)}, Timeseries: slices.Repeat([]writev2.TimeSeries{one}, 5000)}
	message := must(request.Marshal())
	allocated := ingesttest.Allocated(func() { s.expect(message, http.StatusRequestEntityTooLarge, "limit of 512 MiB") })
	require.Less(t, allocated, 32<<20)
}

func TestManySymbols(t *testing.T) {
	s := newSender(t, typeV2)
	s.Receiver.SetOptions(ingest.Options{MaxBodyBytes: 2 << 20})
	s.expect(bytes.Repeat(ingesttest.Field(4), 1<<20), http.StatusRequestEntityTooLarge, "limit of 65536 symbols")
}

// scrape returns a request's worth of series with about 200 bytes of labels each.
func scrape(first, count int, t int64) []input {
	all := make([]input, count)
	for i := range all {
		host, metric := strconv.Itoa((first+i)/250), (first+i)%250
		all[i] = named("node_cpu_seconds_"+strconv.Itoa(metric/16)+"_total",
			"cluster", "production-eu-1", "cpu", strconv.Itoa(metric%16/4), "env", "production",
			"instance", "host-"+host+".eu-west-1.example.com:9100", "job", "node_exporter",
			"mode", []string{"user", "system", "idle", "iowait"}[metric%4], "region", "eu-west-1",
		).at(t, float64(i)*1.01+float64(t%1000))
	}
	return all
}

func TestKnownSeriesCostNoAllocation(t *testing.T) {
	inBothVersions(t, func(t *testing.T, s sender) {
		message := s.encode(scrape(0, 2000, base)...)
		perRequest := testing.AllocsPerRun(10, func() { s.expect(message, http.StatusNoContent) })
		require.Less(t, perRequest, 500.0)
	})
}

func fuzzVersion(f *testing.F, contentType string) {
	s := newSender(f, contentType)
	s.Receiver.SetOptions(ingest.Options{MaxBodyBytes: 1 << 16})
	rich := named("h_bucket", "le", "1").with(1, 2)
	rich.kind, rich.help, rich.exemplars = writev2.Metadata_METRIC_TYPE_HISTOGRAM, "Help.", []exemplar.Exemplar{traced(base, "a")}
	fine := tsdbutil.GenerateTestHistogram(1)
	fine.Schema = 12
	native := named("native")
	native.samples = []codec.Sample{
		{T: base, H: codec.Histogram{Int: fine}},
		{T: base + 1, H: codec.Histogram{Float: tsdbutil.GenerateTestCustomBucketsFloatHistogram(1)}},
	}
	f.Add(s.encode(named("m", "a", "b").with(1)))
	f.Add(s.encode(rich, native, named("empty")))
	f.Fuzz(func(t *testing.T, message []byte) {
		w := s.post(message)
		require.Less(t, w.Code, http.StatusInternalServerError, w.Body.String())
		require.Less(t, w.Body.Len(), 1<<16)
	})
}

func FuzzVersion1(f *testing.F) { fuzzVersion(f, typeV1) }
func FuzzVersion2(f *testing.F) { fuzzVersion(f, typeV2) }
