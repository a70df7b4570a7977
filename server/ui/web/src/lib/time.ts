/** A stretch of time, in milliseconds since 1970. */
export interface Span {
  from: number;
  to: number;
}

/** What the user chose: a fixed span, or a duration such as "3h" that ends now. */
export type TimeRange = Span | string;

export const defaultRange = "1h";
export const [second, minute, hour, day] = [1000, 60_000, 3_600_000, 86_400_000];

const units = new Map(Object.entries({ y: 365 * day, w: 7 * day, d: day, h: hour, m: minute, s: second }));
const latestDate = Date.UTC(9999, 0);

function parseDuration(text: string): number {
  return /^[1-9]\d{0,3}.$/.test(text) ? parseInt(text) * (units.get(text.slice(-1)) ?? NaN) : NaN;
}

/** Writes a duration as PromQL does, in the largest unit that divides it. */
export function formatDuration(ms: number): string {
  const unit = [...units].find(([name, size]) => name !== "w" && ms % size === 0);
  return unit ? `${ms / unit[1]}${unit[0]}` : `${ms}ms`;
}

export function isValid({ from, to }: Span): boolean {
  return Number.isInteger(from) && Number.isInteger(to) && 0 <= from && from < to && to <= latestDate;
}

export function parseRange(text: string): TimeRange {
  const [from = NaN, to = NaN] = text.split("-").map(Number);
  if (isValid({ from, to })) return { from, to };
  return parseDuration(text) ? text : defaultRange;
}

export function formatRange(range: TimeRange): string {
  return typeof range === "string" ? range : `${range.from}-${range.to}`;
}

export function resolve(range: TimeRange): Span {
  if (typeof range !== "string") return range;
  const to = Math.ceil(Date.now() / second) * second;
  return { from: Math.max(0, to - parseDuration(range)), to };
}

/** Doubles a range about its middle, without going further into the future. */
export function zoomOut(range: TimeRange): Span {
  const { from, to } = resolve(range);
  const end = Math.min(Math.round(to + (to - from) / 2), Math.max(to, Date.now()));
  return { from: Math.max(0, end - 2 * (to - from)), to: end };
}

/** The times at which a chart has points. The last is the span's end, so the newest sample shows. */
export interface Steps extends Span {
  step: number;
}

export function stepsOver({ from, to }: Span, most: number): Steps {
  const round = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
  const least = (to - from) / most;
  const step = round.map((s) => s * second).find((ms) => ms >= least) ?? Math.ceil(least / day) * day;
  return { from: to - Math.floor((to - from) / step) * step, to, step };
}

export function timesOf({ from, to, step }: Steps): number[] {
  return Array.from({ length: (to - from) / step + 1 }, (_, i) => from + i * step);
}
