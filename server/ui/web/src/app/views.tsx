import { useEffect, useState } from "preact/hooks";
import { Alerts } from "../alerts/Alerts";
import type { Client, Credentials } from "../api/client";
import { metricNames } from "../api/lookups";
import { useLoad } from "../api/useLoad";
import { Empty, Pending } from "../components/Status";
import { Explore } from "../explore/Explore";
import { Metrics } from "../metrics/Metrics";
import { Services } from "../services/Services";
import { Tablets } from "../tablets/Tablets";
import type { Route } from "./route";
import { Welcome } from "./Welcome";

export const views = [
  { name: "explore", title: "Explore", Component: Explore, needsData: true },
  { name: "services", title: "Services", Component: Services, needsData: true },
  { name: "metrics", title: "Metrics", Component: Metrics, needsData: true },
  { name: "alerts", title: "Alerts", Component: Alerts, needsData: false },
  { name: "tablets", title: "Tablets", Component: Tablets, needsData: false },
];

const hasData = async (client: Client) => (await metricNames(client, { limit: 1 })).length > 0;

/** Shows the route's view or, until the store has data, how to send some. */
export function View({ route, credentials }: { route: Route; credentials: Credentials }) {
  const [filled, setFilled] = useState(false);
  const probe = useLoad(hasData, filled ? undefined : 2000);
  useEffect(() => {
    if (probe.data) setFilled(true);
  }, [probe.data]);

  const view = views.find(({ name }) => name === route.view);
  if (!view) return route.view ? <Empty title="There is no such view">Choose one above.</Empty> : null;
  if (filled || !view.needsData || route.state.q) return <view.Component route={route} />;
  return probe.data === false ? <Welcome credentials={credentials} /> : <Pending state={probe} />;
}
