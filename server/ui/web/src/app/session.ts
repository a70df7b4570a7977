import type { Credentials } from "../api/client";
import { clearHistory } from "../explore/history";
import { forget, recall, remember } from "../lib/stored";

export const anonymous: Credentials = { token: "", tenant: "" };

export function savedCredentials(): Credentials {
  const saved = recall(sessionStorage, "credentials") ?? recall(localStorage, "credentials");
  return (saved as Credentials | null) ?? anonymous;
}

/** Keeps credentials until the tab closes or, if they are to last, until the user signs out. */
export function saveCredentials(credentials: Credentials, lasting: boolean): void {
  forget("credentials");
  remember(lasting ? localStorage : sessionStorage, "credentials", credentials);
}

export function endSession(): void {
  forget("credentials");
  clearHistory();
}
