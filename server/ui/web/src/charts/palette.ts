import type { Theme } from "../app/theme";

export interface Palette {
  text: string;
  grid: string;
  lines: string[];
  /** Runs from cold to hot. */
  heat: string[];
}

export const palettes: Record<Theme, Palette> = {
  light: {
    text: "#636e7b",
    grid: "#edf0f3",
    lines: [
      "#0f8b8d",
      "#e8833a",
      "#5b6ee1",
      "#d1497a",
      "#6aa632",
      "#9b59c7",
      "#c9a006",
      "#2e9fdf",
      "#a5623f",
      "#6b7a8c",
    ],
    heat: ["#e6f4f1", "#c2e6df", "#93d3ca", "#5fbbb8", "#349eab", "#247d9c", "#2b5b8d", "#363a78", "#35195a"],
  },
  dark: {
    text: "#8f9bab",
    grid: "#232a33",
    lines: [
      "#3cc5c0",
      "#f5a05c",
      "#8c9bff",
      "#f078a3",
      "#94cf5c",
      "#c391ec",
      "#e8c94a",
      "#5fbdf5",
      "#d09070",
      "#9fadbe",
    ],
    heat: ["#1b2a38", "#1d3c52", "#1c5469", "#1a6f7c", "#218b87", "#43a888", "#7cc380", "#bcdb7a", "#fbef8a"],
  },
};

export function lineColor({ lines }: Palette, index: number): string {
  return lines[index % lines.length] ?? "";
}

/** Colours a share of the hottest value. The root spreads out the low ones, which are most. */
export function heatColor({ heat }: Palette, share: number): string {
  return heat[Math.min(heat.length - 1, Math.floor(Math.sqrt(share) * heat.length))] ?? "";
}
