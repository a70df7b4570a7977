import type { ComponentChildren } from "preact";
import { useId, useRef, useState } from "preact/hooks";
import { Icon, type IconName } from "./Icon";

interface Props {
  icon: IconName;
  label: string;
  text: string;
  children: (close: () => void) => ComponentChildren;
}

/** A button that opens a panel under its right edge. The browser sees to Escape and the focus. */
export function Menu({ icon, label, text, children }: Props) {
  const id = useId();
  const panel = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);
  const place = (button: HTMLElement) => {
    const { bottom, right } = button.getBoundingClientRect();
    panel.current?.style.setProperty("--top", `${bottom + scrollY}px`);
    panel.current?.style.setProperty("--right", `${document.documentElement.clientWidth - right}px`);
  };
  return (
    <>
      <button popovertarget={id} title={label} onClick={(event) => place(event.currentTarget)}>
        <Icon name={icon} />
        <span class="clip">{text}</span>
      </button>
      <div
        id={id}
        ref={panel}
        popover="auto"
        class="menu"
        role="dialog"
        aria-label={label}
        onBeforeToggle={(event) => setOpen(event.newState === "open")}
      >
        {open && children(() => panel.current?.hidePopover())}
      </div>
    </>
  );
}
