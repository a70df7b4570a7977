import { useMemo, useState } from "preact/hooks";
import type { Cell } from "../api/types";
import type { Exemplar } from "../charts/data";
import { HeatMap } from "../charts/HeatMap";
import { LineChart } from "../charts/LineChart";
import { DataTable, type Column } from "../components/DataTable";
import { Chips } from "../components/Figures";
import { IconButton } from "../components/Icon";
import { Empty } from "../components/Status";
import { formatNumber, formatTime, parseValue } from "../lib/format";
import { cellText, isNumeric } from "../lib/table";
import type { Span } from "../lib/time";
import type { Answer } from "./answer";

interface Props {
  answer: Answer;
  form?: string;
  exemplars?: Exemplar[];
  onZoom: (span: Span) => void;
}

export function AnswerView({ answer, form = answer.best, exemplars, onZoom }: Props) {
  const [exemplar, setExemplar] = useState<Exemplar>();
  const heat = useMemo(() => (form === "heatmap" ? answer.heat?.() : undefined), [answer, form]);
  const lines = form === "chart" ? answer.lines : undefined;
  const notes = [...answer.notes];
  if (form !== "table" && !answer.lines) {
    notes.push("This answer has no steps in time to draw. In NRQL, add TIMESERIES.");
  }
  if (exemplars?.length === 0) notes.push("These series have no exemplars in this time range.");

  const shared = { exemplars, onExemplar: setExemplar, onZoom };
  const body = () => {
    if (heat) return heat.rows.length > 0 ? <HeatMap label="Heat map" data={heat} {...shared} /> : <NoData />;
    if (lines) return lines.lines.length > 0 ? <LineChart label="Chart" data={lines} {...shared} /> : <NoData />;
    return <AnswerTable answer={answer} />;
  };
  return (
    <div class="content">
      {notes.map((note) => (
        <p key={note} class="notice">
          {note}
        </p>
      ))}
      {exemplar && exemplars?.includes(exemplar) && (
        <ExemplarDetails exemplar={exemplar} onClose={() => setExemplar(undefined)} />
      )}
      {body()}
    </div>
  );
}

function NoData() {
  return <Empty title="No data">Nothing matches the query in this time range.</Empty>;
}

function AnswerTable({ answer }: { answer: Answer }) {
  const { rows, columns } = useMemo(() => {
    const { rows, columns } = answer.table();
    return { rows, columns: columns.map((title, i) => columnOf(title, i, rows)) };
  }, [answer]);
  return rows.length > 0 ? <DataTable label="Result" columns={columns} rows={rows} /> : <NoData />;
}

function columnOf(title: string, index: number, rows: Cell[][]): Column<Cell[]> {
  const text = (row: Cell[]) => cellText(row[index] ?? null);
  if (rows.every((row) => /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$/.test(text(row)) && Date.parse(text(row)))) {
    return { title, class: "muted whole", cell: (row) => formatTime(Date.parse(text(row))), order: text };
  }
  if (rows.every((row) => !text(row) || isNumeric(text(row)))) {
    return { title, class: "number", cell: text, order: (row) => parseValue(text(row) || "NaN") };
  }
  return { title, cell: text, order: text };
}

function ExemplarDetails({ exemplar, onClose }: { exemplar: Exemplar; onClose: () => void }) {
  return (
    <aside class="exemplar-details stack" aria-label="Exemplar" aria-live="polite">
      <div class="row">
        <h2>{formatNumber(exemplar.value)}</h2>
        <time class="muted grow">{formatTime(exemplar.time)}</time>
        <IconButton icon="close" label="Close" onClick={onClose} />
      </div>
      <Chips labels={exemplar.labels} />
      <small>From the series</small>
      <Chips labels={exemplar.series} />
    </aside>
  );
}
