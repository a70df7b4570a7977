package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/resource"

	"github.com/salar/salar/bench/rig"
	"github.com/salar/salar/e2e/harness"
)

func TestOpenTelemetrySDK(t *testing.T) {
	salar := harness.Salar(t, "")
	var instances []string
	for _, temporality := range []metricdata.Temporality{metricdata.CumulativeTemporality, metricdata.DeltaTemporality} {
		selector := func(sdk.InstrumentKind) metricdata.Temporality { return temporality }
		overHTTP, err := otlpmetrichttp.New(t.Context(), otlpmetrichttp.WithEndpointURL(salar.URL+"/v1/metrics"),
			otlpmetrichttp.WithTemporalitySelector(selector), otlpmetrichttp.WithCompression(otlpmetrichttp.GzipCompression))
		require.NoError(t, err)
		overGRPC, err := otlpmetricgrpc.New(t.Context(), otlpmetricgrpc.WithEndpoint(salar.GRPCAddr), otlpmetricgrpc.WithInsecure(),
			otlpmetricgrpc.WithTemporalitySelector(selector), otlpmetricgrpc.WithCompressor("gzip"))
		require.NoError(t, err)
		for transport, exporter := range map[string]sdk.Exporter{"http": overHTTP, "grpc": overGRPC} {
			instances = append(instances, transport+"-"+temporality.String())
			exportEveryInstrument(t, exporter, instances[len(instances)-1])
		}
	}

	check := func() {
		for _, instance := range instances {
			// Each value is what two exports add up to, whatever their temporality.
			for query, want := range map[string]float64{
				`shop_orders_total{%s}`:                             12,
				`shop_revenue_total{%s}`:                            3,
				`shop_carts{%s}`:                                    -2,
				`shop_temperature_celsius{%s}`:                      7,
				`shop_cpu_seconds_total{%s}`:                        7,
				`shop_memory_bytes{%s}`:                             -7,
				`shop_load_ratio{%s}`:                               0.875,
				`shop_wait_seconds_bucket{%s, le="6"}`:              1,
				`shop_wait_seconds_bucket{%s, le="+Inf"}`:           2,
				`shop_wait_seconds_count{%s}`:                       2,
				`shop_wait_seconds_sum{%s}`:                         12,
				`histogram_count(shop_size_bytes{%s})`:              2,
				`histogram_sum(shop_size_bytes{%s})`:                12,
				`histogram_fraction(6, 8, shop_size_bytes{%s})`:     0.5,
				`resets(shop_orders_total{%s}[5m])`:                 0,
				`count(shop_carts{%s} * on (instance) target_info)`: 1,
			} {
				matchers := fmt.Sprintf(`job="retail/shop", instance=%q, cloud_region="eu", otel_scope_name="till", http_route="/pay"`, instance)
				requireLoneValue(t, salar, fmt.Sprintf(query, matchers), want)
			}
		}
	}
	check()
	salar.Flush()
	salar.Restart()
	check()
}

func requireLoneValue(t *testing.T, salar *harness.Server, query string, want float64) {
	t.Helper()
	result := rig.AsMatrix(salar.Query(query, time.Time{}))
	require.Len(t, result, 1, query)
	require.Equal(t, want, float64(result[0].Values[0].Value), query)
}

// exportEveryInstrument measures 5, exports, measures 7 and exports again.
func exportEveryInstrument(t *testing.T, exporter sdk.Exporter, instance string) {
	ctx := t.Context()
	reader := sdk.NewManualReader(sdk.WithTemporalitySelector(exporter.Temporality))
	exponential := sdk.Stream{Aggregation: sdk.AggregationBase2ExponentialHistogram{MaxSize: 160, MaxScale: 20}}
	meter := sdk.NewMeterProvider(
		sdk.WithReader(reader),
		sdk.WithView(sdk.NewView(sdk.Instrument{Name: "shop.size"}, exponential)),
		sdk.WithResource(resource.NewSchemaless(
			attribute.String("service.namespace", "retail"), attribute.String("service.name", "shop"),
			attribute.String("service.instance.id", instance), attribute.String("cloud.region", "eu"),
		)),
	).Meter("till")

	// Only an invalid name is an error, and then the instrument's values would not read back.
	orders, _ := meter.Int64Counter("shop.orders", metric.WithUnit("{order}"))
	revenue, _ := meter.Float64Counter("shop.revenue")
	carts, _ := meter.Int64UpDownCounter("shop.carts")
	temperature, _ := meter.Int64Gauge("shop.temperature", metric.WithUnit("Cel"))
	wait, _ := meter.Float64Histogram("shop.wait", metric.WithUnit("s"), metric.WithExplicitBucketBoundaries(1, 6))
	size, _ := meter.Int64Histogram("shop.size", metric.WithUnit("By"))
	cpu, _ := meter.Float64ObservableCounter("shop.cpu", metric.WithUnit("s"))
	memory, _ := meter.Int64ObservableUpDownCounter("shop.memory", metric.WithUnit("By"))
	load, _ := meter.Float64ObservableGauge("shop.load", metric.WithUnit("1"))

	var v int64
	route := metric.WithAttributes(attribute.String("http.route", "/pay"))
	_, err := meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		o.ObserveFloat64(cpu, float64(v), route)
		o.ObserveInt64(memory, -v, route)
		o.ObserveFloat64(load, float64(v)/8, route)
		return nil
	}, cpu, memory, load)
	require.NoError(t, err)

	for _, v = range []int64{5, 7} {
		orders.Add(ctx, v, route)
		revenue.Add(ctx, float64(v)/4, route)
		carts.Add(ctx, 5-v, route)
		temperature.Record(ctx, v, route)
		wait.Record(ctx, float64(v), route)
		size.Record(ctx, v, route)
		time.Sleep(5 * time.Millisecond) // Timestamps are milliseconds.
		var collected metricdata.ResourceMetrics
		require.NoError(t, reader.Collect(ctx, &collected))
		require.NoError(t, exporter.Export(ctx, &collected))
	}
	require.NoError(t, exporter.Shutdown(ctx))
}
