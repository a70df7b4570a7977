import type { Span } from "../lib/time";
import type { Client, Params } from "./client";

export interface Lookup {
  selector?: string;
  span?: Span;
  limit?: number;
}

export function spanParams({ from, to }: Span): Params {
  return { start: from / 1000, end: to / 1000 };
}

function lookupParams({ selector, span, limit }: Lookup): Params {
  return { ...(selector && { "match[]": selector }), ...(span && spanParams(span)), ...(limit && { limit }) };
}

export function labelNames(client: Client, lookup: Lookup = {}): Promise<string[]> {
  return client.get("labels", lookupParams(lookup));
}

export function labelValues(client: Client, label: string, lookup: Lookup = {}): Promise<string[]> {
  // Prometheus's escaping keeps any name, even "..", one segment of the path.
  const escaped = label.replace(/[^a-zA-Z]/gu, (c) => `_${(c.codePointAt(0) ?? 0).toString(16)}_`);
  return client.get(`label/U__${escaped}/values`, lookupParams(lookup));
}

export function metricNames(client: Client, lookup?: Lookup): Promise<string[]> {
  return labelValues(client, "__name__", lookup);
}
