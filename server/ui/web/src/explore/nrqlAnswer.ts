import type { Cell, NrqlResult } from "../api/types";
import { drawable, type HeatRow, type Line, type Lines } from "../charts/data";
import { plural } from "../lib/format";
import { cellText, type Table } from "../lib/table";
import type { Answer } from "./answer";
import { heatOver, spreadHeat } from "./heat";

type Row = Record<string, Cell>;

const keys = ["comparison", "facet", "beginTimeSeconds", "endTimeSeconds"];
const millisecondsIn = new Map(Object.entries({ beginTimeSeconds: 1000, endTimeSeconds: 1000, timestamp: 1 }));

export function nrqlAnswer(result: NrqlResult): Answer {
  const { results, metadata } = result;
  const answer = { size: plural(results.length, "row"), notes: metadata.messages, table: () => tableOf(result) };
  const current = results.filter(({ comparison }) => comparison !== "previous");
  const ends = [...new Set(current.map(({ endTimeSeconds }) => endTimeSeconds))];
  if (ends.length < 2) return { ...answer, best: "table" };

  const span = { from: metadata.beginTimeMillis, to: metadata.endTimeMillis };
  const frame = { span, times: ends.map((end) => Math.round(1000 * Number(end))) };
  const measures = metadata.columns.filter((column) => !keys.includes(column));
  const lines: Lines = { ...frame, lines: linesOf(results, measures) };
  const histogram = measures.find((measure) => current.some((row) => isCounts(row[measure])));
  if (histogram === undefined) return { ...answer, best: "chart", lines, heat: () => spreadHeat(lines) };
  return { ...answer, best: "heatmap", lines, heat: () => heatOver(frame, bucketRows(current, histogram, ends)) };
}

function isCounts(cell?: Cell): cell is number[] {
  return Array.isArray(cell) && cell.length > 0 && cell.every((item) => typeof item === "number");
}

/** Makes a line of each facet and measure. A compared period lies over the current one, dashed. */
function linesOf(rows: Row[], measures: string[]): Line[] {
  const colors = new Map<string, number>();
  const groups = Map.groupBy(rows, ({ comparison, facet }) => JSON.stringify([comparison, facet]));
  return [...groups.values()].flatMap((group) => {
    const { facet, comparison } = group[0] ?? {};
    return measures.map((measure) => {
      const parts = facet === undefined ? [measure] : [cellText(facet), ...(measures.length > 1 ? [measure] : [])];
      const name = parts.join("  ");
      if (!colors.has(name)) colors.set(name, colors.size);
      const dashed = comparison === "previous";
      const values = group.map((row) => drawable(row[measure]));
      return { name: dashed ? `${name} (previous)` : name, values, dashed, color: colors.get(name) };
    });
  });
}

/** Adds up the facets of histogram(), whose answer numbers its buckets and does not bound them. */
function bucketRows(rows: Row[], measure: string, ends: unknown[]): HeatRow[] {
  const buckets: HeatRow[] = [];
  rows.forEach((row, r) => {
    const [counts, column] = [row[measure], r % ends.length];
    (isCounts(counts) ? counts : []).forEach((count, i) => {
      const bucket = (buckets[i] ??= { tick: `#${i + 1}`, name: `Bucket ${i + 1}`, values: ends.map(() => 0) });
      bucket.values[column] = (bucket.values[column] ?? 0) + count;
    });
  });
  return buckets;
}

/** Gives each facet a column, and writes times as dates. */
function tableOf({ results, metadata: { columns, facets } }: NrqlResult): Table {
  const cells = (row: Row, column: string): Cell[] => {
    const cell = Object.hasOwn(row, column) ? (row[column] ?? null) : null;
    const unit = millisecondsIn.get(column);
    if (column === "facet" && facets.length > 1 && Array.isArray(cell)) return cell;
    const date = unit && typeof cell === "number" ? new Date(Math.round(unit * cell)).toJSON() : undefined;
    return [date ?? cell];
  };
  const titles = (column: string) =>
    column === "facet" && facets.length > 0
      ? facets
      : [keys.includes(column) ? column.replace("TimeSeconds", "") : column];
  return { columns: columns.flatMap(titles), rows: results.map((row) => columns.flatMap((c) => cells(row, c))) };
}
