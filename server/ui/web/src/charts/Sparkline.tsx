import { greatest, pathThrough, type Line } from "./data";

export function Sparkline({ values, stroke }: { values: Line["values"]; stroke: string }) {
  const top = greatest(values, 0) || 1;
  return (
    <svg class="sparkline optional" viewBox={`0 0 ${values.length} 1`} preserveAspectRatio="none" aria-hidden="true">
      <path d={pathThrough(values, (value, i) => [i, 1 - value / top])} stroke={stroke} />
    </svg>
  );
}
