import { href } from "../app/route";

export function QueryLinks({ queries, range }: { queries: { title: string; query: string }[]; range?: string }) {
  return (
    <div class="query-links">
      {queries.map(({ title, query }) => (
        <a key={query} href={href("explore", { q: query, range })}>
          <span class="muted">{title}</span>
          <code>{query}</code>
        </a>
      ))}
    </div>
  );
}
