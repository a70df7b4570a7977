import { formatPercent, formatRate, formatSeconds, type Format } from "../lib/format";
import type { Signal } from "./queries";

export const displays: Record<Signal, { title: string; format: Format }> = {
  throughput: { title: "Throughput", format: formatRate },
  errors: { title: "Error rate", format: formatPercent },
  p50: { title: "p50", format: formatSeconds },
  p95: { title: "p95", format: formatSeconds },
  p99: { title: "p99", format: formatSeconds },
};
