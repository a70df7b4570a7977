import type { Client } from "../api/client";
import { metricNames } from "../api/lookups";
import type { Cardinality, Metadata } from "../api/types";
import { quoteName } from "../lib/nrql";
import { selector } from "../lib/promql";

export interface Metric extends Metadata {
  name: string;
  /** Counts the active series, and is 0 for a metric that is not among the largest 10,000. */
  series: number;
}

export interface Catalog {
  metrics: Metric[];
  cardinality: Cardinality;
}

const partSuffix = /_(bucket|sum|count|total)$/;

export async function loadCatalog(client: Client): Promise<Catalog> {
  const [names, metadata, cardinality] = await Promise.all([
    metricNames(client),
    client.get<Record<string, Metadata[]>>("metadata"),
    client.get<Cardinality>("status/tsdb", { limit: 10_000 }),
  ]);
  const families = new Map(Object.entries(metadata).map(([family, [newest]]) => [family, newest]));
  const sizes = new Map(cardinality.seriesCountByMetricName.map(({ name, value }) => [name, value]));
  const metrics = names.map((name) => {
    const described = families.get(name) ?? families.get(name.replace(partSuffix, ""));
    return { type: "unknown", unit: "", help: "", ...described, name, series: sizes.get(name) ?? 0 };
  });
  return { metrics, cardinality };
}

/** Keeps the metrics that have every word of a search in their name, type or help. */
export function search(metrics: Metric[], text: string): Metric[] {
  const words = text.toLowerCase().replaceAll(".", " ").split(/\s+/);
  return metrics.filter(({ name, type, help }) => {
    const about = `${name} ${type} ${help}`.toLowerCase();
    return words.every((word) => about.includes(word));
  });
}

/** Returns queries that suit a metric's type, the most telling first. */
export function suggestions({ name, type }: Metric): { title: string; query: string }[] {
  const rate = `rate(${selector(name)}[5m])`;
  const classic = name.endsWith("_bucket") && type !== "gauge";
  const quoted = quoteName(classic ? name.replace(partSuffix, "") : name);
  const nrql = (aggregate: (metric: string) => string) =>
    quoted ? [{ title: "In NRQL", query: `SELECT ${aggregate(quoted)} FROM Metric TIMESERIES` }] : [];
  if (classic || (type === "histogram" && !partSuffix.test(name))) {
    const buckets = classic ? `sum by (le) (${rate})` : `sum(${rate})`;
    return [
      { title: "Distribution", query: buckets },
      ...nrql((metric) => `percentile(${metric}, 50, 95, 99)`),
      { title: "95th percentile", query: `histogram_quantile(0.95, ${buckets})` },
    ];
  }
  if (type === "counter" || (type !== "gauge" && partSuffix.test(name))) {
    return [{ title: "Rate", query: rate }, ...nrql((metric) => `rate(sum(${metric}), 1 second)`)];
  }
  return [{ title: "Values", query: selector(name) }, ...nrql((metric) => `average(${metric})`)];
}
