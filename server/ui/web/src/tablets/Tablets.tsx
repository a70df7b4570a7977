import { useMemo } from "preact/hooks";
import type { Client } from "../api/client";
import type { Tablet, TabletHistory } from "../api/types";
import { useLoad } from "../api/useLoad";
import { update, type Route } from "../app/route";
import { greatest } from "../charts/data";
import { HeatMap } from "../charts/HeatMap";
import { DataTable, type Column } from "../components/DataTable";
import { Bar } from "../components/Figures";
import { choiceOf, Segments } from "../components/Segments";
import { Empty, Pending } from "../components/Status";
import { formatBytes, formatRate, plural } from "../lib/format";
import { endOf, startOf, tableName } from "./bounds";
import { heatOf, loadOf, measures, type Measure } from "./load";

const loadHistory = (client: Client) => client.get<TabletHistory>("status/tablets/history");

export function Tablets({ route }: { route: Route }) {
  const state = useLoad(loadHistory, 5000);
  const { table = "" } = route.state;
  const measure = choiceOf(measures, route.state.load) ?? "all";
  const history = useMemo(
    () => state.data && { ...state.data, tablets: state.data.tablets.filter((t) => !table || tableName(t) === table) },
    [state.data, table],
  );
  const heat = useMemo(() => history && heatOf(history, measure), [history, measure]);
  if (!history || !heat) return <Pending state={state} />;

  const bytes = history.tablets.reduce((sum, tablet) => sum + tablet.bytes, 0);
  return (
    <div class="stack">
      <div class="row toolbar">
        <h1>Tablets</h1>
        <span class="muted grow">
          {plural(history.tablets.length, "tablet")}, {formatBytes(bytes)}
        </span>
        <select aria-label="Table" value={table} onChange={(event) => update({ table: event.currentTarget.value })}>
          <option value="">All tables</option>
          {[...new Set(state.data?.tablets.map(tableName))].map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
        <Segments label="Load" choices={measures} value={measure} onChange={(load) => update({ load })} />
      </div>
      <section class="card">
        <header>
          <h2>Load by key range</h2>
          <span class="muted">Each row is a tablet, in key order. One that stands out for long is a hot spot.</span>
        </header>
        {heat.columns.length > 0 && heat.rows.length > 0 ? (
          <HeatMap label="Load by key range and time" data={heat} format={formatRate} />
        ) : (
          <Empty title="No load yet">It is measured every ten seconds.</Empty>
        )}
      </section>
      <section class="card">
        <TabletTable history={history} measure={measure} />
      </section>
    </div>
  );
}

function TabletTable({ history: { frames, tablets }, measure }: { history: TabletHistory; measure: Measure }) {
  const rows = tablets.map((tablet) => {
    const load = loadOf(tablet, frames, measure);
    return { tablet, size: tablet.bytes, now: load.at(-1) ?? 0, peak: greatest(load, 0) };
  });
  type Row = (typeof rows)[number];
  const bound = (title: string, describe: (tablet: Tablet) => string): Column<Row> => ({
    title,
    class: "code bound",
    cell: ({ tablet }) => describe(tablet),
  });
  const amount = (title: string, key: "size" | "now" | "peak", format = formatRate): Column<Row> => {
    const most = greatest(rows.map((row) => row[key]));
    return {
      title,
      class: "number snug",
      order: (row) => row[key],
      cell: (row) => <Bar share={row[key] / most} text={format(row[key])} />,
    };
  };
  const columns: Column<Row>[] = [
    {
      title: "Table",
      class: "whole",
      cell: ({ tablet }) => tableName(tablet),
      order: ({ tablet }) => tableName(tablet),
    },
    bound("From", startOf),
    bound("Up to", endOf),
    amount("Size", "size", formatBytes),
    amount("Load now", "now"),
    amount("Peak load", "peak"),
  ];
  return <DataTable label="Tablets" columns={columns} rows={rows} />;
}
