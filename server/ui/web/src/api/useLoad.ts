import { createContext } from "preact";
import { useCallback, useContext, useEffect, useState } from "preact/hooks";
import { Client } from "./client";

export const ClientContext = createContext(new Client({ token: "", tenant: "" }));

export interface Loaded<T> {
  /** The last answer, which stays while the next one loads. */
  data?: T;
  error?: Error;
  /** Is false during a refresh, which the user did not ask for. */
  loading: boolean;
  reload: () => void;
}

/**
 * Calls load whenever it changes, so it must be memoised. With refreshMs, it is called again that
 * long after each answer while the page is visible. A call that is no longer wanted is cancelled.
 */
export function useLoad<T>(load: (client: Client) => Promise<T>, refreshMs?: number): Loaded<T> {
  const client = useContext(ClientContext);
  const [round, setRound] = useState(0);
  const [state, setState] = useState<Omit<Loaded<T>, "reload">>({ loading: true });

  useEffect(() => {
    const abort = new AbortController();
    let timer: number | undefined;
    const schedule = () => {
      if (refreshMs) timer = window.setTimeout(() => (document.hidden ? schedule() : run()), refreshMs);
    };
    const finish = (outcome: { data: T } | { error: Error }) => {
      if (abort.signal.aborted) return;
      setState({ ...outcome, loading: false });
      schedule();
    };
    const run = () => {
      load(client.until(abort.signal)).then(
        (data) => finish({ data }),
        (error: unknown) => finish({ error: error instanceof Error ? error : new Error(String(error)) }),
      );
    };
    setState(({ data }) => ({ data, loading: true }));
    run();
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  }, [client, load, refreshMs, round]);

  return { ...state, reload: useCallback(() => setRound((n) => n + 1), []) };
}
