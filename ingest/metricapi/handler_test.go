package metricapi

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/salar/salar/ingest"
	"github.com/salar/salar/ingest/internal/ingesttest"
	"github.com/salar/salar/storage/codec"
	"github.com/salar/salar/storage/series"
)

const base = ingesttest.Base

func post(t *testing.T, f *ingesttest.Fixture, status int, body string) (answer reply) {
	t.Helper()
	w := f.Post("application/json", "gzip", ingesttest.Gzip([]byte(body)))
	require.Equal(t, status, w.Code, w.Body.String())
	require.NoError(t, json.Unmarshal(w.Body.Bytes(), &answer))
	require.NotEmpty(t, answer.RequestID)
	return answer
}

// inBlock wraps points in a block for the minute after the base.
func inBlock(points ...string) string {
	return `[{"common": {"timestamp": 1700000000000, "interval.ms": 60000}, "metrics": [` + strings.Join(points, ",") + `]}]`
}

func TestEveryType(t *testing.T) {
	f := ingesttest.New(t, NewHandler)
	body := inBlock(
		`{"name": "room.temperature", "value": 2.2250738585072014e-308}`,
		`{"name": "jobs.done", "type": "count", "value": 5}`,
		`{"name": "jobs.done", "type": "count", "value": 3, "timestamp": 1700000060, "interval.ms": 1000}`,
		`{"name": "job.time", "type": "summary", "value": {"count": 4, "sum": 10.5, "min": 0.5, "max": 6}}`,
		`{"name": "bare", "type": "summary", "value": {"count": 1, "sum": 2, "min": null, "max": null}}`,
	)
	post(t, f, http.StatusAccepted, body)
	post(t, f, http.StatusAccepted, body)
	f.InEveryState(func() {
		deltas := f.ReadDeltas()
		require.Equal(t, []codec.Sample{{ST: base, T: base + 60_000, V: 5}, {ST: base + 60_000, T: base + 61_000, V: 3}}, deltas["jobs_done"].Samples)
		require.Equal(t, []string{"0.5", "6"}, []string{deltas.Values()["job_time:min"], deltas.Values()["job_time:max"]})
		traits := deltas["job_time_sum"].Traits
		require.Equal(t, []any{series.Summary, series.Sum, true, "job.time"}, []any{traits.Type, traits.Role, traits.Delta, traits.OriginalName})

		totals := f.Read().Values()
		delete(totals, "job_time:min")
		delete(totals, "job_time:max")
		require.Equal(t, map[string]string{
			"room_temperature": "2.2250738585072014e-308", "jobs_done": "0 5 8",
			"job_time_count": "0 4", "job_time_sum": "0 10.5", "bare_count": "0 1", "bare_sum": "0 2",
		}, totals)
	})
}

func TestAttributes(t *testing.T) {
	f := ingesttest.New(t, NewHandler)
	post(t, f, http.StatusAccepted, `[
		{"common": {"attributes": {"host.name": "a", "zone": "x", "gone": "y"}}, "metrics": [
			{"name": "m", "value": 1, "attributes": {"zone": "\u00e9\n", "gone": null, "code": 200.0, "id": 12345678901234567891, "ok": true}}]},
		{"common": {"attributes": {"host.name": "a"}}, "metrics": [{"name": "m", "value": 2}]},
		{"common": {"attributes": {"host.name": "b"}}, "metrics": [{"name": "m", "value": 3}]},
		{"metrics": [{"name": "m", "value": 4, "attributes": {"__name__": "x"}}]}]`)
	const first = `m{code="200", host_name="a", id="12345678901234567891", ok="true", zone="é\n"}`
	stored := f.Read()
	require.Equal(t, map[string]string{first: "1", `m{host_name="a"}`: "2", `m{host_name="b"}`: "3", `m{exported___name__="x"}`: "4"}, stored.Values())
	require.ElementsMatch(t, []series.Attribute{
		{Label: "code", Original: "code", Kind: series.Number},
		{Label: "host_name", Original: "host.name"},
		{Label: "id", Original: "id", Kind: series.Number},
		{Label: "ok", Original: "ok", Kind: series.Boolean},
	}, stored[first].Traits.Attributes)
}

func TestTimestampUnits(t *testing.T) {
	f := ingesttest.New(t, NewHandler)
	for timestamp, want := range map[string]int64{
		"1700000001": base + 1000, "1700000001.123": base + 1123, "1700000001123": base + 1123,
		"1700000001123999": base + 1123, "1700000001123999999": base + 1123, "1.7e18": base,
	} {
		f.Tenant = timestamp
		post(t, f, http.StatusAccepted, inBlock(`{"name": "m", "value": 1, "timestamp": `+timestamp+`}`))
		require.Equal(t, want, f.Read()["m"].Samples[0].T, timestamp)
	}
}

func TestAPointWithoutATimestampEndsNow(t *testing.T) {
	f := ingesttest.New(t, NewHandler)
	before := time.Now().UnixMilli()
	post(t, f, http.StatusAccepted, `[{"metrics": [{"name": "m", "type": "count", "value": 1, "interval.ms": 10000}]}]`)
	sample := f.ReadDeltas()["m"].Samples[0]
	require.True(t, before <= sample.T && sample.T <= time.Now().UnixMilli())
	require.Equal(t, sample.T-10_000, sample.ST)
}

func TestRefusedPointsAreListedInOrder(t *testing.T) {
	f := ingesttest.New(t, NewHandler)
	bad := [][2]string{
		{`{"name": "ahead", "type": "summary", "value": {"count": 1, "sum": 1}, "timestamp": 99999999999999}`, "too far ahead"},
		{`7`, "no name"},
		{`{"name": "m", "value": tru}`, "malformed JSON"},
		{strings.Repeat("[", 1000) + strings.Repeat("]", 1000), "malformed JSON"},
		{"[" + strings.Repeat("0,", 1e6) + "0]", "limit of 16384"},
		{`{"name": "m"}`, "its value is missing"},
		{`{"name": "m", "value": "1"}`, "not a number"},
		{`{"name": "m", "value": 1e999}`, "out of range"},
		{`{"name": "m", "value": 1, "type": "timer"}`, "its type"},
		{`{"name": "m", "value": -1, "type": "count"}`, "negative"},
		{`{"name": "m", "value": 1, "type": "count", "interval.ms": -1}`, "interval.ms"},
		{`{"name": "m", "value": {"count": 1}, "type": "summary"}`, "sum"},
		{`{"name": "m", "value": 1, "timestamp": "today"}`, "timestamp"},
		{`{"name": "m", "value": 1, "attributes": []}`, "not an object"},
		{`{"name": "m", "value": 1, "attributes": {"a": [1]}}`, `attribute "a"`},
		{`{"name": "...", "value": 1}`, "its name"},
	}
	points := []string{`{"name": "good", "value": 1}`}
	for _, c := range bad {
		points = append(points, c[0])
	}
	answer := post(t, f, http.StatusBadRequest, inBlock(points...))
	require.Equal(t, len(bad), answer.RefusedCount)
	require.Contains(t, answer.Error, "series ahead_count{", "the first of them")
	for i, c := range bad {
		require.Equal(t, position{Index: i + 1}, answer.Refused[i].position)
		require.Contains(t, answer.Refused[i].Reason, c[1])
	}
	require.Equal(t, map[string]string{"good": "1"}, f.Read().Values())

	answer = post(t, f, http.StatusBadRequest, `[{"metrics": [`+strings.Repeat(`{"name": "m", "type": "count", "value": 1},`, 499)+`{}]}]`)
	require.Equal(t, []int{500, maxListed}, []int{answer.RefusedCount, len(answer.Refused)})
	require.Contains(t, answer.Error, "interval.ms is missing")
}

func TestABodyOfTheWrongShapeStoresNothing(t *testing.T) {
	f := ingesttest.New(t, NewHandler)
	const good = `{"metrics": [{"name": "m", "value": 1}]}`
	for body, want := range map[string]string{
		``:                       "malformed JSON",
		`[` + good:               "malformed JSON",
		good:                     "must be an array",
		`[` + good + `, {}]`:     `block 1 has no "metrics"`,
		strings.Repeat("[", 1e6): "malformed JSON",
		`[` + good + `, {"metrics": [], "common": 1}]`: `"common"`,
	} {
		require.Contains(t, post(t, f, http.StatusBadRequest, body).Error, want)
	}
	require.Empty(t, f.Read())
}

func TestALargeBodyNeedsNoTree(t *testing.T) {
	const points = 300_000
	f := ingesttest.New(t, NewHandler)
	body := []byte(inBlock(slices.Repeat([]string{`{"name": "m", "value": 1, "attributes": {"a": "b", "c": "d"}}`}, points)...))
	allocated := ingesttest.Allocated(func() { require.Equal(t, http.StatusAccepted, f.Post("", "", body).Code) })
	require.Less(t, allocated, 6*len(body))
	require.Equal(t, map[string]string{`m{a="b", c="d"}`: "1"}, f.Read().Values())
}

func FuzzBody(f *testing.F) {
	fixture := ingesttest.New(f, NewHandler)
	fixture.Receiver.SetOptions(ingest.Options{MaxBodyBytes: 1 << 16})
	f.Add(inBlock(`{"name": "a.b", "value": 1.5, "timestamp": 1.7e9, "attributes": {"s": "\u00e9", "n": -1e3, "b": true}}`))
	f.Add(inBlock(`{"name": "s", "type": "summary", "value": {"count": 1, "sum": 2, "min": null, "max": 3}}`))
	f.Add(`[{"common": {"attributes": {"a": 1}}, "metrics": [{"name": "c", "type": "count", "value": 1, "interval.ms": 5}]}]`)
	f.Fuzz(func(t *testing.T, body string) {
		w := fixture.Post("application/json", "", []byte(body))
		require.Less(t, w.Code, http.StatusInternalServerError, w.Body.String())
		require.True(t, json.Valid(w.Body.Bytes()))
	})
}
