// As much of NRQL's syntax as the page needs. The server is the judge of the rest.
import type { Span } from "./time";

/** Matches one token, each kind in a group of its own. */
export const tokenPattern = new RegExp(
  [
    /(?<comment>(?:--|\/\/).*|\/\*[\s\S]*?(?:\*\/|$))/,
    /(?<string>[rR]'[^']*'?|'(?:\\[\s\S]|[^'])*'?)/,
    /(?<name>`[^`]*`?)/,
    /(?<number>\d+(?:\.\d+)?(?:[eE][+-]?\d+)?)/,
    /(?<word>[\p{L}_][\p{L}\d_.%]*(?::\p{L}[\p{L}\d_.%]*)*)/u,
    /(?<symbol>\S)/,
  ]
    .map(({ source }) => source)
    .join("|"),
  "gu",
);

export interface Token {
  kind: string;
  text: string;
  /** Is the text in capitals if the token is a word, and otherwise empty. */
  word: string;
  from: number;
  to: number;
}

export function kindOf(match: RegExpMatchArray): string {
  return Object.keys(match.groups ?? {}).find((kind) => match.groups?.[kind]) ?? "symbol";
}

export function tokenize(query: string): Token[] {
  return [...query.matchAll(tokenPattern)]
    .map((match) => {
      const [text, kind, from] = [match[0], kindOf(match), match.index];
      return { kind, text, word: kind === "word" ? text.toUpperCase() : "", from, to: from + text.length };
    })
    .filter(({ kind }) => kind !== "comment");
}

const words = (list: string) => list.split(" ");

export const clauses = words(
  "SELECT FROM WHERE FACET ORDER LIMIT OFFSET SINCE UNTIL TIMESERIES SLIDE COMPARE WITH RAW",
);
export const keywords = [
  ...clauses,
  ...words("AS BY ASC DESC CASES AND OR NOT IN IS NULL TRUE FALSE LIKE RLIKE AGO AUTO MAX TIMEZONE"),
];

/** Tells NRQL from PromQL, in which "select" and "from" may still be the names of metrics. */
export function isNrql(query: string): boolean {
  const tokens = tokenize(query);
  const [first, second] = tokens;
  if (!first || !second || !["SELECT", "FROM"].includes(first.word)) return false;
  if (second.text === "*" || second.text === "-") return tokens.length === 2 || tokens.some((t) => t.word === "FROM");
  if (second.kind === "symbol") return second.text === "(";
  return !words("AND OR UNLESS ATAN2 OFFSET").includes(second.word);
}

const isTimeClause = ({ word }: Token) => word === "SINCE" || word === "UNTIL";

export function hasOwnTime(query: string): boolean {
  return isNrql(query) && tokenize(query).some(isTimeClause);
}

/** Takes SINCE and UNTIL out of a query, and leaves the rest as it was written. */
export function withoutTime(query: string): string {
  const starts = tokenize(query).filter(({ word }) => clauses.includes(word));
  const kept = starts.map((start, i) => (isTimeClause(start) ? "" : query.slice(start.from, starts[i + 1]?.from)));
  return (query.slice(0, starts[0]?.from) + kept.join("")).trimEnd();
}

/** Gives a query a span unless it has its own. The new line ends any comment. */
export function withTime(query: string, { from, to }: Span): string {
  return hasOwnTime(query) ? query : `${query}\nSINCE ${from} UNTIL ${to}`;
}

/** Returns nothing for a name with a backtick, which NRQL has no way to escape. */
export function quoteName(name: string): string | undefined {
  if (name.includes("`")) return undefined;
  return /^[a-zA-Z_][\w.]*$/.test(name) && !keywords.includes(name.toUpperCase()) ? name : `\`${name}\``;
}
