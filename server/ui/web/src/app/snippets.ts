import type { Credentials } from "../api/client";

export interface Snippet {
  title: string;
  note: string;
  text: string;
}

const shell = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;
const yaml = (text: string) => JSON.stringify(text);

/** Says how to send data to a server. The user's own token is never shown. */
export function snippets(base: string, { token, tenant }: Credentials): Snippet[] {
  const headers = Object.entries({ "Api-Key": token && "YOUR_TOKEN", "X-Scope-OrgID": tenant }).filter(([, v]) => v);
  const yamlHeaders = headers.length > 0 ? ["    headers:", ...headers.map(([k, v]) => `      ${k}: ${yaml(v)}`)] : [];
  const variable = headers.map(([k, v]) => `${k}=${encodeURIComponent(v)}`).join();
  return [
    {
      title: "One point, now",
      note: "New Relic's Metric API, from a shell.",
      lines: [
        `curl ${shell(`${base}/metric/v1`)} \\`,
        ...headers.map(([k, v]) => `  -H ${shell(`${k}: ${v}`)} \\`),
        `  -H 'Content-Type: application/json' \\`,
        `  -d '[{"metrics": [{"name": "room.temperature", "value": 21.5}]}]'`,
      ],
    },
    {
      title: "Prometheus",
      note: "Add this to prometheus.yml.",
      lines: [
        "remote_write:",
        `  - url: ${yaml(`${base}/api/v1/write`)}`,
        "    send_exemplars: true",
        "    send_native_histograms: true",
        ...yamlHeaders,
      ],
    },
    {
      title: "OpenTelemetry SDK",
      note: "Set these where the program runs.",
      lines: [
        "export OTEL_EXPORTER_OTLP_METRICS_PROTOCOL=http/protobuf",
        `export OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=${shell(`${base}/v1/metrics`)}`,
        ...(variable ? [`export OTEL_EXPORTER_OTLP_METRICS_HEADERS=${shell(variable)}`] : []),
      ],
    },
    {
      title: "OpenTelemetry Collector",
      note: "Add this exporter to a metrics pipeline.",
      lines: ["exporters:", "  otlphttp:", `    endpoint: ${yaml(base)}`, ...yamlHeaders],
    },
  ].map(({ lines, ...rest }) => ({ ...rest, text: lines.join("\n") }));
}
