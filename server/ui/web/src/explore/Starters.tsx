import type { Client } from "../api/client";
import { useLoad } from "../api/useLoad";
import { QueryLinks } from "../components/QueryLinks";
import { Pending } from "../components/Status";
import { loadCatalog, suggestions } from "../metrics/catalog";

const mostStarters = 6;

/** Picks queries over the largest metrics of each type, so that the first chart is a click away. */
async function loadStarters(client: Client) {
  const { metrics } = await loadCatalog(client);
  const largest = metrics.toSorted((a, b) => b.series - a.series).filter(({ name }) => !/_(sum|count)$/.test(name));
  const picked = [...Map.groupBy(largest, ({ type }) => type).values()].flatMap((group) => group.slice(0, 2));
  return picked.slice(0, mostStarters).flatMap((metric) => suggestions(metric).slice(0, 2));
}

export function Starters({ range }: { range?: string }) {
  const state = useLoad(loadStarters);
  return (
    <section class="card" aria-label="Queries to try">
      <header>
        <h2>Queries to try</h2>
        <span class="muted">Names complete as you type, and Shift+Enter starts a new line.</span>
      </header>
      {state.data ? <QueryLinks queries={state.data} range={range} /> : <Pending state={state} />}
    </section>
  );
}
