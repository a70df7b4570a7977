import assert from "node:assert/strict";
import { exec } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { after, test } from "node:test";
import { promisify } from "node:util";
import type { Page } from "playwright-core";
import { sendGauges } from "./data";
import { button, cells, editor, eventually, link, runQuery, runSalar, startChromium, startSalar, visit } from "./rig";

const [demo, browser] = await Promise.all([startSalar(["--demo"]), startChromium()]);
after(() => Promise.all([demo.stop(), browser.close()]));

const lastValues = async (page: Page) => (await cells(page, "Legend")).map((row) => row.at(-1));

test("an empty store shows a command that sends data, and moves on when it is run", async (t) => {
  const server = await startSalar();
  t.after(server.stop);
  await visit(browser, server.url, async (page) => {
    await promisify(exec)(`${await page.locator("pre").first().innerText()} --fail --noproxy '*'`);
    await page.getByRole("link", { name: "Values room_temperature" }).click();
    await eventually(() => lastValues(page), ["21.5"]);
  });
});

test("a token signs in, to its own tenant, until the user signs out", async (t) => {
  const token = runSalar(["token", "--name=ann"]).trim();
  const digest = createHash("sha256").update(token).digest("hex");
  const config = `tokens: [{name: ann, sha256: "${digest}", tenant: "*", rights: [read, write]}]`;
  const server = await startSalar(["--config=salar.yaml"], { "salar.yaml": config });
  t.after(server.stop);
  await sendGauges(server, [{ name: "secret", value: 1 }], { "Api-Key": token });
  await sendGauges(server, [{ name: "secret", value: 2 }], { "Api-Key": token, "X-Scope-OrgID": "acme" });

  await visit(browser, `${server.url}/#/explore?q=secret`, async (page) => {
    const submit = async (field: string, text: string) => {
      await page.getByRole("textbox", { name: new RegExp(`^${field}`) }).fill(text);
      await page.keyboard.press("Enter");
    };
    await submit("Token", "salar_wrong");
    await page.getByRole("alert").getByText("the token is not known").waitFor();
    await submit("Token", token);
    await eventually(() => lastValues(page), ["1"]);

    await button(page, "Tenant").click();
    await submit("Tenant", "acme");
    await eventually(() => lastValues(page), ["2"]);
    await page.reload();
    await eventually(() => lastValues(page), ["2"]);
    assert.ok(!(page.url() + JSON.stringify(await page.context().storageState())).includes(token));

    await button(page, "Sign out").click();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
    await page.reload();
    await page.getByRole("heading", { name: "Sign in" }).waitFor();
  });
});

for (const strips of [false, true]) {
  test(`the page works behind a proxy that ${strips ? "strips" : "keeps"} its path`, async (t) => {
    const proxy = createServer().listen(0, "127.0.0.1");
    await once(proxy, "listening");
    t.after(() => proxy.close());
    const external = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/metrics/salar`;
    const server = await startSalar([`--external-url=${external}`]);
    t.after(server.stop);
    proxy.on("request", (incoming, outgoing) => {
      const { method, headers, url = "" } = incoming;
      const path = strips ? url.replace("/metrics/salar", "") : url;
      const forward = request(server.url, { path, method, headers }, (reply) => {
        reply.pipe(outgoing.writeHead(reply.statusCode ?? 502, reply.headers));
      });
      incoming.pipe(forward.on("error", () => outgoing.destroy()));
    });

    await visit(browser, strips ? `${external}/` : external, async (page) => {
      await page.getByText(`${external}/api/v1/write`).waitFor();
      await sendGauges(server, [{ name: "behind", value: 3 }]);
      await editor(page).pressSequentially("behi");
      await page.getByRole("option", { name: "behind" }).waitFor();
      await runQuery(page, "behind");
      await eventually(() => lastValues(page), ["3"]);
    });
  });
}

test("a server that has gone is reported", async () => {
  const server = await startSalar();
  await visit(browser, `${server.url}/#/explore?q=1`, async (page) => {
    await eventually(() => lastValues(page), ["1"]).finally(server.stop);
    await button(page, "Run").click();
    await page.getByRole("alert").getByText("Salar does not answer").waitFor();
  });
});

test("the demo opens on its charts, has exemplars and an alert, and leaves the data folder alone", () =>
  visit(browser, demo.url, async (page) => {
    for (const signal of ["Throughput", "Error rate", "Latency"]) {
      await page.getByRole("img", { name: `${signal}: 6 lines` }).waitFor();
    }
    assert.ok(!(await cells(page, "Services")).flat().includes("–"));
    await link(page.getByRole("region", { name: "Latency" }), "Query").click();
    await page.getByLabel("Exemplars").check();
    await page.locator(".exemplar").first().waitFor();
    await link(page, "Alerts").click();
    await page.getByText(/The disk of db-1 is 9[\d.]+% full/).waitFor();
    assert.deepEqual(readdirSync(demo.dir), []);
  }));

test("the theme is the system's until the user changes it", () =>
  visit(
    browser,
    demo.url,
    async (page) => {
      const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
      const [dark, light] = ["rgb(15, 19, 24)", "rgb(246, 247, 249)"];
      await eventually(background, dark);
      await button(page, "Switch between light and dark").click();
      await eventually(background, light);
      await page.reload();
      await eventually(background, light);
    },
    { colorScheme: "dark" },
  ));

test("every view fits a narrow window", () =>
  visit(browser, `${demo.url}/#/explore?q=node_load1`, async (page) => {
    await page.locator(".u-over").waitFor();
    await page.setViewportSize({ width: 360, height: 700 });
    const overflow = () => page.evaluate(() => Math.max(0, document.documentElement.scrollWidth - innerWidth));
    await eventually(overflow, 0);
    for (const view of ["Services", "Metrics", "Alerts", "Tablets", "Explore"]) {
      await link(page.getByRole("navigation"), view).click();
      await page.getByRole("heading", { name: view, exact: true }).waitFor();
      await page.locator(".card").first().waitFor();
      await eventually(overflow, 0);
    }
  }));
