import { useState } from "preact/hooks";
import { formatTime } from "../lib/format";
import { isValid, resolve, zoomOut, type TimeRange } from "../lib/time";
import { IconButton } from "./Icon";
import { Menu } from "./Menu";

const presets = new Map([
  ["5m", "5 minutes"],
  ["15m", "15 minutes"],
  ["1h", "hour"],
  ["3h", "3 hours"],
  ["12h", "12 hours"],
  ["1d", "24 hours"],
  ["7d", "7 days"],
  ["30d", "30 days"],
  ["90d", "90 days"],
  ["1y", "year"],
]);

const toTheSecond = (ms: number) => formatTime(ms).slice(0, 19);

function describe(range: TimeRange): string {
  if (typeof range === "string") return `Last ${presets.get(range) ?? range}`;
  const [from, to] = [toTheSecond(range.from), toTheSecond(range.to)];
  return `${from} – ${to.replace(from.slice(0, 11), "")}`;
}

interface Props {
  range: TimeRange;
  /** Replaces the description of the range. */
  text?: string;
  onChange: (range: TimeRange) => void;
}

export function TimePicker({ range, text, onChange }: Props) {
  return (
    <div class="row time-picker">
      <IconButton icon="zoomOut" label="Zoom out" onClick={() => onChange(zoomOut(range))} />
      <Menu icon="clock" label="Time range" text={text ?? describe(range)}>
        {(close) => (
          <Choices
            range={range}
            onChange={(next) => {
              close();
              onChange(next);
            }}
          />
        )}
      </Menu>
    </div>
  );
}

function Choices({ range, onChange }: Props) {
  const [span, setSpan] = useState(() => resolve(range));
  const field = (label: string, end: "from" | "to") => (
    <label class="field">
      {label}
      <input
        type="datetime-local"
        step={1}
        required
        defaultValue={toTheSecond(resolve(range)[end])}
        onInput={({ currentTarget: { value } }) => setSpan((old) => ({ ...old, [end]: new Date(value).getTime() }))}
      />
    </label>
  );
  return (
    <div class="time-choices">
      <div class="options">
        {[...presets.keys()].map((preset) => (
          <button key={preset} aria-current={preset === range} onClick={() => onChange(preset)}>
            {describe(preset)}
          </button>
        ))}
      </div>
      <form
        class="stack"
        noValidate
        onSubmit={(event) => {
          event.preventDefault();
          onChange(span);
        }}
      >
        {field("From", "from")}
        {field("To", "to")}
        <small>
          {isValid(span)
            ? `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`
            : "The start must come before the end."}
        </small>
        <button class="primary" disabled={!isValid(span)}>
          Apply
        </button>
      </form>
    </div>
  );
}
