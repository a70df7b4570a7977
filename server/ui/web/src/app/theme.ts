import { createContext } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { recall, remember } from "../lib/stored";

export type Theme = "light" | "dark";

/** Tells charts, which a style sheet cannot reach, which colours to paint in. */
export const ThemeContext = createContext<Theme>("light");

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function chosen(): Theme {
  return (recall(localStorage, "theme") as Theme | null) ?? (prefersDark.matches ? "dark" : "light");
}

/** Returns the theme, which is the system's until the user toggles it. */
export function useTheme(): [Theme, toggle: () => void] {
  const [theme, setTheme] = useState(chosen);
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
  }, [theme]);
  useEffect(() => {
    const follow = () => setTheme(chosen());
    prefersDark.addEventListener("change", follow);
    return () => prefersDark.removeEventListener("change", follow);
  }, []);
  const toggle = () => {
    remember(localStorage, "theme", theme === "dark" ? "light" : "dark");
    setTheme(chosen());
  };
  return [theme, toggle];
}
