import { useCallback } from "preact/hooks";
import type { Client } from "../api/client";
import { labelNames, labelValues } from "../api/lookups";
import { useLoad } from "../api/useLoad";
import { href, update } from "../app/route";
import { DataTable, type Column } from "../components/DataTable";
import { Bar, Figures } from "../components/Figures";
import { IconButton } from "../components/Icon";
import { QueryLinks } from "../components/QueryLinks";
import { Pending } from "../components/Status";
import { formatCount } from "../lib/format";
import { matcher, selector } from "../lib/promql";
import { suggestions, type Metric } from "./catalog";

const mostValues = 10_000;
const shownValues = 8;

interface Label {
  name: string;
  values: string[];
}

/** Lists a metric's labels, those with the most values first. */
async function loadLabels(client: Client, metric: string): Promise<Label[]> {
  const lookup = { selector: selector(metric), limit: mostValues };
  const names = (await labelNames(client, lookup)).filter((name) => name !== "__name__");
  const labels = await Promise.all(
    names.map(async (name) => ({ name, values: await labelValues(client, name, lookup) })),
  );
  return labels.sort((a, b) => b.values.length - a.values.length);
}

export function MetricDetails({ metric, range }: { metric: Metric; range?: string }) {
  const { name, type, unit, help, series } = metric;
  const labels = useLoad(useCallback((client: Client) => loadLabels(client, name), [name]));
  const most = labels.data?.[0]?.values.length ?? 0;
  const examples = (label: Label) => (
    <span class="chips">
      {label.values.slice(0, shownValues).map((value) => (
        <a
          key={value}
          class="chip"
          href={href("explore", { q: selector(name, matcher(label.name, "=", value)), range })}
        >
          {value}
        </a>
      ))}
      {label.values.length > shownValues && "…"}
    </span>
  );
  const columns: Column<Label>[] = [
    {
      title: "Label",
      cell: (label) => (
        <>
          <b class="code">{label.name}</b>
          {examples(label)}
        </>
      ),
    },
    {
      title: "Values",
      class: "number",
      cell: ({ values: { length } }) => (
        <Bar share={length / most} text={formatCount(length) + (length === mostValues ? "+" : "")} />
      ),
    },
  ];
  return (
    <section class="card" aria-label="Metric">
      <header>
        <h2 class="code grow">{name}</h2>
        <IconButton icon="close" label="Close" onClick={() => update({ metric: "" })} />
      </header>
      <div class="padded stack">
        {help && <p>{help}</p>}
        <Figures of={{ Type: type, ...(unit && { Unit: unit }), "Active series": formatCount(series) }} />
      </div>
      <QueryLinks queries={suggestions(metric)} range={range} />
      {labels.data ? (
        labels.data.length > 0 && <DataTable label="Labels" columns={columns} rows={labels.data} />
      ) : (
        <Pending state={labels} />
      )}
    </section>
  );
}
