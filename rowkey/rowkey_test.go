package rowkey_test

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/rowkey"
)

func defaultLayout() rowkey.Layout {
	return rowkey.Layout{Buckets: 16, Promoted: []string{"job", "instance"}}
}

// randomText favours the bytes that the encoding treats specially.
func randomText(r *rand.Rand) string {
	text := make([]byte, r.IntN(4))
	for i := range text {
		text[i] = "\x00\x01\x02a\xff"[r.IntN(5)]
	}
	return string(text)
}

func randomFields(r *rand.Rand) rowkey.Fields {
	return rowkey.Fields{
		Bucket: r.IntN(2) * 255, Day: rowkey.Day(255 + r.IntN(2)), Tenant: "t", Metric: randomText(r),
		Promoted: []string{randomText(r), randomText(r)}, ID: rowkey.ID{byte(r.IntN(3))},
	}
}

func TestKeysSortAsTheirFieldsAndParseBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		a, b := randomFields(r), randomFields(r)
		if r.IntN(2) == 0 {
			b.Tenant = randomText(r)
		} else if r.IntN(2) == 0 {
			b.Bucket, b.Day, b.Metric = a.Bucket, a.Day, a.Metric
		}
		want := cmp.Or(cmp.Compare(a.Bucket, b.Bucket), cmp.Compare(a.Day, b.Day), cmp.Compare(a.Tenant, b.Tenant),
			cmp.Compare(a.Metric, b.Metric), slices.Compare(a.Promoted, b.Promoted), bytes.Compare(a.ID[:], b.ID[:]))
		require.Equal(t, want, bytes.Compare(a.Append(nil), b.Append(nil)), "%q against %q", a.Append(nil), b.Append(nil))
		parsed, err := defaultLayout().Parse(b.Append(nil))
		require.NoError(t, err)
		require.Equal(t, b, parsed)
	}
}

func TestPartOfAKeyGivesItsWholeFields(t *testing.T) {
	key := rowkey.Fields{Bucket: 3, Day: 7, Tenant: "t", Metric: "up", Promoted: []string{"node", "a:1"}}.Append(nil)
	for size := range len(key) {
		_, err := defaultLayout().Parse(key[:size])
		require.ErrorIs(t, err, rowkey.ErrMalformed)
	}
	fields, _ := defaultLayout().Parse(key[:10])
	require.Equal(t, rowkey.Fields{Bucket: 3, Day: 7, Tenant: "t", Metric: "up"}, fields)
}

func TestLongValuesAreCappedAndStayDistinct(t *testing.T) {
	long := strings.Repeat("\x00", 16<<10)
	f := rowkey.Fields{Tenant: long, Metric: long, Promoted: slices.Repeat([]string{long}, rowkey.MaxPromoted)}
	require.Less(t, len(f.Append(nil)), 4096)
	require.NotEqual(t, rowkey.AppendField(nil, long+"a"), rowkey.AppendField(nil, long+"b"))
	capped, _, _ := rowkey.CutField(rowkey.AppendField(nil, long))
	require.NotEqual(t, rowkey.AppendField(nil, long), rowkey.AppendField(nil, capped))
}

func TestDayOf(t *testing.T) {
	for at, want := range map[int64]rowkey.Day{math.MinInt64: 0, rowkey.DayMillis - 1: 0, rowkey.DayMillis: 1, math.MaxInt64: math.MaxUint16} {
		require.Equal(t, want, rowkey.DayOf(at))
	}
}

// The example in docs/row-key.md. Ids and buckets are stored, so neither hash may ever change.
func TestWorkedExample(t *testing.T) {
	layout := defaultLayout()
	set := []labels.Label{{Name: "__name__", Value: "node_load1"}, {Name: "instance", Value: "web-1:9100"}, {Name: "job", Value: "node"}}
	target := layout.AppendPromoted(rowkey.AppendMetric(nil, "default", "node_load1"), set)
	id := rowkey.IDOf(rowkey.AppendCanonical(nil, set))
	key := slices.Concat(rowkey.AppendDay(nil, layout.Bucket(target), rowkey.DayOf(1_767_225_600_000)), target, id[:])
	require.Equal(t, `034fe6 "default\x00node_load1\x00node\x00web-1:9100\x00" c79c1653c34840d15b8851b0`, fmt.Sprintf("%x %q %x", key[:3], key[3:len(key)-rowkey.IDSize], id))
}

func TestMatchersNarrowTheBuckets(t *testing.T) {
	layout := defaultLayout()
	bucketsFor := func(matchers ...*labels.Matcher) (buckets []int) {
		var set rowkey.BucketSet
		layout.AddBuckets(&set, "t", "up", matchers)
		for bucket := range rowkey.MaxBuckets {
			if set.Has(bucket) {
				buckets = append(buckets, bucket)
			}
		}
		return buckets
	}
	bucketOf := func(instance string) int {
		set := []labels.Label{{Name: "job", Value: "node"}, {Name: "instance", Value: instance}}
		return layout.Bucket(layout.AppendPromoted(rowkey.AppendMetric(nil, "t", "up"), set))
	}
	job := labels.MustNewMatcher(labels.MatchEqual, "job", "node")
	instance := func(kind labels.MatchType, value string) *labels.Matcher {
		return labels.MustNewMatcher(kind, "instance", value)
	}

	require.Equal(t, []int{bucketOf("a")}, bucketsFor(job, instance(labels.MatchEqual, "a")))
	require.Equal(t, []int{bucketOf("")}, bucketsFor(job, instance(labels.MatchEqual, "")))
	require.ElementsMatch(t, []int{bucketOf("a"), bucketOf("b")}, bucketsFor(job, instance(labels.MatchRegexp, "a|b")))
	require.Len(t, bucketsFor(job), 16)
	require.Len(t, bucketsFor(job, instance(labels.MatchRegexp, "a.*")), 16)
	require.Len(t, bucketsFor(job, instance(labels.MatchNotEqual, "a")), 16)
}

func TestLayoutValidation(t *testing.T) {
	require.NoError(t, defaultLayout().Validate())
	for _, bad := range []rowkey.Layout{
		{Buckets: 0}, {Buckets: 257}, {Buckets: 1, Promoted: []string{"a", "a"}}, {Buckets: 1, Promoted: []string{"__name__"}},
		{Buckets: 1, Promoted: strings.Split("abcdefghi", "")},
	} {
		require.Error(t, bad.Validate(), "%v", bad)
	}
}
