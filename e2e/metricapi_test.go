package e2e

import (
	"encoding/json"
	"math"
	"net/url"
	"testing"
	"time"

	"github.com/newrelic/newrelic-telemetry-sdk-go/telemetry"
	"github.com/stretchr/testify/require"

	"github.com/salar/salar/e2e/harness"
)

func TestNewRelicSDK(t *testing.T) {
	salar := harness.Salar(t, "")
	harvestThroughSDK(t, salar)
	check := func() {
		for query, want := range map[string]float64{
			`room_temperature{host_name="a", floor="2"}`:     21.5,
			`jobs_done{host_name="a", urgent="true"}`:        12,
			`resets(jobs_done[30m])`:                         0,
			`job_time_sum / job_time_count`:                  2.5,
			`sum(clicks)`:                                    3,
			`max_over_time(room_temperature{floor="2"}[1h])`: 23,
		} {
			requireLoneValue(t, salar, query, want)
		}
		for query, want := range map[string]float64{
			"SELECT latest(room.temperature) AS v FROM Metric WHERE floor > 1 AND host.name = 'a'": 21.5,
			"SELECT average(room.temperature) AS v FROM Metric":                                    22.25,
			"SELECT sum(jobs.done) AS v FROM Metric WHERE urgent IS TRUE":                          12,
			"SELECT average(job.time) AS v FROM Metric":                                            2.5,
			"SELECT count(job.time) AS v FROM Metric":                                              8,
			"SELECT min(job.time) AS v FROM Metric":                                                0.5,
			"SELECT max(job.time) AS v FROM Metric":                                                6,
			"SELECT sum(clicks) AS v FROM Metric":                                                  3,
		} {
			var reply struct {
				Data struct{ Results []struct{ V float64 } }
			}
			require.NoError(t, json.Unmarshal(salar.Get("/api/v1/nrql?query="+url.QueryEscape(query)), &reply))
			require.Len(t, reply.Data.Results, 1, query)
			require.Equal(t, want, reply.Data.Results[0].V, query)
		}
	}
	check()
	salar.Flush()
	salar.Restart()
	check()
}

func harvestThroughSDK(t *testing.T, salar *harness.Server) {
	harvester, err := telemetry.NewHarvester(
		telemetry.ConfigAPIKey("unused"),
		telemetry.ConfigHarvestPeriod(0),
		telemetry.ConfigMetricsURLOverride(salar.URL+"/metric/v1"),
		telemetry.ConfigCommonAttributes(map[string]any{"host.name": "a"}),
		func(c *telemetry.Config) {
			c.ErrorLogger = func(fields map[string]any) { t.Errorf("the SDK reports %v", fields) }
		},
	)
	require.NoError(t, err)

	first := time.Now().Add(-3 * time.Minute)
	second := first.Add(time.Minute)
	floor, urgent := map[string]any{"floor": 2}, map[string]any{"urgent": true}
	for range 2 { // The second harvest is a retry.
		for _, m := range []telemetry.Metric{
			telemetry.Gauge{Name: "room.temperature", Attributes: floor, Value: 23, Timestamp: first},
			telemetry.Gauge{Name: "room.temperature", Attributes: floor, Value: 21.5, Timestamp: second},
			telemetry.Count{Name: "jobs.done", Attributes: urgent, Value: 7, Timestamp: second, Interval: time.Minute},
			telemetry.Count{Name: "jobs.done", Attributes: urgent, Value: 5, Timestamp: first, Interval: time.Minute},
			telemetry.Summary{Name: "job.time", Count: 3, Sum: 9, Min: 0.5, Max: 6, Timestamp: first, Interval: time.Minute},
			telemetry.Summary{Name: "job.time", Count: 5, Sum: 11, Min: math.NaN(), Max: math.NaN(), Timestamp: second, Interval: time.Minute},
		} {
			harvester.RecordMetric(m)
		}
		harvester.HarvestNow(t.Context())
	}

	// An aggregated count takes its interval from the common block.
	clicks := harvester.MetricAggregator().Count("clicks", nil)
	clicks.Increment()
	clicks.Increase(2)
	time.Sleep(5 * time.Millisecond)
	harvester.HarvestNow(t.Context())
}
