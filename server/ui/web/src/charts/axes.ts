import type uPlot from "uplot";
import { formatTime } from "../lib/format";
import { day, minute } from "../lib/time";
import type { Palette } from "./palette";

const font = "11px Inter, system-ui, sans-serif";

export function axis({ text, grid }: Palette): uPlot.Axis {
  return { font, stroke: text, gap: 6, grid: { stroke: grid, width: 1 }, ticks: { show: false } };
}

export function timeAxis(palette: Palette): uPlot.Axis {
  const label = (ms: number, apart: number) => {
    const [date = "", clock = ""] = formatTime(ms).split(" ");
    if (apart >= day || clock === "00:00:00") return date;
    return apart >= minute ? clock.slice(0, 5) : clock;
  };
  return {
    ...axis(palette),
    size: 26,
    space: 76,
    values: (_plot, ticks, _axis, _space, apart) => ticks.map((tick) => label(tick, apart)),
  };
}

/** Makes an axis as wide as its labels. uPlot first asks before there are any. */
export function fitLabels(_plot: uPlot, labels: string[] | null): number {
  return 14 + 6.6 * Math.max(3, ...(labels ?? []).map((label) => label.length));
}
