// Builds PromQL. Every name or value that comes from the store passes through here.

/** JSON's escapes are all valid in PromQL. */
const quote = (text: string) => JSON.stringify(text);

export function labelName(name: string): string {
  return /^[a-zA-Z_]\w*$/.test(name) ? name : quote(name);
}

export function matcher(label: string, operator: "=" | "!=" | "=~", value: string): string {
  return labelName(label) + operator + quote(value);
}

export function oneOf(label: string, values: string[]): string {
  if (values.length === 1) return matcher(label, "=", values.join());
  return matcher(label, "=~", values.map((value) => value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"));
}

// Unquoted, these would be read as numbers or operators.
const reserved = /^(inf|nan|on|ignoring|group_left|group_right|bool|atan2)$/i;

export function selector(metric: string, ...matchers: string[]): string {
  if (!/^[a-zA-Z_:][\w:]*$/.test(metric) || reserved.test(metric)) {
    return `{${[quote(metric), ...matchers].join(", ")}}`;
  }
  return matchers.length > 0 ? `${metric}{${matchers.join(", ")}}` : metric;
}
