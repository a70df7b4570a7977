import type { Completion, CompletionSource } from "@codemirror/autocomplete";
import { StreamLanguage } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import type { Client } from "../api/client";
import { labelNames, metricNames } from "../api/lookups";
import { clauses, keywords, kindOf, quoteName, tokenize, tokenPattern } from "../lib/nrql";

const functions = (
  "sum count average min max latest earliest rate filter percentage derivative predictLinear latestrate " +
  "percentile median bucketPercentile histogram uniqueCount uniques keyset cardinality getField " +
  "abs ceil floor sqrt round pow clamp_min clamp_max"
).split(" ");

const phrases = [
  ...["FROM Metric", "WHERE", "FACET", "FACET CASES", "TIMESERIES", "SINCE", "UNTIL", "LIMIT", "OFFSET", "ORDER BY"],
  ...[
    "SLIDE BY",
    "COMPARE WITH",
    "WITH TIMEZONE",
    "SELECT",
    "AS",
    "AND",
    "OR",
    "NOT",
    "IN",
    "LIKE",
    "RLIKE",
    "IS NULL",
  ],
];
const timeWords = "ago seconds minutes hour hours day days week weeks month months today yesterday now".split(" ");

const atStart = new RegExp(`^(?:${tokenPattern.source})`, "u");

const language = StreamLanguage.define({
  token(stream) {
    if (stream.eatSpace()) return null;
    const match = stream.match(atStart) as RegExpMatchArray;
    const kind = kindOf(match);
    if (kind !== "word") return ["comment", "string", "number"].includes(kind) ? kind : null;
    if (stream.peek() === "(" && functions.includes(match[0])) return "variableName.function";
    return keywords.includes(match[0].toUpperCase()) ? "keyword" : null;
  },
  languageData: { closeBrackets: { brackets: ["(", "[", "'", "`"] } },
});

const options = (labels: string[], type: string): Completion[] => labels.map((label) => ({ label, type }));
const names = (labels: string[], type: string) =>
  labels.map((label) => ({ label, type, apply: quoteName(label) })).filter(({ apply }) => apply);

function completions(client: Client): CompletionSource {
  let metrics: Promise<Completion[]> | undefined, attributes: Promise<Completion[]> | undefined;
  // A failed look-up only means fewer suggestions.
  const offer = (list: Promise<string[]>, type: string) => list.then((all) => names(all, type)).catch(() => []);

  return async (context) => {
    const before = tokenize(context.state.sliceDoc(0, context.pos));
    const typing = before.at(-1)?.to === context.pos ? before.at(-1) : undefined;
    if (typing?.kind === "string" || (typing?.kind !== "word" && !context.explicit)) return null;
    const from = typing?.kind === "word" ? typing.from : context.pos;
    const earlier = before.filter(({ to }) => to <= from);
    const clause = earlier.findLast(({ word }) => clauses.includes(word))?.word ?? "";
    const last = earlier.at(-1);
    const afterOperand = last && (last.kind === "symbol" ? /[)\]]/.test(last.text) : !keywords.includes(last.word));

    metrics ??= offer(metricNames(client), "constant");
    attributes ??= offer(labelNames(client), "property");
    let found: Completion[];
    if (last?.word === "FROM") found = options(["Metric"], "type");
    else if (/SINCE|UNTIL|TIMESERIES|SLIDE|WITH/.test(clause)) found = options([...timeWords, ...phrases], "keyword");
    else if (afterOperand) found = options(phrases, "keyword");
    else if (clause === "SELECT" || clause === "ORDER") found = [...options(functions, "function"), ...(await metrics)];
    else found = [...(await attributes), ...options(["metricName"], "property")];
    return { from, options: found, validFor: /^[\w.]*$/ };
  };
}

export function nrql(client: Client): Extension {
  return [language, language.data.of({ autocomplete: completions(client) })];
}
