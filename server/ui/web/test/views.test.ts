import assert from "node:assert/strict";
import { after, test } from "node:test";
import { markup, post, route, sendGauges, sendTimer } from "./data";
import { button, cells, editor, eventually, link, pointAt, startChromium, startSalar, tooltip, visit } from "./rig";

const files = {
  "salar.yaml": "buckets: 2\nrules: {default: {rule_files: [rules.yaml], evaluation_interval: 1s}}",
  "rules.yaml": `
groups:
  - name: queues
    rules:
      - {alert: Long, expr: queue_length > 50, annotations: {summary: "{{ $labels.queue }} is long"}}
      - {alert: Stuck, expr: queue_length > 1, for: 1h}
      - {alert: Negative, expr: queue_length < 0}
      - {alert: Broken, expr: queue_length * on () queue_length}`,
};
const [server, browser] = await Promise.all([startSalar(["--config=salar.yaml"], files), startChromium()]);
after(() => Promise.all([server.stop(), browser.close()]));

await sendGauges(server, [
  { name: "queue.length", value: 99, attributes: { queue: markup, zone: "eu" } },
  { name: "queue.length", value: 2, attributes: { queue: "mail", zone: "eu" } },
  ...Array.from({ length: 30 }, (_, i) => ({ name: "visits", value: 1, attributes: { user: `u${i}` } })),
]);
await sendTimer(server, { service: "a", name: "wait", unit: "s", bounds: [1], gains: [1, 1] });
const view = (name: string) => route(server, name, { range: "1h" });

test("Metrics searches names and help, and shows what drives cardinality", () =>
  visit(browser, view("metrics"), async (page) => {
    await eventually(async () => (await cells(page, "Metrics"))[0], ["visits", "gauge", "30"]);
    assert.deepEqual((await cells(page, "Values by label"))[0], ["user", "30"]);
    await page.getByLabel("Search metrics").pressSequentially("long bucket");
    const found = [["wait_seconds_bucket How long it took.", "histogram", "2"]];
    await eventually(() => cells(page, "Metrics"), found);
    await page.reload();
    await eventually(() => cells(page, "Metrics"), found);
  }));

test("a metric lists its labels, and a value opens its series", () =>
  visit(browser, view("metrics"), async (page) => {
    await link(page, "queue_length").click();
    await eventually(
      () => cells(page, "Labels"),
      [
        [`queue ${markup} mail`, "2"],
        ["zone eu", "1"],
      ],
    );
    await link(page, markup).click();
    await eventually(async () => (await cells(page, "Legend")).map((row) => row.at(-1)), ["99"]);
  }));

test("Alerts shows each rule's state and alerts, and opens its query", () =>
  visit(browser, view("alerts"), async (page) => {
    const rules = async () => (await page.locator("summary").allInnerTexts()).map((text) => text.replace(/\s+/g, " "));
    await eventually(rules, [
      "firing Long 1 alert",
      "pending Stuck for 1h 2 alerts",
      "inactive Negative",
      "failing Broken",
    ]);
    await page.getByText("duplicate series").waitFor();
    await button(page, "Firing 1").click();
    await eventually(rules, ["firing Long 1 alert"]);
    const [state, about, , value] = (await cells(page, "Alerts of Long"))[0] ?? [];
    assert.deepEqual([state, about, value], ["firing", `${markup} is long queue=${markup} zone=eu`, "99"]);
    await link(page, "queue_length > 50").click();
    await eventually(() => editor(page).innerText(), "queue_length > 50");
  }));

test("Tablets shows bounds and sizes, and which key range is being written", async () => {
  await post(server, "/api/v1/admin/flush", {});
  await visit(browser, route(server, "tablets", { load: "writes" }), async (page) => {
    await page.getByLabel("Table", { exact: true }).selectOption("samples");
    await eventually(async () => [...new Set((await cells(page, "Tablets")).map(([table]) => table))], ["samples"]);
    const rows = await cells(page, "Tablets");
    assert.equal(rows[0]?.[1], "start");
    assert.equal(rows.at(-1)?.[2], "end");
    assert.ok(
      rows.some((row) => /^[1-9].* k?B$/.test(row[3] ?? "")),
      JSON.stringify(rows),
    );

    await page.getByLabel("Table", { exact: true }).selectOption("log");
    await eventually(async () => {
      await sendGauges(server, [{ name: "visits", value: 1 }]);
      await pointAt(page, 0.99, 0.5);
      return /log: .* → .* [\d.]*[1-9][\d.]*\/s$/.test(await tooltip(page));
    }, true);
  });
});
