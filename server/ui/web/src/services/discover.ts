import type { Client } from "../api/client";
import { labelValues, metricNames } from "../api/lookups";
import { matcher, selector } from "../lib/promql";
import type { Span } from "../lib/time";
import { conventions, type Convention } from "./conventions";

/** Services that report in just the same way, so that one query covers them all. */
export interface Source {
  convention: Convention;
  jobs: string[];
  /** Names the metric that counts requests, which may be the native histogram. */
  requests: string;
  histogram?: "native" | "classic";
  status?: string;
  operation?: string;
}

type JobsWith = (metric: string, label?: string) => Promise<string[]>;

/** Finds the services that have reported on the days of a span, from the index alone. */
export async function discover(client: Client, span: Span): Promise<Source[]> {
  const names = new Set(await metricNames(client, { span }));
  const jobsWith: JobsWith = async (metric, label = "job") =>
    names.has(metric) ? labelValues(client, "job", { selector: selector(metric, matcher(label, "!=", "")), span }) : [];

  const found = (await Promise.all(conventions.map((convention) => followers(convention, jobsWith)))).flat();
  const rivals = Map.groupBy(found, ({ job, source }) => `${source.convention.protocol} ${job}`);
  const chosen = [...rivals.values()].flatMap((group) => group.slice(0, 1));
  const alike = Map.groupBy(chosen, ({ source }) => JSON.stringify(source));
  return [...alike.values()].flatMap((group) =>
    group.slice(0, 1).map(({ source }) => ({ ...source, jobs: group.map(({ job }) => job) })),
  );
}

async function followers(convention: Convention, jobsWith: JobsWith) {
  const { duration, counter } = convention;
  const metrics = [...(counter ? [counter] : []), duration, `${duration}_count`];
  const [whole, summaries, classic] = await Promise.all([
    jobsWith(duration),
    jobsWith(duration, "quantile"),
    jobsWith(`${duration}_bucket`),
  ]);
  // Under the histogram's own name, a summary has its quantiles.
  const isNative = (job: string) => whole.includes(job) && !summaries.includes(job);
  const byMetric = metrics.map(async (requests) => {
    const [jobs, status, operation] = await Promise.all([
      jobsWith(requests),
      firstLabels(requests, convention.status, jobsWith),
      firstLabels(requests, convention.operation, jobsWith),
    ]);
    return jobs
      .filter((job) => requests !== duration || isNative(job))
      .map((job) => {
        const histogram = isNative(job) ? "native" : classic.includes(job) ? "classic" : undefined;
        const source = {
          convention,
          requests,
          histogram,
          status: status.get(job),
          operation: operation.get(job),
        } as const;
        return { job, source };
      });
  });
  return (await Promise.all(byMetric)).flat();
}

/** Gives each job the first of some labels that its series of a metric have. */
async function firstLabels(metric: string, labels: string[], jobsWith: JobsWith): Promise<Map<string, string>> {
  const lists = labels.map(async (label) => (await jobsWith(metric, label)).map((job) => [job, label] as const));
  return new Map((await Promise.all(lists)).flat().reverse());
}
