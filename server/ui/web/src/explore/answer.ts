import type { Heat, Lines } from "../charts/data";
import type { Table } from "../lib/table";

/** A query's answer in either language, in each of the forms that it can take. */
export interface Answer {
  /** Says how large it is. */
  size: string;
  notes: string[];
  /** Is the form that suits it. */
  best: "chart" | "heatmap" | "table";
  lines?: Lines;
  heat?: () => Heat;
  table: () => Table;
}
