import type { ComponentChildren } from "preact";
import type { Loaded } from "../api/useLoad";

export function Problem({ error }: { error: Error }) {
  return (
    <p class="notice problem" role="alert">
      {error.message}
    </p>
  );
}

/** Stands in for something that has not loaded. */
export function Pending({ state }: { state: Loaded<unknown> }) {
  if (state.error) return <Problem error={state.error} />;
  return (
    <p class="empty loading" role="status">
      Loading…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children && <p>{children}</p>}
    </div>
  );
}
