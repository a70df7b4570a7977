import { forget, recall, remember } from "../lib/stored";

const mostQueries = 50;
// Longer ones would soon fill the browser's storage.
const longestQuery = 10_000;

/** Lists the queries that were run in this browser, the latest first. */
export function pastQueries(): string[] {
  return (recall(localStorage, "history") as string[] | null) ?? [];
}

export function addToHistory(query: string): void {
  if (!query.trim() || query.length > longestQuery) return;
  remember(localStorage, "history", [...new Set([query, ...pastQueries()])].slice(0, mostQueries));
}

export function clearHistory(): void {
  forget("history");
}
