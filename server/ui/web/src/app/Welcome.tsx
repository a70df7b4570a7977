import type { Credentials } from "../api/client";
import { CopyButton } from "../components/CopyButton";
import { snippets } from "./snippets";

export function Welcome({ credentials }: { credentials: Credentials }) {
  const base = new URL(".", location.href).href.slice(0, -1);
  return (
    <div class="welcome stack">
      <div>
        <h1>Salar is ready for data</h1>
        <p class="muted">
          This page moves on as soon as a sample arrives. To look round first, run <code>salar serve --demo</code>; to
          load files, <code>salar import</code>.
        </p>
      </div>
      {snippets(base, credentials).map(({ title, note, text }) => (
        <section class="card" key={title} aria-label={title}>
          <header>
            <h2>{title}</h2>
            <span class="muted grow">{note}</span>
            <CopyButton text={text} label="Copy" />
          </header>
          <pre tabIndex={0}>{text}</pre>
        </section>
      ))}
    </div>
  );
}
