import { useState } from "preact/hooks";
import { Icon } from "./Icon";

/** Shows nothing on a plain-HTTP page away from localhost, where browsers have no clipboard. */
export function CopyButton({ text, label }: { text: string; label: string }) {
  const [copied, setCopied] = useState(false);
  if (!isSecureContext) return null;
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return (
    <button class="quiet" onClick={() => void copy()}>
      <Icon name={copied ? "check" : "copy"} />
      {label}
    </button>
  );
}
