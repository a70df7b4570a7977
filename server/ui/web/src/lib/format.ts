import type { Labels } from "../api/types";
import { day, hour, minute, second } from "./time";

export type Format = (value: number) => string;

const digits = (most: number) => new Intl.NumberFormat("en", { maximumSignificantDigits: most });
const [threeDigits, fourDigits, allDigits] = [digits(3), digits(4), digits(15)];

export const formatCount: Format = (value) => allDigits.format(value);

function compact(value: number, style: Intl.NumberFormat): string {
  const size = Math.abs(value);
  if (!Number.isFinite(value)) return String(value).replace("Infinity", "Inf");
  if (size >= 1e18 || (size > 0 && size < 1e-4)) return value.toExponential(3).replace(/\.?0*e/, "e");
  const power = size < 1e4 ? 0 : Math.floor(Math.log10(size) / 3);
  return style.format(value / 1000 ** power) + " kMGTP".charAt(power).trim();
}

/** Writes a number in a few characters, as in 12.35k. */
export const formatNumber: Format = (value) => compact(value, fourDigits);

/** Writes the ticks of an axis, with more digits where a few would not tell them apart. */
export function formatTicks(ticks: number[], format: Format): string[] {
  const texts = ticks.map(format);
  return new Set(texts).size === texts.length ? texts : ticks.map((tick) => compact(tick, allDigits));
}

export const formatRate: Format = (perSecond) => `${compact(perSecond, threeDigits)}/s`;

export const formatPercent: Format = (share) => `${threeDigits.format(100 * share)}%`;

export const formatSeconds: Format = (seconds) =>
  Math.abs(seconds) < 1 ? `${threeDigits.format(1000 * seconds)} ms` : `${threeDigits.format(seconds)} s`;

export const formatBytes: Format = (bytes) => {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log10(bytes) / 3)));
  return `${threeDigits.format(bytes / 1000 ** power)} ${" kMGTP".charAt(power).trim()}B`;
};

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** Writes a time in the browser's zone, as in 2024-05-15 12:00:30, with milliseconds if it has any. */
export function formatTime(ms: number): string {
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * minute);
  return local
    .toISOString()
    .replace("T", " ")
    .replace(/(\.000)?Z$/, "");
}

export function formatAge(ms: number): string {
  if (ms < minute) return `${Math.max(0, Math.floor(ms / second))} s`;
  if (ms < 2 * hour) return `${Math.floor(ms / minute)} min`;
  return ms < 2 * day ? `${Math.floor(ms / hour)} h` : `${Math.floor(ms / day)} d`;
}

/** Parses a sample's value, which the API sends as text. */
export function parseValue(text: string): number {
  return Number(text.replace(/inf$/i, "Infinity"));
}

/** Names a set of series in few words, by the labels in which they differ. */
export function distinguish(all: Labels[]): string[] {
  const first = new Map(Object.entries(all[0] ?? {}));
  const shared = (name: string) => all.length > 1 && all.every((labels) => labels[name] === first.get(name));
  const common = new Set([...first.keys()].filter(shared));
  return all.map((labels) => {
    const own = Object.entries(labels).filter(([name]) => !common.has(name));
    return own.map(([name, value]) => (name === "__name__" ? value : `${name}=${value}`)).join("  ") || "value";
  });
}
