import type uPlot from "uplot";
import { formatNumber, formatTime } from "../lib/format";
import type { Exemplar } from "./data";

interface Props {
  plot: uPlot;
  exemplars?: Exemplar[];
  /** Gives a value's place on the y scale. */
  level: (value: number) => number;
  onPick?: (exemplar: Exemplar) => void;
}

/** Marks exemplars on a chart. Those beyond its scale sit at the edge. */
export function ExemplarMarks({ plot, exemplars = [], level, onPick }: Props) {
  const height = plot.bbox.height / devicePixelRatio;
  return (
    <>
      {exemplars.map((exemplar, i) => {
        const top = Math.max(0, Math.min(height, plot.valToPos(level(exemplar.value), "y")));
        return (
          <button
            key={i}
            class="exemplar"
            title={`Exemplar: ${formatNumber(exemplar.value)} at ${formatTime(exemplar.time)}`}
            style={{ left: `${plot.valToPos(exemplar.time, "x")}px`, top: `${top}px` }}
            onClick={() => onPick?.(exemplar)}
          />
        );
      })}
    </>
  );
}
