import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { formatCount } from "../lib/format";

export interface Column<Row> {
  title: ComponentChildren;
  cell: (row: Row) => ComponentChildren;
  /** Makes the column sortable. NaN sorts last. */
  order?: (row: Row) => number | string;
  class?: string;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  pageSize?: number;
  rowClass?: (row: Row) => string | undefined;
}

interface Sort {
  column: number;
  descending: boolean;
}

const collator = new Intl.Collator("en", { numeric: true });

function sorted<Row>(rows: Row[], order: (row: Row) => number | string, descending: boolean): Row[] {
  return rows
    .map((row) => ({ row, key: order(row) }))
    .sort(({ key: a }, { key: b }) => {
      if (Number.isNaN(a) || Number.isNaN(b)) return Number(Number.isNaN(a)) - Number(Number.isNaN(b));
      const rising = typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b));
      return descending ? -rising : rising;
    })
    .map(({ row }) => row);
}

/** A sortable table that draws a page of rows at a time, however many it is given. */
export function DataTable<Row>({ label, columns, rows, pageSize = 100, rowClass }: Props<Row>) {
  const [sort, setSort] = useState<Sort>();
  const [shown, setShown] = useState(pageSize);
  const order = sort && columns[sort.column]?.order;
  const ordered = useMemo(() => (order ? sorted(rows, order, sort.descending) : rows), [rows, order, sort]);

  const heading = (column: Column<Row>, i: number) => {
    const active = sort?.column === i;
    const descending = active ? !sort.descending : column.class?.includes("number") === true;
    return (
      <th key={i} class={column.class} aria-sort={active ? (sort.descending ? "descending" : "ascending") : undefined}>
        {column.order ? (
          <button onClick={() => setSort({ column: i, descending })}>{column.title}</button>
        ) : (
          column.title
        )}
      </th>
    );
  };

  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {ordered.slice(0, shown).map((row, r) => (
            <tr key={r} class={rowClass?.(row)}>
              {columns.map((column, c) => (
                <td key={c} class={column.class}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <button class="quiet more" onClick={() => setShown(2 * shown)}>
          Show more ({formatCount(shown)} of {formatCount(rows.length)})
        </button>
      )}
    </div>
  );
}
