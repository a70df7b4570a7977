import type { Client } from "../api/client";
import type { Rule, RuleGroup } from "../api/types";
import { useLoad } from "../api/useLoad";
import { update, type Route } from "../app/route";
import { choiceOf, Segments } from "../components/Segments";
import { Empty, Pending } from "../components/Status";
import { formatDuration } from "../lib/time";
import { RuleView, stateOf } from "./RuleView";

const loadGroups = async (client: Client) => (await client.get<{ groups: RuleGroup[] }>("rules")).groups;

export function Alerts({ route }: { route: Route }) {
  const state = useLoad(loadGroups, 5000);
  const groups = state.data;
  if (!groups) return <Pending state={state} />;
  if (groups.length === 0) {
    return (
      <Empty title="No rules">
        Salar evaluates Prometheus's alerting and recording rules. List their files under{" "}
        <code>rules.default.rule_files</code> in its configuration.
      </Empty>
    );
  }

  const rules = groups.flatMap((group) => group.rules);
  const count = (wanted: string) => rules.filter((rule) => stateOf(rule) === wanted).length;
  const filters = {
    all: `All ${rules.length}`,
    firing: `Firing ${count("firing")}`,
    pending: `Pending ${count("pending")}`,
    failing: `Failing ${count("failing")}`,
  };
  const filter = choiceOf(filters, route.state.show) ?? "all";
  const wanted = (rule: Rule) => filter === "all" || stateOf(rule) === filter;

  return (
    <div class="stack">
      <div class="row toolbar">
        <h1 class="grow">Alerts</h1>
        <Segments label="Show rules" choices={filters} value={filter} onChange={(show) => update({ show })} />
      </div>
      {!rules.some(wanted) && <Empty title={`No rule is ${filter}`} />}
      {groups
        .filter((group) => group.rules.some(wanted))
        .map(({ name, file, interval, rules }) => (
          <section class="card" key={`${file} ${name}`} aria-label={name}>
            <header>
              <h2>{name}</h2>
              <span class="muted grow" title={file}>
                {file.split(/[/\\]/).at(-1)}, every {formatDuration(1000 * interval)}
              </span>
            </header>
            {rules.map((rule, i) => wanted(rule) && <RuleView key={i} rule={rule} range={route.state.range} />)}
          </section>
        ))}
    </div>
  );
}
