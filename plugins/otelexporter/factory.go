// Package otelexporter is an OpenTelemetry Collector exporter that sends metrics to Salar.
package otelexporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
)

// NewFactory returns the factory of the "salar" exporter.
func NewFactory() exporter.Factory {
	return exporter.NewFactory(component.MustNewType("salar"), defaultConfig,
		exporter.WithMetrics(createMetrics, component.StabilityLevelBeta))
}

func createMetrics(ctx context.Context, settings exporter.Settings, cfg component.Config) (exporter.Metrics, error) {
	config := cfg.(*Config)
	s := &sender{config: config, settings: settings}
	return exporterhelper.NewMetrics(ctx, settings, config, s.push,
		exporterhelper.WithStart(s.start),
		exporterhelper.WithShutdown(s.shutdown),
		exporterhelper.WithCapabilities(consumer.Capabilities{MutatesData: false}),
		// The HTTP client times each request, and a batch that is split makes several.
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}),
		exporterhelper.WithRetry(config.Retry),
		exporterhelper.WithQueue(config.Queue))
}
