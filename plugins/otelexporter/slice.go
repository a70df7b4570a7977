package otelexporter

import "go.opentelemetry.io/collector/pdata/pmetric"

// slice copies a batch's points from index begin up to end, with their metrics, scopes and resources.
func slice(batch pmetric.Metrics, begin, end int) pmetric.Metrics {
	part := pmetric.NewMetrics()
	batch.CopyTo(part)
	index := -1
	outside := func() bool {
		index++
		return index < begin || index >= end
	}
	part.ResourceMetrics().RemoveIf(func(resource pmetric.ResourceMetrics) bool {
		resource.ScopeMetrics().RemoveIf(func(scope pmetric.ScopeMetrics) bool {
			scope.Metrics().RemoveIf(func(metric pmetric.Metric) bool { return dropPoints(metric, outside) == 0 })
			return scope.Metrics().Len() == 0
		})
		return resource.ScopeMetrics().Len() == 0
	})
	return part
}

// dropPoints asks about each of a metric's points in turn, and returns how many are left.
func dropPoints(metric pmetric.Metric, drop func() bool) int {
	switch metric.Type() {
	case pmetric.MetricTypeGauge:
		return dropFrom(metric.Gauge().DataPoints(), drop)
	case pmetric.MetricTypeSum:
		return dropFrom(metric.Sum().DataPoints(), drop)
	case pmetric.MetricTypeHistogram:
		return dropFrom(metric.Histogram().DataPoints(), drop)
	case pmetric.MetricTypeExponentialHistogram:
		return dropFrom(metric.ExponentialHistogram().DataPoints(), drop)
	case pmetric.MetricTypeSummary:
		return dropFrom(metric.Summary().DataPoints(), drop)
	}
	return 0
}

type pointList[Point any] interface {
	RemoveIf(func(Point) bool)
	Len() int
}

func dropFrom[Point any](points pointList[Point], drop func() bool) int {
	points.RemoveIf(func(Point) bool { return drop() })
	return points.Len()
}
