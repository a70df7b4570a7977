interface Props<T extends string> {
  label: string;
  choices: Record<T, string>;
  value: T;
  onChange: (value: T) => void;
}

/** A row of buttons, of which one is chosen. */
export function Segments<T extends string>({ label, choices, value, onChange }: Props<T>) {
  return (
    <div class="segments" role="group" aria-label={label}>
      {(Object.keys(choices) as T[]).map((choice) => (
        <button key={choice} aria-pressed={choice === value} onClick={() => onChange(choice)}>
          {choices[choice]}
        </button>
      ))}
    </div>
  );
}

/** Returns the choice that a URL names, if it is one. */
export function choiceOf<T extends string>(choices: Record<T, string>, name = ""): T | undefined {
  return Object.hasOwn(choices, name) ? (name as T) : undefined;
}
