import { useContext } from "preact/hooks";
import { href } from "../app/route";
import { ThemeContext } from "../app/theme";
import { Swatch } from "../charts/Legend";
import { lineColor, palettes } from "../charts/palette";
import { Sparkline } from "../charts/Sparkline";
import { DataTable, type Column } from "../components/DataTable";
import { signals, type Overview, type Subject } from "./overview";
import type { Signal } from "./queries";
import { displays } from "./signals";

const worryingErrors = 0.02;

/** Lists each subject's signals over the whole span. Each figure links to its query. */
export function SubjectTable({ overview: { subjects, job }, range }: { overview: Overview; range?: string }) {
  const palette = palettes[useContext(ThemeContext)];
  const stroke = (subject: Subject) => lineColor(palette, subjects.indexOf(subject));

  const name: Column<Subject> = {
    title: job ? "Operation" : "Service",
    class: "whole",
    order: (subject) => subject.name,
    cell: (subject) => (
      <span class="row">
        <Swatch line={{ stroke: stroke(subject) }} />
        <b class="clip">
          {job ? subject.name : <a href={href("services", { service: subject.job, range })}>{subject.name}</a>}
        </b>
        <span class="badge optional">{subject.protocol}</span>
      </span>
    ),
  };
  const figure = (signal: Signal): Column<Subject> => ({
    title: displays[signal].title,
    class: signal === "p50" || signal === "p99" ? "number optional" : "number",
    order: ({ overall }) => overall[signal] ?? NaN,
    cell: (subject) => {
      const [value, values] = [subject.overall[signal], subject.overTime[signal]];
      if (typeof value !== "number") return "–";
      return (
        <a
          class={signal === "errors" && value >= worryingErrors ? "figure bad" : "figure"}
          href={href("explore", { q: subject.queries[signal], range })}
          title="Open the query"
        >
          {values && <Sparkline values={values} stroke={stroke(subject)} />}
          <span>{displays[signal].format(value)}</span>
        </a>
      );
    },
  });
  return <DataTable label={job ? "Operations" : "Services"} columns={[name, ...signals.map(figure)]} rows={subjects} />;
}
