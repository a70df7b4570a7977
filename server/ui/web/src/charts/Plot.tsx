import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import type { Span } from "../lib/time";

/** A place in the plotting area, in CSS pixels. */
export interface Point {
  x: number;
  y: number;
}

/** What a chart draws, apart from its size, its time scale and its cursor. */
export interface Drawing {
  span: Span;
  data: uPlot.AlignedData;
  y: uPlot.Scale;
  options: Pick<uPlot.Options, "series" | "axes" | "plugins">;
}

interface Props {
  label: string;
  /** Must be memoised: each new one is drawn from scratch. */
  drawing: Drawing;
  onZoom?: (span: Span) => void;
  /** Lies over the plotting area. Moving the cursor redraws only this, never the canvas. */
  overlay: (plot: uPlot, cursor?: Point) => ComponentChildren;
}

const sizeOf = (element: HTMLElement) => ({ width: element.clientWidth, height: element.clientHeight });

/** A uPlot over time that fills its box, zooms on a drag, and has a cursor for mouse and keys. */
export function Plot({ label, drawing, onZoom, overlay }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const zoom = useRef(onZoom);
  const [drawn, setDrawn] = useState<{ plot: uPlot; drawing: Drawing }>();
  const [cursor, setCursor] = useState<Point>();
  useEffect(() => void (zoom.current = onZoom));

  useLayoutEffect(() => {
    const element = host.current;
    if (!element) return undefined;
    const { span, data, y, options } = drawing;
    const plot = new uPlot(
      {
        ...options,
        ...sizeOf(element),
        ms: 1,
        padding: [10, 14, 0, 0],
        scales: { x: { range: [span.from, span.to] }, y },
        legend: { show: false },
        cursor: { y: false, points: { show: false }, drag: { x: !!zoom.current, setScale: false, dist: 6 } },
        hooks: {
          draw: [(self) => setDrawn({ plot: self, drawing })],
          setCursor: [({ cursor: { left: x = -1, top = -1 } }) => setCursor(x < 0 ? undefined : { x, y: top })],
          setSelect: [(self) => zoomToSelection(self, zoom.current)],
        },
      },
      data,
      element,
    );
    const observer = new ResizeObserver(() => {
      const size = sizeOf(element);
      if (size.width !== plot.width || size.height !== plot.height) plot.setSize(size);
    });
    observer.observe(element);
    return () => {
      observer.disconnect();
      plot.destroy();
    };
  }, [drawing]);

  const plot = drawn?.drawing === drawing ? drawn.plot : undefined;
  return (
    <div class="plot">
      <div
        class="canvas"
        ref={host}
        role="img"
        aria-label={label}
        tabIndex={0}
        onKeyDown={(event) => plot && steer(plot, event, cursor)}
        onBlur={() => plot?.setCursor({ left: -10, top: -10 })}
      />
      {plot && (
        <div class="overlay" style={plot.over.style.cssText}>
          {overlay(plot, cursor)}
        </div>
      )}
    </div>
  );
}

function zoomToSelection(plot: uPlot, onZoom?: (span: Span) => void): void {
  const { left, width } = plot.select;
  const second = (x: number) => plot.posToVal(x, "x") / 1000;
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  if (width > 0) onZoom?.({ from: 1000 * Math.floor(second(left)), to: 1000 * Math.ceil(second(left + width)) });
}

function steer(plot: uPlot, event: KeyboardEvent, cursor?: Point): void {
  const moves: Record<string, [number, number]> = {
    ArrowLeft: [-1, 0],
    ArrowRight: [1, 0],
    ArrowUp: [0, -1],
    ArrowDown: [0, 1],
  };
  const move = moves[event.key];
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  const { clientWidth: width, clientHeight: height } = plot.over;
  const { x, y } = cursor ?? { x: width, y: height / 2 };
  const step = (at: number, by: number, most: number) =>
    Math.max(0, Math.min(most - 1, at + by * (event.shiftKey ? 40 : 6)));
  plot.setCursor({ left: step(x, move[0], width), top: step(y, move[1], height) });
}

/** A box beside a point, on the side that has more room. */
export function Tooltip({ plot, at, children }: { plot: uPlot; at: Point; children: ComponentChildren }) {
  const [width, height] = [plot.bbox.width / devicePixelRatio, plot.bbox.height / devicePixelRatio];
  const side = at.x < width / 2 ? { left: `${at.x + 14}px` } : { right: `${width - at.x + 14}px` };
  const level = at.y < height / 2 ? { top: `${at.y + 10}px` } : { bottom: `${height - at.y + 10}px` };
  return (
    <div class="tooltip" role="status" style={{ ...side, ...level }}>
      {children}
    </div>
  );
}
