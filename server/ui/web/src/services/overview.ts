import type { Client, Params } from "../api/client";
import { spanParams } from "../api/lookups";
import type { PromResult } from "../api/types";
import { drawable } from "../charts/data";
import { seriesOf, valuesOf } from "../explore/promAnswer";
import { parseValue } from "../lib/format";
import { matcher } from "../lib/promql";
import { minute, resolve, stepsOver, type Steps, type TimeRange } from "../lib/time";
import { discover, type Source } from "./discover";
import { queriesFor, type Queries, type Signal } from "./queries";

/** A service or, within one, an operation. */
export interface Subject {
  name: string;
  job: string;
  protocol: string;
  /** Has each signal over the whole span. */
  overall: Partial<Record<Signal, number | null>>;
  /** Has the charted signals at each step. */
  overTime: Partial<Record<Signal, (number | null)[]>>;
  queries: Queries;
}

export interface Overview {
  /** Is the service whose operations are the subjects, if they are not all the services. */
  job?: string;
  steps: Steps;
  /** Is the percentile that is charted. */
  latency: Signal;
  subjects: Subject[];
  /** Has the queries behind each chart, of which there is one for each source. */
  queries: Queries[];
}

export const signals: Signal[] = ["throughput", "errors", "p50", "p95", "p99"];

export async function loadOverview(client: Client, range: TimeRange, latency: Signal, job?: string): Promise<Overview> {
  const steps = stepsOver(resolve(range), 120);
  const all = await discover(client, steps);
  const sources = job
    ? all.filter(({ jobs }) => jobs.includes(job)).map((source) => ({ ...source, jobs: [job] }))
    : all;
  const labelOf = (source: Source) => (job ? source.operation : undefined) ?? "job";
  const charted: Signal[] = ["throughput", "errors", latency];
  const subjects = await Promise.all(sources.map((source) => measure(client, source, labelOf(source), steps, charted)));
  return {
    job,
    steps,
    latency,
    subjects: subjects.flat().sort((a, b) => a.name.localeCompare(b.name)),
    queries: sources.map((source) => queriesFor(source, labelOf(source), windowOf(steps))),
  };
}

/** A rate needs two samples in its window, and OpenTelemetry's SDKs send one a minute. */
function windowOf({ step }: Steps): number {
  return Math.max(3 * minute, 2 * step);
}

async function measure(
  client: Client,
  source: Source,
  by: string,
  steps: Steps,
  charted: Signal[],
): Promise<Subject[]> {
  const window = windowOf(steps);
  const [overall, overTime] = await Promise.all([
    ask(client, "query", queriesFor(source, by, Math.max(window, steps.to - steps.from)), signals, {
      time: steps.to / 1000,
    }),
    ask(client, "query_range", queriesFor(source, by, window), charted, {
      ...spanParams(steps),
      step: steps.step / 1000,
    }),
  ]);
  const groups = Map.groupBy([...overall, ...overTime], ({ series }) => series.metric[by] ?? "");
  return [...groups].map(([value, answers]) => {
    const [job = "", scope] = by === "job" ? [value, []] : [source.jobs[0], [matcher(by, "=", value)]];
    const queries = queriesFor({ ...source, jobs: [job] }, by, window, ...scope);
    const subject: Subject = {
      name: value || "(none)",
      job,
      protocol: source.convention.protocol,
      queries,
      overall: {},
      overTime: {},
    };
    for (const { path, signal, series } of answers) {
      if (path === "query") subject.overall[signal] = drawable(parseValue(series.values?.[0]?.[1] ?? "NaN"));
      else subject.overTime[signal] = valuesOf(series, steps);
    }
    return subject;
  });
}

async function ask(client: Client, path: string, queries: Queries, wanted: Signal[], params: Params) {
  const answers = wanted.map(async (signal) => {
    const query = queries[signal];
    const found = query ? seriesOf((await client.post<PromResult>(path, { query, ...params })).data) : [];
    return found.map((series) => ({ path, signal, series }));
  });
  return (await Promise.all(answers)).flat();
}
