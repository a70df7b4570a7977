import type { Alert, Rule } from "../api/types";
import { href } from "../app/route";
import { DataTable, type Column } from "../components/DataTable";
import { Chips } from "../components/Figures";
import { formatAge, formatNumber, parseValue, plural } from "../lib/format";
import { formatDuration } from "../lib/time";

export function stateOf({ lastError, state }: Rule): string {
  return lastError ? "failing" : (state ?? "recording");
}

const columns: Column<Alert>[] = [
  { title: "State", class: "snug optional", cell: ({ state }) => <span class={`badge ${state}`}>{state}</span> },
  {
    title: "Alert",
    cell: ({ labels, annotations }) => (
      <>
        {Object.entries(annotations).map(([name, text]) => (
          <p key={name}>
            {name !== "summary" && <span class="muted">{name}: </span>}
            {text}
          </p>
        ))}
        <Chips labels={Object.fromEntries(Object.entries(labels).filter(([name]) => name !== "alertname"))} />
      </>
    ),
  },
  {
    title: "Active for",
    class: "number snug optional",
    cell: ({ activeAt }) => formatAge(Date.now() - Date.parse(activeAt)),
  },
  { title: "Value", class: "number snug", cell: ({ value }) => formatNumber(parseValue(value)) },
];

/** Shows a rule, unfolded if it needs attention. */
export function RuleView({ rule, range }: { rule: Rule; range?: string }) {
  const [state, alerts] = [stateOf(rule), rule.alerts ?? []];
  return (
    <details class="rule" open={alerts.length > 0 || state === "failing"}>
      <summary>
        <span class={`badge ${state}`}>{state}</span>
        <b>{rule.name}</b>
        <span class="muted grow">{rule.duration ? `for ${formatDuration(1000 * rule.duration)}` : ""}</span>
        {alerts.length > 0 && <span class="muted">{plural(alerts.length, "alert")}</span>}
      </summary>
      <div class="stack">
        <a class="boxed code" href={href("explore", { q: rule.query, range })} title="Open in Explore">
          {rule.query}
        </a>
        {rule.lastError && <p class="notice problem">{rule.lastError}</p>}
        {alerts.length > 0 ? (
          <DataTable label={`Alerts of ${rule.name}`} columns={columns} rows={alerts} pageSize={20} />
        ) : (
          <Chips labels={rule.labels} />
        )}
      </div>
    </details>
  );
}
