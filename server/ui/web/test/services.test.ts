import { after, test } from "node:test";
import { importCounters, markup, route, sendTimer } from "./data";
import { cells, dragAcross, eventually, link, startChromium, startSalar, stateOf, visit } from "./rig";

const [server, browser] = await Promise.all([startSalar(), startChromium()]);
after(() => Promise.all([server.stop(), browser.close()]));

const web = { name: "http.server.request.duration", unit: "s", bounds: [0.1, 0.2] };
const request = (path: string, status: number) => ({ "http.route": path, "http.response.status_code": status });
await sendTimer(server, { ...web, service: "shop", attributes: request("/cart", 200), gains: [270, 0, 0] });
await sendTimer(server, { ...web, service: "shop", attributes: request("/cart", 503), gains: [30, 0, 0] });
await sendTimer(server, { ...web, service: "shop", attributes: request(markup, 404), gains: [0, 300, 0] });
await sendTimer(server, { ...web, service: markup, attributes: request("/", 200), gains: [60, 0, 0] });
// A service that is moving from one convention to the next reports in both.
await sendTimer(server, { ...web, service: "shop", name: "http.server.duration", unit: "ms", gains: [600, 0, 0] });

const rpc = { service: "bank", name: "rpc.server.duration", unit: "ms" };
await sendTimer(server, { ...rpc, attributes: { "rpc.grpc.status_code": 5 }, gains: [0, 90] });
await sendTimer(server, { ...rpc, attributes: { "rpc.grpc.status_code": 14 }, gains: [0, 30] });

importCounters(server, {
  'http_requests_total{job="legacy",status="200"}': 147,
  'http_requests_total{job="legacy",status="500"}': 3,
  'http_server_requests_seconds_count{job="spring",uri="/"}': 30,
});

test("each convention gives a service's throughput, error rate and latency", () =>
  visit(browser, route(server, "services"), async (page) => {
    await eventually(
      () => cells(page, "Services"),
      [
        [`${markup} HTTP`, "1/s", "0%", "50 ms", "95 ms", "99 ms"],
        ["bank RPC", "2/s", "25%", "2.83 ms", "3.86 ms", "3.97 ms"],
        ["legacy HTTP", "2.5/s", "2%", "–", "–", "–"],
        ["shop HTTP", "10/s", "5%", "100 ms", "190 ms", "198 ms"],
        ["spring HTTP", "0.5/s", "–", "–", "–", "–"],
      ],
    );
    await page.getByRole("img", { name: "Latency: 3 lines" }).waitFor();
    const before = stateOf(page).range;
    await dragAcross(page, 0.3, 0.6);
    await eventually(() => stateOf(page).range === before, false);
  }));

test("a service lists its operations, and each figure opens its query", () =>
  visit(browser, route(server, "services"), async (page) => {
    await link(page, "shop").click();
    await eventually(
      () => cells(page, "Operations"),
      [
        ["/cart HTTP", "5/s", "10%", "50 ms", "95 ms", "99 ms"],
        [`${markup} HTTP`, "5/s", "0%", "150 ms", "195 ms", "199 ms"],
      ],
    );
    await link(page, "195 ms").click();
    await eventually(() => cells(page, "Legend"), [[`http_route=${markup}`, "0.195", "0.195", "0.195", "0.195"]]);
  }));

test("a chart opens the query for all of its services", () =>
  visit(browser, route(server, "services"), async (page) => {
    await link(page.getByRole("region", { name: "Error rate" }), "Query").click();
    const lasts = async () =>
      Object.fromEntries((await cells(page, "Legend")).map((row) => [row[0] ?? "", row.at(-1)]));
    await eventually(lasts, { [`job=${markup}`]: "0", "job=bank": "0.25", "job=legacy": "0.02", "job=shop": "0.05" });
  }));

test("a time without services says what would show there", () =>
  visit(browser, route(server, "services", { range: "1h" }), (page) =>
    page.getByText("No service has reported").waitFor(),
  ));
