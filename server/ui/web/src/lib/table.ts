import type { Cell } from "../api/types";

export interface Table {
  columns: string[];
  rows: Cell[][];
}

export function cellText(cell: Cell): string {
  return Array.isArray(cell) ? cell.map(cellText).join(", ") : String(cell ?? "");
}

/** Says whether a cell is a number, or one in the text that PromQL's values keep. */
export function isNumeric(cell: Cell): boolean {
  return /^(-?\d+(\.\d+)?(e[+-]?\d+)?|[+-]Inf|NaN)$/.test(cellText(cell));
}

function csvField(cell: Cell): string {
  let text = cellText(cell);
  // A spreadsheet would run this as a formula.
  if (/^\s*[=+\-@]|^[\t\r]/.test(text) && !isNumeric(cell)) text = `'${text}`;
  // Some spreadsheets also split on semicolons and tabs.
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

export function toCsv({ columns, rows }: Table): string {
  return [columns, ...rows].map((row) => row.map(csvField).join(",") + "\r\n").join("");
}

export function downloadCsv(table: Table, name: string): void {
  // Without the byte-order mark, Excel does not read the file as UTF-8.
  const href = URL.createObjectURL(new Blob(["\uFEFF", toCsv(table)], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
