import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { href, setRange } from "../app/route";
import { LineChart } from "../charts/LineChart";
import { Empty } from "../components/Status";
import { timesOf } from "../lib/time";
import type { Overview } from "./overview";
import type { Signal } from "./queries";
import { displays } from "./signals";

const mostLines = 10;

interface Props {
  title: string;
  signal: Signal;
  overview: Overview;
  range?: string;
  children?: ComponentChildren;
}

/** Charts a signal for the subjects that have the most of it. */
export function SignalChart({ title, signal, overview, range, children }: Props) {
  const data = useMemo(() => {
    const { subjects, steps } = overview;
    const lines = subjects.flatMap(({ name, protocol, overTime, overall }, color) => {
      const twin = subjects.some((other) => other.name === name && other.protocol !== protocol);
      const values = overTime[signal];
      return values ? { name: twin ? `${name} (${protocol})` : name, values, color, rank: overall[signal] ?? 0 } : [];
    });
    const top = lines.toSorted((a, b) => b.rank - a.rank).slice(0, mostLines);
    return { span: steps, times: timesOf(steps), lines: lines.filter((line) => top.includes(line)), all: lines.length };
  }, [overview, signal]);
  const parts = overview.queries.flatMap((queries) => queries[signal] ?? []);
  const q = parts.length > 1 ? parts.map((part) => `(${part})`).join("\nor ") : parts[0];

  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="muted grow">{data.all > mostLines && `top ${mostLines}`}</span>
        {children}
        {q && <a href={href("explore", { q, range })}>Query</a>}
      </header>
      {data.lines.length > 0 ? (
        <LineChart label={title} data={data} format={displays[signal].format} brief onZoom={setRange} />
      ) : (
        <Empty title="Not reported" />
      )}
    </section>
  );
}
