// What the page keeps in the browser. Keys hold the path, so servers behind one proxy stay apart.

const keyOf = (name: string) => `salar:${new URL(".", location.href).pathname}:${name}`;

export function recall(storage: Storage, name: string): unknown {
  return JSON.parse(storage.getItem(keyOf(name)) ?? "null");
}

export function remember(storage: Storage, name: string, value: unknown): void {
  storage.setItem(keyOf(name), JSON.stringify(value));
}

export function forget(name: string): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(keyOf(name));
}
