// Runs a real Salar and a real Chromium, both on loopback, for the tests of one file.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type Browser, type BrowserContextOptions, type Locator, type Page } from "playwright-core";

/** Bounds every wait. It is long because a busy machine is not a failure. */
const patience = Number(process.env.SALAR_TEST_PATIENCE ?? 60_000);

const salar = resolve(process.env.SALAR_TEST_BIN ?? "../../../bin", "salar");

export interface Server {
  url: string;
  /** Is the server's working folder. */
  dir: string;
  stop: () => Promise<void>;
}

/** Starts `salar serve` in a new folder that holds the given files. */
export async function startSalar(args: string[] = [], files: Record<string, string> = {}): Promise<Server> {
  const dir = mkdtempSync(join(tmpdir(), "salar-web-"));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  const flags = ["--listen=127.0.0.1:0", "--grpc-listen=127.0.0.1:0", "--log-format=json", ...args];
  const child = spawn(salar, ["serve", ...flags], { cwd: dir, stdio: ["ignore", "inherit", "pipe"] });
  const exited = once(child, "exit");
  const stop = async () => {
    child.kill();
    await exited;
    rmSync(dir, { recursive: true, force: true });
  };
  let log = "";
  for await (const line of createInterface(child.stderr)) {
    log += `${line}\n`;
    if (!line.includes('"msg":"ready"')) continue;
    child.stderr.resume();
    return { url: `http://${/"http":"(.*?)"/.exec(log)?.[1] ?? ""}`, dir, stop };
  }
  await stop();
  throw new Error(`salar did not start:\n${log}`);
}

/** Runs another salar command and returns what it printed. */
export function runSalar(args: string[]): string {
  return execFileSync(salar, args, { encoding: "utf8", stdio: "pipe" });
}

export function startChromium(): Promise<Browser> {
  const onPath = () => execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath(),
    args: [
      ...["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"],
      ...["--disable-background-networking", "--disable-component-update"],
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}

/**
 * Uses a page in a new browser profile. It fails if the page throws, breaks its security policy,
 * opens a dialog, or asks for anything outside the URL's folder.
 */
export async function visit(
  browser: Browser,
  url: string,
  act: (page: Page) => Promise<void>,
  options: BrowserContextOptions = {},
): Promise<void> {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, timezoneId: "UTC", ...options });
  context.setDefaultTimeout(patience);
  const page = await context.newPage();
  const home = url.replace(/[?#].*/, "");
  const faults: string[] = [];
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
  page.on("request", (request) => request.url().startsWith(home) || faults.push(`request: ${request.url()}`));
  page.on("console", (message) => {
    if (message.type() === "error" && !message.text().startsWith("Failed to load")) faults.push(message.text());
  });
  try {
    await page.goto(url);
    await act(page);
  } finally {
    await context.close();
    assert.deepEqual(faults, []);
  }
}

/** Repeats a reading until it has the wanted value. */
export async function eventually<T>(read: () => T | Promise<T>, wanted: T): Promise<void> {
  for (const deadline = Date.now() + patience; ;) {
    const got = await read();
    try {
      assert.deepEqual(got, wanted);
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await sleep(50);
  }
}

/** Reads the text of a table's cells, without its headings. */
export function cells(scope: Page | Locator, label: string): Promise<string[][]> {
  return scope
    .locator(`table[aria-label="${label}"] tbody tr`)
    .evaluateAll((rows) =>
      rows.map((row) => [...row.querySelectorAll("td")].map((cell) => cell.innerText.replace(/\s+/g, " ").trim())),
    );
}

export function stateOf(page: Page): Record<string, string> {
  return Object.fromEntries(new URLSearchParams(page.url().replace(/^[^?]*/, "")));
}

export const editor = (page: Page) => page.getByRole("textbox", { name: "Query" });
export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const link = (page: Page | Locator, name: string) => page.getByRole("link", { name, exact: true });

/** Typing over coloured text would make Chromium try to keep the colour, and log that the policy refused. */
export async function clearQuery(page: Page): Promise<void> {
  await editor(page).press("ControlOrMeta+a");
  await page.keyboard.press("Backspace");
}

export async function runQuery(page: Page, query: string): Promise<void> {
  await clearQuery(page);
  await page.keyboard.insertText(query);
  await page.keyboard.press("Enter");
}

/** Moves the mouse to a place in the first chart, given as shares of its width and its height. */
export async function pointAt(page: Page, x: number, y: number): Promise<void> {
  await page.locator(".overlay").first().waitFor({ state: "attached" });
  const box = await page.locator(".u-over").first().boundingBox();
  if (!box) return pointAt(page, x, y); // A new answer has just replaced the chart.
  await page.mouse.move(box.x + x * box.width, box.y + y * box.height, { steps: 2 });
}

export async function dragAcross(page: Page, from: number, to: number): Promise<void> {
  await pointAt(page, from, 0.5);
  await page.mouse.down();
  await pointAt(page, to, 0.5);
  await page.mouse.up();
}

export async function tooltip(page: Page): Promise<string> {
  return (await page.locator(".tooltip").allInnerTexts()).join().replace(/\s+/g, " ");
}
