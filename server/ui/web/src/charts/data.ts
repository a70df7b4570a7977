import type { Labels } from "../api/types";
import type { Span } from "../lib/time";

export interface Line {
  name: string;
  /** Has a value for each time, which is null where there is none that can be drawn. */
  values: (number | null)[];
  /** Chooses the colour. The default is the line's place in the list. */
  color?: number;
  dashed?: boolean;
}

export interface Lines {
  span: Span;
  times: number[];
  lines: Line[];
}

export interface HeatRow {
  /** Goes on the axis, and the name in the tooltip. */
  tick: string;
  name: string;
  /** Has a value for each column. */
  values: number[];
  /** Is the row's upper bound, if rows are buckets of values. */
  upper?: number;
}

export interface Heat {
  span: Span;
  columns: Span[];
  /** Runs from the bottom up. */
  rows: HeatRow[];
}

export interface Exemplar {
  time: number;
  value: number;
  labels: Labels;
  series: Labels;
}

export function drawable(value: unknown): number | null {
  return typeof value === "number" && Number.isFinite(value) ? value : null;
}

export function greatest(values: (number | null)[], floor = -Infinity): number {
  return values.reduce<number>((most, value) => (value !== null && value > most ? value : most), floor);
}

/** Writes an SVG path that breaks where values are missing. */
export function pathThrough(values: Line["values"], place: (value: number, index: number) => [number, number]): string {
  const verb = (i: number) => (typeof values[i - 1] === "number" ? "L" : "M");
  return values.map((value, i) => (value === null ? "" : verb(i) + place(value, i).join(" "))).join("");
}
