// Sends the tests' data through the server's own endpoints.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { runSalar, type Server } from "./rig";

/** Most of the data has a sample each minute of this hour, 12:00 to 13:00 on 2024-05-15. */
export const noon = Date.UTC(2024, 4, 15, 12);
export const theHour = `${noon}-${noon + 3_600_000}`;
export const minutes = Array.from({ length: 61 }, (_, minute) => minute);
export const at = (minute: number) => noon + 60_000 * minute;

export const markup = `<img src=x onerror="alert(1)"> & "quotes" \\ a.b|c`;

export function route(server: { url: string }, view: string, state: Record<string, string> = {}): string {
  return `${server.url}/#/${view}?${new URLSearchParams({ range: theHour, ...state }).toString()}`;
}

export async function post(server: Server, path: string, body: unknown, headers = {}): Promise<void> {
  const init = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
  const reply = await fetch(server.url + path, { ...init, body: JSON.stringify(body) });
  const text = await reply.text();
  assert.ok(reply.ok && !text.includes("errorMessage"), text);
}

/** Without a timestamp, a gauge is of now. */
export interface Gauge {
  name: string;
  value: number;
  timestamp?: number;
  attributes?: Record<string, string>;
}

export function sendGauges(server: Server, metrics: Gauge[], headers = {}): Promise<void> {
  return post(server, "/metric/v1", [{ metrics }], headers);
}

export function hourOf(name: string, attributes: Record<string, string>, value: (minute: number) => number): Gauge[] {
  return minutes.map((minute) => ({ name, attributes, timestamp: at(minute), value: value(minute) }));
}

/** Imports counters in Prometheus's text format, each of which gains the given amount a minute. */
export function importCounters(server: Server, gains: Record<string, number>): void {
  const lines = Object.entries(gains).flatMap(([series, gain]) =>
    minutes.map((minute) => `${series} ${1000 + gain * minute} ${at(minute) / 1000}\n`),
  );
  const file = join(server.dir, "counters.om");
  writeFileSync(file, `${lines.join("")}# EOF\n`);
  runSalar(["import", "--server", server.url, file]);
}

type Attributes = Record<string, string | number>;

export interface Timer {
  service: string;
  name: string;
  unit: string;
  attributes?: Attributes;
  /** Gives the bounds of an explicit histogram. Without them it is exponential, with buckets from 1, 2, 4 and so on. */
  bounds?: number[];
  /** Has what each bucket gains a minute. */
  gains: number[];
}

export const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";

const nanoseconds = (minute: number) => `${at(minute)}000000`;
const keyValues = (attributes: Attributes) =>
  Object.entries(attributes).map(([key, v]) => ({
    key,
    value: typeof v === "string" ? { stringValue: v } : { intValue: v },
  }));

/** Sends an OpenTelemetry histogram, with an exemplar of 1.5 at half past. */
export function sendTimer(
  server: Server,
  { service, name, unit, attributes = {}, bounds, gains }: Timer,
): Promise<void> {
  const dataPoints = minutes.map((minute) => {
    const bucketCounts = gains.map((gain) => gain * (minute + 10));
    return {
      attributes: keyValues(attributes),
      startTimeUnixNano: nanoseconds(-10),
      timeUnixNano: nanoseconds(minute),
      count: bucketCounts.reduce((a, b) => a + b),
      sum: minute,
      exemplars: minute === 30 ? [{ timeUnixNano: nanoseconds(minute), asDouble: 1.5, traceId }] : [],
      ...(bounds ? { explicitBounds: bounds, bucketCounts } : { scale: 0, positive: { offset: 0, bucketCounts } }),
    };
  });
  const data = { [bounds ? "histogram" : "exponentialHistogram"]: { aggregationTemporality: 2, dataPoints } };
  const resource = { attributes: keyValues({ "service.name": service }) };
  const metrics = [{ name, unit, description: "How long it took.", ...data }];
  return post(server, "/v1/metrics", { resourceMetrics: [{ resource, scopeMetrics: [{ metrics }] }] });
}
