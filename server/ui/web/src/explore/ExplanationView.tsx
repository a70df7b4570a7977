import type { Explanation, Scan } from "../api/types";
import { Figures } from "../components/Figures";
import { formatBytes, formatCount, formatTime, plural } from "../lib/format";

export function ExplanationView({ explanation }: { explanation: Explanation }) {
  const { samplesRead, rowsRead, bytesRead, pushedDown, delegated, scans } = explanation;
  return (
    <div class="content">
      <div class="padded stack">
        <Figures
          of={{
            "Samples read": formatCount(samplesRead),
            "Rows read": formatCount(rowsRead),
            "Bytes read": formatBytes(bytesRead),
          }}
        />
        <Parts title="Evaluated on columns, during the scan" parts={pushedDown} />
        <Parts title="Evaluated by Prometheus's engine" parts={delegated} />
      </div>
      {scans.map((scan, i) => (
        <ScanDetails key={i} scan={scan} />
      ))}
    </div>
  );
}

function Parts({ title, parts }: { title: string; parts: string[] }) {
  if (parts.length === 0) return null;
  return (
    <div>
      <small>{title}</small>
      <pre class="boxed">{parts.join("\n")}</pre>
    </div>
  );
}

function ScanDetails({ scan }: { scan: Scan }) {
  const ranges = scan.ranges.map(({ start, end }) => `from ${start}\n  to ${end}`);
  if (scan.rangeCount > ranges.length) ranges.push(`and ${formatCount(scan.rangeCount - ranges.length)} more`);
  return (
    <div class="scan padded stack">
      <code>{scan.selector}</code>
      <Figures
        of={{
          Series: formatCount(scan.series),
          "In memory": formatCount(scan.headSeries),
          Buckets: formatCount(scan.buckets.length),
          Tablets: formatCount(scan.tablets),
          Rows: formatCount(scan.rowsRead),
          Bytes: formatBytes(scan.bytesRead),
          Samples: formatCount(scan.samplesRead),
        }}
      />
      <details>
        <summary class="muted">
          {plural(scan.rangeCount, "row range")}, {formatTime(scan.minTime)} to {formatTime(scan.maxTime)}
        </summary>
        <pre class="boxed">{ranges.join("\n") || "All of its samples are in memory."}</pre>
      </details>
    </div>
  );
}
