import { useCallback } from "preact/hooks";
import type { Client } from "../api/client";
import { useLoad } from "../api/useLoad";
import { href, setRange, update, useRange, type Route } from "../app/route";
import { choiceOf, Segments } from "../components/Segments";
import { Empty, Pending } from "../components/Status";
import { TimePicker } from "../components/TimePicker";
import { loadOverview } from "./overview";
import { SignalChart } from "./SignalChart";
import { SubjectTable } from "./SubjectTable";

const percentiles = { p50: "p50", p95: "p95", p99: "p99" };

export function Services({ route }: { route: Route }) {
  const range = useRange(route);
  const { service, range: rangeText } = route.state;
  const latency = choiceOf(percentiles, route.state.latency) ?? "p95";
  const load = useCallback(
    (client: Client) => loadOverview(client, range, latency, service),
    [range, latency, service],
  );
  const state = useLoad(load, typeof range === "string" ? 30_000 : undefined);
  const overview = state.data;

  const body = () => {
    if (!overview) return <Pending state={state} />;
    if (overview.subjects.length === 0) {
      return (
        <Empty title="No service has reported requests in this time range">
          A service shows here once it sends OpenTelemetry's HTTP or RPC server metrics, or Prometheus's{" "}
          <code>http_request_duration_seconds</code> or <code>http_requests_total</code>.
        </Empty>
      );
    }
    const shared = { overview, range: rangeText };
    return (
      <div class="stack content" key={overview.job}>
        <div class="panels">
          <SignalChart title="Throughput" signal="throughput" {...shared} />
          <SignalChart title="Error rate" signal="errors" {...shared} />
          <SignalChart title="Latency" signal={overview.latency} {...shared}>
            <Segments
              label="Percentile"
              choices={percentiles}
              value={latency}
              onChange={(p) => update({ latency: p })}
            />
          </SignalChart>
        </div>
        <section class="card">
          <SubjectTable {...shared} />
        </section>
      </div>
    );
  };

  return (
    <div class="stack" aria-busy={state.loading}>
      <div class="row toolbar">
        <h1 class="grow">
          {service ? <a href={href("services", { range: rangeText })}>Services</a> : "Services"}
          {service && ` / ${service}`}
        </h1>
        <TimePicker range={range} onChange={setRange} />
      </div>
      {body()}
    </div>
  );
}
