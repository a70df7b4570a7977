// The view and its state live after the "#", so a URL can be shared and works under any path.
import { useEffect, useMemo, useState } from "preact/hooks";
import { formatRange, parseRange, type TimeRange } from "../lib/time";

type State = Record<string, string | undefined>;

export interface Route {
  view: string;
  state: State;
}

function current(): Route {
  const [, view = "", state = ""] = /^#\/([^?]*)\??(.*)/.exec(location.hash) ?? [];
  return { view, state: Object.fromEntries(new URLSearchParams(state)) };
}

export function href(view: string, state: State = {}): string {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(state)) if (value) params.set(name, value);
  return params.size > 0 ? `#/${view}?${params.toString()}` : `#/${view}`;
}

/** Changes part of the present view's state, as a new step of the browser's history or in place. */
export function update(changes: State, how: "assign" | "replace" = "assign"): void {
  const { view, state } = current();
  location[how](href(view, { ...state, ...changes }));
}

export function useRoute(home: string): Route {
  const [route, setRoute] = useState(current);
  useEffect(() => {
    const follow = () => {
      if (!current().view) history.replaceState(null, "", href(home));
      setRoute(current());
    };
    follow();
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, [home]);
  return route;
}

export function useRange({ state }: Route): TimeRange {
  return useMemo(() => parseRange(state.range ?? ""), [state.range]);
}

export function setRange(range: TimeRange): void {
  update({ range: formatRange(range) });
}

/** Turns the link in an alert, which has its query before the "#", into the page's own. */
export function adoptAlertLink(): void {
  const q = new URLSearchParams(location.search).get("query");
  if (q) history.replaceState(null, "", `./${href("explore", { q })}`);
}
