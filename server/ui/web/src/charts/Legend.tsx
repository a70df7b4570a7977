import { useMemo } from "preact/hooks";
import { DataTable, type Column } from "../components/DataTable";
import type { Format } from "../lib/format";
import { greatest, type Line } from "./data";

export interface Entry extends Line {
  stroke: string;
}

interface Props {
  entries: Entry[];
  shown: Entry[];
  format: Format;
  /** Shows a line alone, or adds it to those that are shown. */
  onPick: (entry: Entry, add: boolean) => void;
  onPoint: (entry?: Entry) => void;
}

export function Swatch({ line }: { line: Pick<Entry, "stroke" | "dashed"> }) {
  return <i class={line.dashed ? "swatch dashed" : "swatch"} style={{ color: line.stroke }} />;
}

function Name({ entry, shown, onPick, onPoint }: Props & { entry: Entry }) {
  return (
    <button
      class="legend-name"
      title={`${entry.name}\nClick to show it alone, or Shift-click to add it`}
      aria-pressed={shown.includes(entry)}
      onClick={(event) => onPick(entry, event.shiftKey)}
      onMouseEnter={() => onPoint(entry)}
      onMouseLeave={() => onPoint()}
    >
      <Swatch line={entry} />
      <span class="clip">{entry.name}</span>
    </button>
  );
}

export function BriefLegend(props: Props) {
  return (
    <div class="legend">
      {props.entries.map((entry) => (
        <Name key={entry.name} entry={entry} {...props} />
      ))}
    </div>
  );
}

function summarise(entry: Entry) {
  const values = entry.values.filter((value) => value !== null);
  const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
  const [Min, Max] = values.length > 0 ? [-greatest(values.map((value) => -value)), greatest(values)] : [NaN, NaN];
  return { entry, Min, Mean: mean, Max, Last: values.at(-1) ?? NaN };
}

export function FullLegend(props: Props) {
  const rows = useMemo(() => props.entries.map(summarise), [props.entries]);
  const columns: Column<(typeof rows)[number]>[] = [
    {
      title: "Series",
      class: "wide",
      cell: ({ entry }) => <Name entry={entry} {...props} />,
      order: (r) => r.entry.name,
    },
    ...(["Min", "Mean", "Max", "Last"] as const).map((title) => ({
      title,
      class: title === "Last" ? "number" : "number optional",
      cell: (row: (typeof rows)[number]) => (Number.isNaN(row[title]) ? "–" : props.format(row[title])),
      order: (row: (typeof rows)[number]) => row[title],
    })),
  ];
  return <DataTable label="Legend" columns={columns} rows={rows} pageSize={25} />;
}
