import { ApiError, type Client, type Params } from "../api/client";
import { spanParams } from "../api/lookups";
import type { ExemplarSeries, Explanation, NrqlResult, PromResult } from "../api/types";
import type { Exemplar } from "../charts/data";
import { parseValue } from "../lib/format";
import { hasOwnTime, isNrql, withTime } from "../lib/nrql";
import { stepsOver, type Span } from "../lib/time";
import type { Answer } from "./answer";
import { nrqlAnswer } from "./nrqlAnswer";
import { instantAnswer, rangeAnswer, seriesOf } from "./promAnswer";

const mostSeries = 2000;
const mostSteps = 300;
const mostExemplars = 60;

/** Runs PromQL over the span or, if it is instant or has no meaning over a range, at its end. */
export function runQuery(client: Client, query: string, span: Span, instant: boolean): Promise<Answer> {
  if (isNrql(query)) return askNrql<NrqlResult>(client, "nrql", query, span).then(nrqlAnswer);
  return askPromql(query, span, instant, async (params, ranged) => {
    const path = ranged ? "query_range" : "query";
    const { data, warnings = [], infos = [] } = await client.post<PromResult>(path, { ...params, limit: mostSeries });
    const [series, notes] = [seriesOf(data), [...warnings, ...infos]];
    return ranged ? rangeAnswer(series, stepsOver(span, mostSteps), notes) : instantAnswer(series, notes);
  });
}

export function explainQuery(client: Client, query: string, span: Span): Promise<Explanation> {
  if (isNrql(query)) return askNrql(client, "explain", query, span);
  return askPromql(query, span, false, async (params) => (await client.post<Explanation>("explain", params)).data);
}

const isBadQuery = (error: unknown): error is ApiError => error instanceof ApiError && error.status === 400;

async function askPromql<T>(
  query: string,
  span: Span,
  instant: boolean,
  ask: (params: Params, ranged: boolean) => Promise<T>,
): Promise<T> {
  const steps = stepsOver(span, mostSteps);
  try {
    if (!instant) return await ask({ query, ...spanParams(steps), step: steps.step / 1000 }, true);
  } catch (error) {
    if (!isBadQuery(error) || !error.message.includes("for range query")) throw error;
  }
  return ask({ query, time: span.to / 1000 }, false);
}

async function askNrql<T>(client: Client, path: string, query: string, span: Span): Promise<T> {
  try {
    return (await client.post<T>(path, { query: withTime(query, span) })).data;
  } catch (error) {
    // An unfinished query runs into the added clauses. Alone, it gets a complaint about its own text.
    if (isBadQuery(error) && !hasOwnTime(query) && error.message.includes("syntax error")) {
      await client.post(path, { query });
    }
    throw error;
  }
}

/** Returns the greatest exemplar in each slice of the span, oldest first. */
export async function findExemplars(client: Client, query: string, span: Span): Promise<Exemplar[]> {
  const { data } = await client.post<ExemplarSeries[] | null>("query_exemplars", { query, ...spanParams(span) });
  const slices = new Map<number, Exemplar>();
  for (const { seriesLabels, exemplars } of data ?? []) {
    for (const { labels, value: text, timestamp } of exemplars) {
      const [time, value] = [Math.round(1000 * timestamp), parseValue(text)];
      const slice = Math.floor((mostExemplars * (time - span.from)) / (span.to - span.from));
      if (value > (slices.get(slice)?.value ?? -Infinity))
        slices.set(slice, { time, value, labels, series: seriesLabels });
    }
  }
  return [...slices.values()].sort((a, b) => a.time - b.time);
}
