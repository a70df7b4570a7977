// Photographs every view of the demo into a folder, in both themes and in a narrow window.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { button, editor, pointAt, startChromium, startSalar, visit } from "./rig";

const [folder = "screenshots", only = ""] = process.argv.slice(2);
const explore = (q: string, more = {}) => `explore?${new URLSearchParams({ q, ...more }).toString()}`;
const duration = "http_server_request_duration_seconds";
const p95 = `histogram_quantile(0.95, sum by (http_route, le) (rate(${duration}_bucket[2m])))`;

const shots: [name: string, route: string, act?: (page: Page) => Promise<unknown>][] = [
  ["explore", explore(p95), (page) => pointAt(page, 0.2, 0.72)],
  ["start", "explore"],
  ["completion", "explore", (page) => editor(page).pressSequentially("rate(node_")],
  ["error", explore("SELECT average(node_load1 FROM Metric")],
  [
    "picker",
    explore("SELECT average(node_load1) FROM Metric FACET zone TIMESERIES SINCE 1 hour ago COMPARE WITH 1 hour ago"),
    (page) => button(page, "Set by the query").click(),
  ],
  [
    "heat",
    explore("sum(rate(rpc_server_call_duration_seconds[1m]))", { range: "3h", exemplars: "1" }),
    (page) => page.locator(".exemplar").nth(8).press("Enter"),
  ],
  ["table", explore("node_load1", { as: "table" })],
  ["explain", explore(p95, { as: "explain" }), (page) => page.locator("summary").click()],
  ["services", "services"],
  ["service", "services?service=checkout"],
  ["metrics", "metrics"],
  ["metric", `metrics?metric=${duration}_bucket`],
  ["alerts", "alerts"],
  ["tablets", "tablets", (page) => page.locator(".u-over").waitFor()],
  ["sign-in", "explore", (page) => button(page, "Tenant").click()],
  [
    "empty",
    "explore",
    async (page) => {
      await button(page, "Tenant").click();
      await page.getByLabel("Tenant").fill("acme");
      await page.keyboard.press("Enter");
    },
  ],
];

const looks = {
  light: { colorScheme: "light" },
  dark: { colorScheme: "dark" },
  narrow: { viewport: { width: 390, height: 800 } },
} as const;

mkdirSync(folder, { recursive: true });
const [server, browser] = await Promise.all([startSalar(["--demo"]), startChromium()]);
try {
  for (const [name, route, act] of shots.filter(([name]) => new RegExp(only).test(name))) {
    for (const [look, options] of Object.entries(looks)) {
      const shoot = async (page: Page) => {
        await page.locator("main h1").waitFor();
        await page.locator(".loading").waitFor({ state: "detached" });
        await act?.(page);
        await page.waitForTimeout(400);
        await page.screenshot({ path: join(folder, `${name}-${look}.png`) });
      };
      await visit(browser, `${server.url}/#/${route}`, shoot, options);
    }
  }
} finally {
  await Promise.all([server.stop(), browser.close()]);
}
