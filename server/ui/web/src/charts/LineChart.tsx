import { useContext, useMemo, useState } from "preact/hooks";
import type uPlot from "uplot";
import { ThemeContext } from "../app/theme";
import { formatNumber, formatTicks, formatTime, plural, type Format } from "../lib/format";
import type { Span } from "../lib/time";
import { axis, fitLabels, timeAxis } from "./axes";
import { greatest, pathThrough, type Exemplar, type Line, type Lines } from "./data";
import { ExemplarMarks } from "./ExemplarMarks";
import { BriefLegend, FullLegend, Swatch, type Entry } from "./Legend";
import { lineColor, palettes, type Palette } from "./palette";
import { Plot, Tooltip, type Drawing, type Point } from "./Plot";

interface Props {
  label: string;
  data: Lines;
  format?: Format;
  /** Makes a small chart for an overview: its axis starts at zero, and its legend is only names. */
  brief?: boolean;
  exemplars?: Exemplar[];
  onExemplar?: (exemplar: Exemplar) => void;
  onZoom: (span: Span) => void;
}

export function LineChart({ label, data, format = formatNumber, brief = false, exemplars, onExemplar, onZoom }: Props) {
  const palette = palettes[useContext(ThemeContext)];
  const [picked, setPicked] = useState<string[]>([]);
  const [pointed, setPointed] = useState<Entry>();
  const entries = useMemo(
    () => data.lines.map((line, i) => ({ ...line, stroke: lineColor(palette, line.color ?? i) })),
    [data, palette],
  );
  const shown = useMemo(() => {
    const chosen = entries.filter(({ name }) => picked.includes(name));
    return chosen.length > 0 ? chosen : entries;
  }, [entries, picked]);
  const drawing = useMemo(() => draw(data, shown, palette, format, brief), [data, shown, palette, format, brief]);

  const pick = ({ name }: Entry, add: boolean) => {
    const others = picked.filter((other) => other !== name);
    if (add) setPicked(others.length < picked.length ? others : [...picked, name]);
    else setPicked(picked.length === 1 && others.length === 0 ? [] : [name]);
  };
  const Legend = brief ? BriefLegend : FullLegend;

  return (
    <div class={brief ? "chart brief" : "chart"}>
      <Plot
        label={`${label}: ${plural(shown.length, "line")}`}
        drawing={drawing}
        onZoom={onZoom}
        overlay={(plot, cursor) => (
          <>
            {pointed && shown.includes(pointed) && <Highlight plot={plot} times={data.times} line={pointed} />}
            {cursor && <Reading plot={plot} cursor={cursor} times={data.times} lines={shown} format={format} />}
            <ExemplarMarks plot={plot} exemplars={exemplars} level={(value) => value} onPick={onExemplar} />
          </>
        )}
      />
      <Legend entries={entries} shown={shown} format={format} onPick={pick} onPoint={setPointed} />
    </div>
  );
}

function draw({ span, times }: Lines, lines: Entry[], palette: Palette, format: Format, fromZero: boolean): Drawing {
  // A canvas strokes hairlines many times faster than wider ones.
  const width = lines.length > 40 ? 1 / devicePixelRatio : 1.5;
  const series = lines.map(({ stroke, dashed, values }): uPlot.Series => {
    const alone = lonePoints(values);
    return {
      stroke,
      width,
      pxAlign: 0,
      dash: dashed ? [4, 4] : undefined,
      fill: lines.length === 1 ? `${stroke}18` : undefined,
      points: { show: false, filter: alone.length > 0 ? alone : null, size: 5, fill: stroke },
    };
  });
  const top = greatest(lines.map(({ values }) => greatest(values, 0)));
  return {
    span,
    data: [times, ...lines.map(({ values }) => values)],
    y: fromZero ? { range: [0, 1.1 * top || 1] } : {},
    options: {
      series: [{}, ...series],
      axes: [
        timeAxis(palette),
        { ...axis(palette), space: 36, size: fitLabels, values: (_, ticks) => formatTicks(ticks, format) },
      ],
    },
  };
}

/** Finds the values between two gaps, which no line would show. */
function lonePoints(values: Line["values"]): number[] {
  const has = (i: number) => typeof values[i] === "number";
  return [...values.keys()].filter((i) => has(i) && !has(i - 1) && !has(i + 1));
}

function Highlight({ plot, times, line }: { plot: uPlot; times: number[]; line: Entry }) {
  const path = pathThrough(line.values, (value, i) => [plot.valToPos(times[i] ?? 0, "x"), plot.valToPos(value, "y")]);
  return (
    <svg class="highlight">
      <path class="halo" d={path} />
      <path d={path} stroke={line.stroke} />
    </svg>
  );
}

interface ReadingProps {
  plot: uPlot;
  cursor: Point;
  times: number[];
  lines: Entry[];
  format: Format;
}

/** Shows the values of the few lines that are nearest to the cursor. */
function Reading({ plot, cursor, times, lines, format }: ReadingProps) {
  const mostLines = 8;
  const index = plot.posToIdx(cursor.x);
  const [time = 0, level] = [times[index], plot.posToVal(cursor.y, "y")];
  const near = lines
    .flatMap((line) => (typeof line.values[index] === "number" ? { line, value: line.values[index] } : []))
    .sort((a, b) => Math.abs(a.value - level) - Math.abs(b.value - level))
    .slice(0, mostLines);
  const [nearest] = near;
  if (!nearest) return null;
  const dot = { left: `${plot.valToPos(time, "x")}px`, top: `${plot.valToPos(nearest.value, "y")}px` };
  return (
    <>
      {lines.length > 1 && <Highlight plot={plot} times={times} line={nearest.line} />}
      <i class="dot" style={{ ...dot, background: nearest.line.stroke }} />
      <Tooltip plot={plot} at={cursor}>
        <time>{formatTime(time)}</time>
        {near
          .toSorted((a, b) => b.value - a.value)
          .map(({ line, value }, i) => (
            <div key={i} class={line === nearest.line ? "reading nearest" : "reading"}>
              <Swatch line={line} />
              <span class="clip grow">{line.name}</span>
              <b>{format(value)}</b>
            </div>
          ))}
      </Tooltip>
    </>
  );
}
