import { Menu } from "../components/Menu";
import { clearHistory, pastQueries } from "./history";

export function HistoryMenu({ onPick }: { onPick: (query: string) => void }) {
  const panel = (close: () => void) => {
    const queries = pastQueries();
    if (queries.length === 0) return <p class="muted padded">The queries that you run will be listed here.</p>;
    return (
      <div class="options history" onClick={close}>
        {queries.map((query) => (
          <button key={query} class="code clip" title={query} onClick={() => onPick(query)}>
            {query}
          </button>
        ))}
        <button class="muted" onClick={clearHistory}>
          Clear the history
        </button>
      </div>
    );
  };
  return (
    <Menu icon="history" label="History" text="History">
      {panel}
    </Menu>
  );
}
