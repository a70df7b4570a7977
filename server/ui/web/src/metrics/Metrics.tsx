import { useMemo, useState } from "preact/hooks";
import { useLoad } from "../api/useLoad";
import { href, update, type Route } from "../app/route";
import { greatest } from "../charts/data";
import { DataTable, type Column } from "../components/DataTable";
import { Bar } from "../components/Figures";
import { Empty, Pending } from "../components/Status";
import { formatCount, plural } from "../lib/format";
import { CardinalityView } from "./CardinalityView";
import { loadCatalog, search, type Metric } from "./catalog";
import { MetricDetails } from "./MetricDetails";

export function Metrics({ route }: { route: Route }) {
  const state = useLoad(loadCatalog);
  const [text, setText] = useState(route.state.search ?? "");
  const all = state.data?.metrics;
  const found = useMemo(() => search(all ?? [], text).sort((a, b) => b.series - a.series), [all, text]);
  if (!state.data) return <Pending state={state} />;

  const chosen = all?.find(({ name }) => name === route.state.metric);
  const most = greatest(found.map(({ series }) => series));
  const columns: Column<Metric>[] = [
    {
      title: "Metric",
      class: "wide",
      order: ({ name }) => name,
      cell: ({ name, help }) => (
        <>
          <a class="code clip" href={href("metrics", { ...route.state, metric: name })} title={name}>
            {name}
          </a>
          <small class="clip">{help}</small>
        </>
      ),
    },
    {
      title: "Type",
      class: "optional",
      order: ({ type }) => type,
      cell: ({ type }) => <span class="badge">{type}</span>,
    },
    {
      title: "Active series",
      class: "number",
      order: ({ series }) => series,
      cell: ({ series }) => <Bar share={series / most} text={series ? formatCount(series) : "–"} />,
    },
  ];

  return (
    <div class="stack">
      <div class="row toolbar">
        <h1>Metrics</h1>
        <span class="muted grow">{plural(found.length, "metric")}</span>
        <input
          class="search"
          type="search"
          aria-label="Search metrics"
          placeholder="Search names, types and help"
          value={text}
          onInput={({ currentTarget: { value } }) => {
            setText(value);
            update({ search: value }, "replace");
          }}
        />
      </div>
      <div class={chosen ? "split chosen" : "split"}>
        <section class="card">
          {found.length > 0 ? (
            <DataTable
              label="Metrics"
              columns={columns}
              rows={found}
              rowClass={(m) => (m === chosen ? "current" : undefined)}
            />
          ) : (
            <Empty title="No metric matches" />
          )}
        </section>
        {chosen ? (
          <MetricDetails key={chosen.name} metric={chosen} range={route.state.range} />
        ) : (
          <CardinalityView cardinality={state.data.cardinality} />
        )}
      </div>
    </div>
  );
}
