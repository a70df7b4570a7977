import type { Tablet, TabletHistory, TabletLoad } from "../api/types";
import type { Heat } from "../charts/data";
import { minute } from "../lib/time";
import { endOf, startOf, tableName } from "./bounds";

export const measures = { all: "Reads and writes", reads: "Cells read", writes: "Rows written" };
export type Measure = keyof typeof measures;

function amount({ cellsReadPerSecond: reads, rowsWrittenPerSecond: writes }: TabletLoad, measure: Measure): number {
  return { all: reads + writes, reads, writes }[measure];
}

/** Returns a tablet's load in each frame. */
export function loadOf({ history }: Tablet, frames: TabletHistory["frames"], measure: Measure): number[] {
  const values = frames.map(() => 0);
  for (const load of history) values[load.frame] = amount(load, measure);
  return values;
}

/** Lays the key space out from the top down, and labels each row with its table and first bucket. */
export function heatOf({ frames, tablets }: TabletHistory, measure: Measure): Heat {
  const to = frames.at(-1)?.end ?? Date.now();
  const rows = tablets.map((tablet) => ({
    tick: tableName(tablet).slice(-24) + (tablet.start?.bucket === undefined ? "" : ` #${tablet.start.bucket}`),
    name: `${tableName(tablet)}: ${startOf(tablet)} → ${endOf(tablet)}`,
    values: loadOf(tablet, frames, measure),
  }));
  return {
    span: { from: Math.min(frames[0]?.start ?? to, to - minute), to },
    columns: frames.map(({ start, end }) => ({ from: start, to: end })),
    rows: rows.reverse(),
  };
}
