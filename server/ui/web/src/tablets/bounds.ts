import type { Tablet, TabletBound } from "../api/types";

export function tableName({ tenant, table }: Tablet): string {
  return tenant ? `${tenant}/${table.split("/").at(-1) ?? ""}` : table;
}

/** Writes a row key as its fields or, in a table of another format, as its printable bytes. */
export function describeBound({ bucket, day, tenant, metric, promoted = {}, hex = "", hidden }: TabletBound): string {
  const fields = [
    bucket === undefined ? printable(hex) : `bucket ${bucket}`,
    day,
    tenant,
    metric,
    ...Object.entries(promoted).map(([name, value]) => `${name}=${value}`),
    hidden && "(hidden)",
  ];
  return fields.filter(Boolean).join(" / ");
}

function printable(hex: string): string {
  return hex.replace(/../g, (digits) => {
    const byte = parseInt(digits, 16);
    return byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : `\\x${digits}`;
  });
}

export const startOf = ({ start }: Tablet) => (start ? describeBound(start) : "start");
export const endOf = ({ end }: Tablet) => (end ? describeBound(end) : "end");
