import { useCallback, useLayoutEffect, useState } from "preact/hooks";
import type { Client } from "../api/client";
import type { Explanation } from "../api/types";
import { useLoad } from "../api/useLoad";
import { update, useRange, type Route } from "../app/route";
import type { Exemplar } from "../charts/data";
import { CopyButton } from "../components/CopyButton";
import { Icon } from "../components/Icon";
import { choiceOf, Segments } from "../components/Segments";
import { Pending } from "../components/Status";
import { TimePicker } from "../components/TimePicker";
import { Editor } from "../editor/Editor";
import { hasOwnTime, isNrql, withoutTime } from "../lib/nrql";
import { downloadCsv } from "../lib/table";
import { formatRange, resolve, type Span, type TimeRange } from "../lib/time";
import type { Answer } from "./answer";
import { AnswerView } from "./AnswerView";
import { ExplanationView } from "./ExplanationView";
import { addToHistory } from "./history";
import { HistoryMenu } from "./HistoryMenu";
import { explainQuery, findExemplars, runQuery } from "./run";
import { Starters } from "./Starters";

const forms = { chart: "Chart", heatmap: "Heat map", table: "Table", explain: "Explain" };

interface Request {
  query: string;
  span: Span;
  form?: keyof typeof forms;
  withExemplars: boolean;
}

interface Outcome extends Request {
  answer?: Answer;
  exemplars?: Exemplar[];
  explanation?: Explanation;
}

async function fulfil(client: Client, request: Request): Promise<Outcome> {
  const { query, span, form, withExemplars } = request;
  if (!query) return request;
  if (form === "explain") return { ...request, explanation: await explainQuery(client, query, span) };
  const answer = await runQuery(client, query, span, form === "table");
  if (!withExemplars || !answer.lines || isNrql(query)) return { ...request, answer };
  return { ...request, answer, exemplars: await findExemplars(client, query, span) };
}

export function Explore({ route }: { route: Route }) {
  const query = route.state.q ?? "";
  const [range, form, withExemplars] = [useRange(route), choiceOf(forms, route.state.as), !!route.state.exemplars];
  const [draft, setDraft] = useState(query);
  useLayoutEffect(() => setDraft(query), [query]);
  const load = useCallback(
    (client: Client) => fulfil(client, { query, span: resolve(range), form, withExemplars }),
    [query, range, form, withExemplars],
  );
  const state = useLoad(load);
  const outcome = state.data?.query ? state.data : undefined;
  const answer = outcome?.answer;

  const run = (text: string) => {
    addToHistory(text);
    setDraft(text);
    if (text === query) state.reload();
    else update({ q: text.trim() && text });
  };
  // A time that the user picks takes the place of the query's own.
  const ownTime = hasOwnTime(query);
  const setRange = (next: TimeRange) => update({ range: formatRange(next), q: ownTime ? withoutTime(query) : query });

  return (
    <div class="stack">
      <div class="row toolbar">
        <h1 class="grow">Explore</h1>
        <HistoryMenu onPick={run} />
        <TimePicker
          range={ownTime ? (answer?.lines?.span ?? range) : range}
          text={ownTime ? "Set by the query" : undefined}
          onChange={setRange}
        />
      </div>
      <div class="query">
        <Editor text={draft} error={draft === query ? state.error : undefined} onChange={setDraft} onRun={run} />
        {draft && <span class="badge optional">{isNrql(draft) ? "NRQL" : "PromQL"}</span>}
        <button class="primary" onClick={() => run(draft)}>
          Run
        </button>
      </div>
      {query ? (
        <section class="card" aria-label="Answer" aria-busy={state.loading}>
          <header>
            <Segments
              label="Show as"
              choices={forms}
              value={form ?? answer?.best ?? "chart"}
              onChange={(as) => update({ as })}
            />
            <span class="muted grow whole">{answer?.size}</span>
            <div class="row">
              {answer?.lines && !isNrql(query) && (
                <label class="check">
                  <input
                    type="checkbox"
                    checked={withExemplars}
                    onChange={() => update({ exemplars: withExemplars ? "" : "1" })}
                  />
                  Exemplars
                </label>
              )}
              <CopyButton text={location.href} label="Link" />
              <button
                class="quiet"
                disabled={!answer}
                onClick={() => answer && downloadCsv(answer.table(), "salar.csv")}
              >
                <Icon name="download" />
                CSV
              </button>
            </div>
          </header>
          {!outcome && <Pending state={state} />}
          {outcome?.explanation && <ExplanationView explanation={outcome.explanation} />}
          {answer && (
            <AnswerView
              key={outcome.query}
              answer={answer}
              form={outcome.form}
              exemplars={outcome.exemplars}
              onZoom={setRange}
            />
          )}
        </section>
      ) : (
        <Starters range={route.state.range} />
      )}
    </div>
  );
}
