package wire

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/storage/series"
	"github.com/salar/salar/storage/table"
)

// carry returns what arrives of a value, and checks that no shorter or longer message passes for it.
func carry[T any](t *testing.T, sent T, travel func(*Codec, *T)) (arrived T) {
	t.Helper()
	message := Encode(func(c *Codec) { travel(c, &sent) })
	for length := range len(message) {
		require.ErrorIs(t, Decode(message[:length], func(c *Codec) { travel(c, new(T)) }), ErrMalformed)
	}
	require.ErrorIs(t, Decode(append(message, 0), func(c *Codec) { travel(c, new(T)) }), ErrMalformed)
	require.NoError(t, Decode(message, func(c *Codec) { travel(c, &arrived) }))
	return arrived
}

// carriesEveryField also fails when the type gains a field that the example leaves zero.
func carriesEveryField[T any](t *testing.T, sent T, travel func(*Codec, *T)) {
	t.Helper()
	for field, v := range reflect.ValueOf(sent).Fields() {
		require.False(t, v.IsZero(), "the example has no %s", field.Name)
	}
	require.Equal(t, sent, carry(t, sent, travel))
}

func TestFloatsKeepEveryBit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	sent := []float64{0, math.Copysign(0, -1), 1, 1, math.NaN(), math.Float64frombits(value.StaleNaN), math.Inf(-1), math.SmallestNonzeroFloat64}
	for range 200 {
		sent = append(sent, math.Float64frombits(random.Uint64()>>random.IntN(64)<<random.IntN(64)))
	}
	arrived := carry(t, sent, Floats)
	require.Len(t, arrived, len(sent))
	for i, v := range arrived {
		require.Equal(t, math.Float64bits(sent[i]), math.Float64bits(v))
	}
	require.Len(t, Encode(func(c *Codec) { Floats(c, &[]float64{math.Pi, math.Pi, math.Pi}) }), 1+9+1+1)
}

func TestModelArrivesWhole(t *testing.T) {
	carriesEveryField(t, series.Traits{
		Type: series.Histogram, Role: series.Max, Delta: true, OriginalName: "http.time",
		Attributes: []series.Attribute{{Label: "a_b", Original: "a.b", Kind: series.Number}},
	}, Traits)
	carriesEveryField(t, series.Explanation{
		Series: 1, HeadSeries: 2, Buckets: []int{0, 255}, Ranges: []table.Range{{Start: []byte{0}, End: []byte{0xff}}},
		RangeCount: 3, Tablets: 4, RowsRead: 5, BytesRead: 6, SamplesRead: 7,
	}, Explanation)
	carriesEveryField(t, histogram.FloatHistogram{
		CounterResetHint: histogram.NotCounterReset, Schema: -53, ZeroThreshold: 1e-9, ZeroCount: 1, Count: -2, Sum: 3,
		PositiveSpans: []histogram.Span{{Offset: -4, Length: 1}}, NegativeSpans: []histogram.Span{{Offset: 5, Length: 1}},
		PositiveBuckets: []float64{6}, NegativeBuckets: []float64{-7}, CustomValues: []float64{8},
	}, func(c *Codec, h *histogram.FloatHistogram) {
		arrived := h
		if Histogram(c, &arrived); arrived != nil {
			*h = *arrived
		}
	})
	ls := labels.FromStrings("__name__", "\xffnot text", "a", "b")
	require.Equal(t, ls, carry(t, ls, Labels))
	counts := map[string]uint64{"": math.MaxUint64, "a": 0}
	require.Equal(t, counts, carry(t, counts, func(c *Codec, m *map[string]uint64) { Map(c, m, String, Int) }))
}

func TestQueryArrivesReadyToMatch(t *testing.T) {
	sent := series.Query{
		Tenant: "a", Min: math.MinInt64, Max: math.MaxInt64, Hidden: true, RawDeltas: true,
		Selectors: [][]*labels.Matcher{{labels.MustNewMatcher(labels.MatchNotRegexp, "job", "a.*")}, nil},
	}
	arrived := carry(t, sent, Query)
	require.Len(t, arrived.Selectors, 2)
	require.True(t, arrived.Selectors[0][0].Matches("b"))
	require.False(t, arrived.Selectors[0][0].Matches("ab"))
	arrived.Selectors = sent.Selectors
	require.Equal(t, sent, arrived)
}
