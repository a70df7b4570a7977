import type { Labels } from "../api/types";

/** A row of headline figures, by name. */
export function Figures({ of }: { of: Record<string, string> }) {
  return (
    <dl class="figures">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A number beside a bar that shows its share of the greatest. */
export function Bar({ share, text }: { share: number; text: string }) {
  return (
    <span class="bar">
      {text}
      <i style={{ "--share": `${100 * (share || 0)}%` }} />
    </span>
  );
}

export function Chips({ labels }: { labels: Labels }) {
  return (
    <span class="chips">
      {Object.entries(labels).map(([name, value]) => (
        <span class="chip" key={name}>
          <span class="muted">{name}=</span>
          {value}
        </span>
      ))}
    </span>
  );
}
