import { matcher, oneOf, selector } from "../lib/promql";
import { formatDuration } from "../lib/time";
import type { Source } from "./discover";

/** The PromQL for each signal. One is absent if the services do not report what it needs. */
export interface Queries {
  throughput: string;
  errors?: string;
  p50?: string;
  p95?: string;
  p99?: string;
}

export type Signal = keyof Queries;

/** Writes the queries for a source's services, grouped by a label, with rates over a window. */
export function queriesFor(source: Source, by: string, windowMs: number, ...scope: string[]): Queries {
  const { convention, jobs, requests, histogram, status } = source;
  const rate = (metric: string, labels: string, ...more: string[]) =>
    `sum by (${labels}) (rate(${selector(metric, oneOf("job", jobs), ...scope, ...more)}[${formatDuration(windowMs)}]))`;
  const count = (...more: string[]) =>
    requests === convention.duration ? `histogram_count(${rate(requests, by, ...more)})` : rate(requests, by, ...more);
  const percentile = (share: number) => {
    if (!histogram) return undefined;
    const buckets =
      histogram === "native" ? rate(convention.duration, by) : rate(`${convention.duration}_bucket`, `${by}, le`);
    return `histogram_quantile(${share}, ${buckets})${convention.duration.endsWith("_milliseconds") ? " / 1000" : ""}`;
  };
  const throughput = count();
  return {
    throughput,
    // A service that has never failed has no series of failures, and its rate is still zero.
    errors: status && `(${count(matcher(status, "=~", convention.failure))}\n  or 0 * ${throughput})\n/ ${throughput}`,
    p50: percentile(0.5),
    p95: percentile(0.95),
    p99: percentile(0.99),
  };
}
