import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { after, test } from "node:test";
import { at, hourOf, markup, route, sendGauges, sendTimer, traceId } from "./data";
import {
  button,
  cells,
  clearQuery,
  dragAcross,
  editor,
  eventually,
  pointAt,
  runQuery,
  startChromium,
  startSalar,
  stateOf,
  tooltip,
  visit,
} from "./rig";

const [server, browser] = await Promise.all([startSalar(), startChromium()]);
after(() => Promise.all([server.stop(), browser.close()]));

await sendGauges(server, [
  ...hourOf("temperature", { room: "attic" }, (minute) => 100 + minute),
  ...hourOf("temperature", { room: "cellar" }, () => 7.25),
  ...hourOf("hostile", { note: markup }, () => -1),
  ...hourOf("hostile", { note: "=1+1" }, () => 2),
  { name: "recent", value: 42 },
]);
await sendTimer(server, { service: "a", name: "classic", unit: "s", bounds: [1, 2], gains: [60, 180, 0] });
await sendTimer(server, { service: "a", name: "native", unit: "s", gains: [120, 300] });

const explore = (state?: Record<string, string>) => route(server, "explore", state);
const wholeHour = [
  ["room=attic", "100", "129.6", "160", "160"],
  ["room=cellar", "7.25", "7.25", "7.25", "7.25"],
];

test("a typed query shows its values in the chart and the table", () =>
  visit(browser, explore(), async (page) => {
    await editor(page).pressSequentially("temperature");
    await page.keyboard.press("Enter");
    await eventually(() => cells(page, "Legend"), wholeHour);
    await pointAt(page, 0.5, 0.2);
    await eventually(() => tooltip(page), "2024-05-15 12:30:00 room=attic 130 room=cellar 7.25");

    await button(page, "room=cellar").click();
    await page.getByRole("img", { name: "Chart: 1 line" }).waitFor();

    await button(page, "Table").click();
    await eventually(
      () => cells(page, "Result"),
      [
        ["temperature", "attic", "2024-05-15 13:00:00", "160"],
        ["temperature", "cellar", "2024-05-15 13:00:00", "7.25"],
      ],
    );
  }));

test("a sample that has just arrived is in the default range", () =>
  visit(browser, `${server.url}/?query=recent`, async (page) => {
    await eventually(() => cells(page, "Legend"), [["recent", "42", "42", "42", "42"]]);
  }));

test("a range selector lists its samples", () =>
  visit(browser, explore({ q: 'temperature{room="attic"}[2m]' }), async (page) => {
    await eventually(async () => (await cells(page, "Result")).map((row) => row.at(-1)), ["159", "160"]);
  }));

test("dragging zooms, the URL restores the view, and Back undoes it", () =>
  visit(browser, explore({ q: "temperature" }), async (page) => {
    await dragAcross(page, 20.5 / 60, 40.5 / 60);
    const extremes = async () => (await cells(page, "Legend"))[0]?.filter((_, i) => i === 1 || i === 3);
    await eventually(extremes, ["120", "140"]);
    await visit(browser, page.url(), async (other) => {
      await eventually(() => cells(other, "Legend"), await cells(page, "Legend"));
      assert.equal(await editor(other).innerText(), "temperature");
    });
    await page.reload();
    await eventually(extremes, ["120", "140"]);
    await page.goBack();
    await eventually(() => cells(page, "Legend"), wholeHour);
  }));

test("the time picker takes presets and times in the browser's zone", () =>
  visit(
    browser,
    explore({ q: "temperature" }),
    async (page) => {
      await button(page, "2024-05-15 14:00:00 – 15:00:00").click();
      await page.getByLabel("To", { exact: true }).fill("2024-05-15T13:00");
      assert.ok(await button(page, "Apply").isDisabled());
      await page.getByLabel("To", { exact: true }).fill("2024-05-15T14:10");
      await button(page, "Apply").click();
      await eventually(() => stateOf(page).range, `${at(0)}-${at(10)}`);
      await button(page, "Zoom out").click();
      await eventually(() => stateOf(page).range, `${at(-5)}-${at(15)}`);
      await page.getByTitle("Time range").click();
      await button(page, "Last 5 minutes").click();
      await page.getByText("No data").waitFor();
    },
    { timezoneId: "Europe/Paris" },
  ));

test("NRQL follows the time picker, and a zoom replaces its own time", () =>
  visit(browser, explore(), async (page) => {
    await runQuery(page, "SELECT max(temperature) FROM Metric FACET room -- hottest");
    await eventually(
      () => cells(page, "Result"),
      [
        ["attic", "159"],
        ["cellar", "7.25"],
      ],
    );

    const query = "SELECT max(temperature) FROM Metric WHERE room != 'since'";
    await runQuery(page, `${query} SINCE ${at(10)} UNTIL ${at(30)} TIMESERIES 1 minute`);
    await eventually(() => cells(page, "Legend"), [["max.temperature", "110", "119.5", "129", "129"]]);
    await button(page, "Set by the query").waitFor();
    await dragAcross(page, 10.5 / 20, 15.7 / 20);
    await eventually(() => editor(page).innerText(), `${query} TIMESERIES 1 minute`);
    await eventually(() => cells(page, "Legend"), [["max.temperature", "121", "123", "125", "125"]]);
  }));

test("both languages complete the store's names", () =>
  visit(browser, explore(), async (page) => {
    const complete = async (typed: string, option: string) => {
      await editor(page).pressSequentially(typed);
      await page.getByRole("option").first().filter({ hasText: option }).waitFor();
      await page.waitForTimeout(150); // The editor ignores keys that come just as its list opens.
      await page.keyboard.press("Tab");
    };
    await complete("temper", "temperature");
    await complete("{ro", "room");
    await complete('="cel', "cellar");
    await eventually(() => editor(page).innerText(), 'temperature{room="cellar"}');

    await clearQuery(page);
    await complete("SELECT aver", "average");
    await complete("(temper", "temperature");
    await complete(") fro", "FROM Metric");
    await complete(" FACET roo", "room");
    await eventually(() => editor(page).innerText(), "SELECT average(temperature) FROM Metric FACET room");
  }));

test("errors are marked at their place", () =>
  visit(browser, explore(), async (page) => {
    for (const [query, place, message] of [
      ["1 + nonesuch(temperature)", "nonesuch", "unknown function"],
      ["SELECT max(temperature\nFROM Metric", "FROM", "line 2, column 1"],
      ["SELECT max(temperature) FROM Metric WHERE room =", "=", "line 1, column 49"],
    ] as const) {
      await runQuery(page, query);
      await page.getByRole("alert").filter({ hasText: message }).waitFor();
      await eventually(async () => (await page.locator(".blamed").allInnerTexts()).join(""), place);
    }
  }));

test("histograms open as heat maps of their buckets", () =>
  visit(browser, explore(), async (page) => {
    for (const [query, height, reading] of [
      ["rate(classic_seconds_bucket[5m])", 0.5, "1 to 2 3"],
      ["rate(native_seconds[5m])", 0.25, "2 to 4 5"],
      ["SELECT histogram(classic, 2, 2) FROM Metric TIMESERIES 1 minute", 0.25, "Bucket 2 180"],
    ] as const) {
      await runQuery(page, query);
      await eventually(async () => {
        await pointAt(page, 0.4, height);
        return (await tooltip(page)).slice(20);
      }, reading);
    }
  }));

test("an exemplar shows its trace", () =>
  visit(browser, explore({ q: "histogram_quantile(0.9, rate(native_seconds[5m]))" }), async (page) => {
    await page.getByLabel("Exemplars").check();
    await button(page, "Exemplar: 1.5 at 2024-05-15 12:30:00").click();
    await page.getByRole("complementary").getByText(traceId).waitFor();
  }));

test("the explanation says what was read", () =>
  visit(browser, explore({ q: "sum(temperature)" }), async (page) => {
    await button(page, "Explain").click();
    const figure = (name: string) => page.locator(`.scan dt:text-is("${name}") + dd`).innerText();
    assert.deepEqual([await figure("Series"), await figure("Samples")], ["2", "122"]);
  }));

test("the history outlasts a reload", () =>
  visit(browser, explore(), async (page) => {
    await runQuery(page, "temperature");
    await runQuery(page, "vector(1)");
    await page.reload();
    await button(page, "History").click();
    await eventually(() => page.getByRole("dialog").locator(".code").allInnerTexts(), ["vector(1)", "temperature"]);
    await button(page, "temperature").click();
    await eventually(() => cells(page, "Legend"), wholeHour);
  }));

test("labels stay text in the page and in a spreadsheet", () =>
  visit(browser, explore({ q: "hostile" }), async (page) => {
    await eventually(async () => (await cells(page, "Legend")).map(([name]) => name), [`note=${markup}`, "note==1+1"]);
    await pointAt(page, 0.5, 0.9);
    await eventually(async () => (await tooltip(page)).includes(markup), true);
    await button(page, "Table").click();
    await eventually(async () => (await cells(page, "Result"))[0]?.[1], markup);
    assert.equal(await page.locator("main img[onerror]").count(), 0);

    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "CSV").click()]);
    assert.deepEqual((await readFile(await download.path(), "utf8")).split("\r\n"), [
      "\uFEFF__name__,note,timestamp,value",
      `hostile,"${markup.replaceAll('"', '""')}",2024-05-15T13:00:00.000Z,-1`,
      "hostile,'=1+1,2024-05-15T13:00:00.000Z,2",
      "",
    ]);
  }));

test("a chart of 1,000 lines is drawn once, and the cursor reads it without drawing it again", async () => {
  const hosts = Array.from({ length: 1000 }, (_, i) => i);
  await sendGauges(
    server,
    hosts.flatMap((i) => hourOf("crowd", { host: `h${i}` }, (minute) => i + (minute % 2))),
  );
  await visit(browser, explore(), async (page) => {
    await page.evaluate(`{
      const { stroke } = CanvasRenderingContext2D.prototype;
      globalThis.strokes = 0;
      CanvasRenderingContext2D.prototype.stroke = function (...args) { strokes++; stroke.apply(this, args); };
    }`);
    await runQuery(page, "crowd");
    await pointAt(page, 0.1, 0.5);
    const strokes = await page.evaluate<number>("strokes");
    assert.ok(1000 <= strokes && strokes < 1100, `${strokes} strokes`);

    await pointAt(page, 0.5, 0.01);
    await eventually(async () => (await tooltip(page)).slice(0, 33), "2024-05-15 12:30:00 host=h999 999");
    await editor(page).pressSequentially(" + 1");
    assert.equal(await page.evaluate("strokes"), strokes);
    assert.ok((await page.locator("*").count()) < 1000, "the page must not hold an element for each line");

    await button(page, "Max").click();
    await eventually(async () => (await cells(page, "Legend"))[0]?.[3], "1,000");
  });
});

test("the keyboard alone runs a query, reads the chart and changes the time", () =>
  visit(browser, explore(), async (page) => {
    const tabTo = (label: string, key = "Tab") =>
      eventually(async () => {
        await page.keyboard.press(key);
        return page.evaluate(() => document.activeElement?.ariaLabel ?? document.activeElement?.getAttribute("title"));
      }, label);
    await editor(page).waitFor();
    await page.keyboard.type("temperature\n");
    await tabTo("Chart: 2 lines");
    await page.keyboard.press("ArrowLeft");
    await eventually(async () => (await tooltip(page)).slice(20), "room=attic 159 room=cellar 7.25");
    await tabTo("Time range", "Shift+Tab");
    for (const key of ["Enter", "Tab", "Enter"]) await page.keyboard.press(key, { delay: 50 });
    await eventually(() => stateOf(page).range, "5m");
  }));
