// Turns the kinds of distribution into rows of a heat map.
import type { Histogram } from "../api/types";
import { greatest, type Heat, type HeatRow, type Lines } from "../charts/data";
import { formatNumber, parseValue } from "../lib/format";

type Frame = Pick<Lines, "span" | "times">;

/** Gives each time a column that ends there. */
export function heatOver({ span, times }: Frame, rows: HeatRow[]): Heat {
  const step = (times[1] ?? span.to) - (times[0] ?? span.from) || span.to - span.from;
  return { span, columns: times.map((time) => ({ from: time - step, to: time })), rows };
}

/** Makes an empty row between each two bounds. */
function bucketRows({ times }: Frame, bounds: number[]): HeatRow[] {
  return bounds.slice(1).map((upper, i) => {
    const lower = bounds[i] ?? -Infinity;
    const name =
      lower === -Infinity ? `up to ${formatNumber(upper)}` : `${formatNumber(lower)} to ${formatNumber(upper)}`;
    return { upper, tick: `≤ ${formatNumber(upper)}`, name, values: times.map(() => 0) };
  });
}

function add(row: HeatRow | undefined, column: number, amount: number): void {
  if (row) row.values[column] = (row.values[column] ?? 0) + amount;
}

const ascending = (numbers: Iterable<number>) => [...new Set(numbers)].sort((a, b) => a - b);

/** Takes lines that each count up to a bound, as the "le" label does. Equal bounds add up. */
export function classicHeat(data: Lines, uppers: number[]): Heat {
  const bounds = ascending(uppers);
  const rows = bucketRows(data, [-Infinity, ...bounds]);
  data.lines.forEach(({ values }, i) => {
    const row = rows[bounds.indexOf(uppers[i] ?? NaN)];
    values.forEach((value, column) => add(row, column, value ?? 0));
  });
  data.times.forEach((_, column) => {
    let below = 0;
    for (const { values } of rows) {
      const upToHere = Math.max(below, values[column] ?? 0);
      [values[column], below] = [upToHere - below, upToHere];
    }
  });
  return heatOver(data, rows);
}

/** Takes each series' histogram at each time. A bucket that spans several rows is shared evenly. */
export function nativeHeat(frame: Frame, series: (Histogram | undefined)[][]): Heat {
  const buckets = series.flatMap((histograms) =>
    histograms.flatMap((histogram, column) =>
      (histogram?.buckets ?? []).map(([, lower, upper, count]) => ({
        column,
        lower: parseValue(lower),
        upper: parseValue(upper),
        count: parseValue(count),
      })),
    ),
  );
  const bounds = ascending(buckets.flatMap(({ lower, upper }) => [lower, upper]));
  // A bucket of exactly zero has no width, so it needs a row that ends there.
  if (buckets.some(({ upper }) => upper === bounds[0])) bounds.unshift(-Infinity);
  const place = new Map(bounds.map((bound, i) => [bound, i]));
  const rows = bucketRows(frame, bounds);
  for (const { column, lower, upper, count } of buckets) {
    const end = place.get(upper) ?? 0;
    const first = Math.min(place.get(lower) ?? 0, end - 1);
    for (let row = first; row < end; row++) add(rows[row], column, count / (end - first));
  }
  return heatOver(frame, rows);
}

/** Counts the lines that pass through each band of values. */
export function spreadHeat(data: Lines): Heat {
  const bands = 24;
  const all = data.lines.flatMap(({ values }) => values).filter((value) => value !== null);
  if (all.length === 0) return heatOver(data, []);
  const [least, most] = [-greatest(all.map((value) => -value)), greatest(all)];
  const width = (most - least) / bands || 1;
  const rows = bucketRows(
    data,
    Array.from({ length: bands + 1 }, (_, i) => least + i * width),
  );
  for (const { values } of data.lines) {
    values.forEach((value, column) => {
      if (value !== null) add(rows[Math.min(bands - 1, Math.floor((value - least) / width))], column, 1);
    });
  }
  return heatOver(data, rows);
}
