import { useContext, useMemo } from "preact/hooks";
import type uPlot from "uplot";
import { ThemeContext } from "../app/theme";
import { formatNumber, formatTime, type Format } from "../lib/format";
import type { Span } from "../lib/time";
import { axis, fitLabels, timeAxis } from "./axes";
import { greatest, type Exemplar, type Heat } from "./data";
import { ExemplarMarks } from "./ExemplarMarks";
import { heatColor, palettes, type Palette } from "./palette";
import { Plot, Tooltip, type Drawing, type Point } from "./Plot";

interface Props {
  label: string;
  data: Heat;
  format?: Format;
  exemplars?: Exemplar[];
  onExemplar?: (exemplar: Exemplar) => void;
  onZoom?: (span: Span) => void;
}

export function HeatMap({ label, data, format = formatNumber, exemplars, onExemplar, onZoom }: Props) {
  const palette = palettes[useContext(ThemeContext)];
  const hottest = useMemo(
    () =>
      greatest(
        data.rows.map(({ values }) => greatest(values)),
        0,
      ),
    [data],
  );
  const drawing = useMemo(() => draw(data, hottest, palette), [data, hottest, palette]);
  const level = (value: number) => data.rows.filter(({ upper = Infinity }) => upper < value).length + 0.5;
  return (
    <div class="chart">
      <Plot
        label={label}
        drawing={drawing}
        onZoom={onZoom}
        overlay={(plot, cursor) => (
          <>
            {cursor && <Reading plot={plot} cursor={cursor} data={data} format={format} />}
            <ExemplarMarks plot={plot} exemplars={exemplars} level={level} onPick={onExemplar} />
          </>
        )}
      />
      <div class="heat-scale">
        0
        <i style={{ background: `linear-gradient(to right, ${gradient(palette)})` }} />
        {format(hottest)}
      </div>
    </div>
  );
}

function gradient(palette: Palette): string {
  return Array.from({ length: 33 }, (_, i) => heatColor(palette, i / 32)).join();
}

function draw(data: Heat, hottest: number, palette: Palette): Drawing {
  const { span, rows } = data;
  const rowAxis: uPlot.Axis = {
    ...axis(palette),
    grid: { show: false },
    size: fitLabels,
    splits: (plot) => tickRows(data, plot.bbox.height / devicePixelRatio).map((row) => row + 0.5),
    values: (_, ticks) => ticks.map((tick) => rows[Math.floor(tick)]?.tick ?? ""),
  };
  return {
    span,
    data: [
      [span.from, span.to],
      [0, rows.length],
    ],
    y: { range: [0, rows.length] },
    options: {
      series: [{}, { paths: () => null, points: { show: false } }],
      axes: [timeAxis(palette), rowAxis],
      plugins: [{ hooks: { draw: (plot) => paint(plot, data, hottest, palette) } }],
    },
  };
}

/** Chooses the rows whose labels have room, from the top down. */
function tickRows({ rows }: Heat, height: number): number[] {
  const apart = (15 * rows.length) / height;
  const chosen: number[] = [];
  for (let row = rows.length - 1; row >= 0; row--) {
    if ((chosen[0] ?? Infinity) - row >= apart) chosen.unshift(row);
  }
  return chosen;
}

function paint(plot: uPlot, { columns, rows }: Heat, hottest: number, palette: Palette): void {
  const { ctx, bbox } = plot;
  const pixel = (value: number, scale: string) => Math.round(plot.valToPos(value, scale, true));
  const edges = columns.map(({ from, to }) => [pixel(from, "x"), pixel(to, "x")] as const);
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  // The hottest rows go last, so they show when there are more rows than pixels.
  const byHeat = rows
    .map(({ values }, row) => ({ values, row, peak: greatest(values) }))
    .sort((a, b) => a.peak - b.peak);
  for (const { values, row } of byHeat) {
    const top = pixel(row + 1, "y");
    const room = pixel(row, "y") - top;
    edges.forEach(([left, right], column) => {
      const value = values[column] ?? 0;
      if (value <= 0) return;
      ctx.fillStyle = heatColor(palette, value / hottest);
      ctx.fillRect(left, top, Math.max(1, right - left), room > 8 ? room - 1 : Math.max(1, room));
    });
  }
  ctx.restore();
}

function Reading({ plot, cursor, data, format }: { plot: uPlot; cursor: Point; data: Heat; format: Format }) {
  const time = plot.posToVal(cursor.x, "x");
  const index = data.columns.findLastIndex(({ from, to }) => from <= time && time <= to);
  const [column, row] = [data.columns[index], data.rows[Math.floor(plot.posToVal(cursor.y, "y"))]];
  if (!column || !row) return null;
  return (
    <Tooltip plot={plot} at={cursor}>
      <time>{formatTime(1000 * Math.round(column.to / 1000))}</time>
      <div class="reading nearest">
        <span class="grow">{row.name}</span>
        <b>{format(row.values[index] ?? 0)}</b>
      </div>
    </Tooltip>
  );
}
