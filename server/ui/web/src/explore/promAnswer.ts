import type { Histogram, Labels, PromResult, RangeSeries } from "../api/types";
import { drawable, type Lines } from "../charts/data";
import { distinguish, parseValue, plural } from "../lib/format";
import type { Table } from "../lib/table";
import { formatDuration, timesOf, type Steps } from "../lib/time";
import type { Answer } from "./answer";
import { classicHeat, nativeHeat, spreadHeat } from "./heat";

export function seriesOf({ resultType, result }: PromResult): RangeSeries[] {
  if (resultType === "matrix") return result;
  if (resultType !== "vector") return [{ metric: {}, values: [result] }];
  return result.map(({ metric, value, histogram }) => ({
    metric,
    values: value && [value],
    histograms: histogram && [histogram],
  }));
}

/** Lays samples out by step. */
export function byStep<T>(samples: [number, T][] | undefined, { from, to, step }: Steps): (T | undefined)[] {
  const laidOut = Array.from<T | undefined>({ length: (to - from) / step + 1 });
  for (const [seconds, value] of samples ?? []) laidOut[Math.round((1000 * seconds - from) / step)] = value;
  return laidOut;
}

/** Returns a series' value at each step. That of a native histogram is its count. */
export function valuesOf({ values, histograms }: RangeSeries, steps: Steps): (number | null)[] {
  const counts = (histograms ?? []).map(([seconds, { count }]): [number, string] => [seconds, count]);
  return byStep([...(values ?? []), ...counts], steps).map((text) => drawable(text && parseValue(text)));
}

export function rangeAnswer(series: RangeSeries[], steps: Steps, notes: string[]): Answer {
  const names = distinguish(series.map(({ metric }) => metric));
  const lines: Lines = {
    span: steps,
    times: timesOf(steps),
    lines: series.map((one, i) => ({ name: names[i] ?? "", values: valuesOf(one, steps) })),
  };
  const native = series.some(({ histograms }) => histograms);
  const bounds = series.map(({ metric }) => parseValue(metric.le ?? "NaN"));
  const classic = new Set(bounds).size > 1 && !bounds.some(Number.isNaN);
  const heat = () => {
    if (native)
      return nativeHeat(
        lines,
        series.map(({ histograms }) => byStep(histograms, steps)),
      );
    return classic ? classicHeat(lines, bounds) : spreadHeat(lines);
  };
  return {
    size: `${plural(series.length, "series", "series")}, step ${formatDuration(steps.step)}`,
    notes,
    best: native || classic ? "heatmap" : "chart",
    lines,
    heat,
    table: () => sampleTable(series),
  };
}

export function instantAnswer(series: RangeSeries[], notes: string[]): Answer {
  return { size: plural(series.length, "series", "series"), notes, best: "table", table: () => sampleTable(series) };
}

/** Has a row for each sample, as `salar query` prints them. Values keep the server's text. */
function sampleTable(series: RangeSeries[]): Table {
  const names = [...new Set(series.flatMap(({ metric }) => Object.keys(metric)))].sort();
  const own = ["timestamp", "value"];
  const cells = (metric: Labels) => names.map((name) => (Object.hasOwn(metric, name) ? (metric[name] ?? "") : ""));
  const describe = ({ count, sum }: Histogram) => `count ${count}, sum ${sum}`;
  return {
    columns: [...names.map((name) => (own.includes(name) ? `label_${name}` : name)), ...own],
    rows: series.flatMap(({ metric, values = [], histograms = [] }) => {
      const labels = cells(metric);
      return [...values, ...histograms].map(([seconds, value]) => [
        ...labels,
        new Date(Math.round(1000 * seconds)).toISOString(),
        typeof value === "string" ? value : describe(value),
      ]);
    }),
  };
}
