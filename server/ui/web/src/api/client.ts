export interface Credentials {
  token: string;
  tenant: string;
}

export type Params = Record<string, string | number>;

export interface Reply<T> {
  data: T;
  warnings?: string[];
  infos?: string[];
}

export class ApiError extends Error {
  /** The status is 0 if no reply came. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Calls the API of the server that the page came from, under whatever path that was. */
export class Client {
  constructor(
    private readonly credentials: Credentials,
    private readonly onUnauthorized?: () => void,
    private readonly signal?: AbortSignal,
  ) {}

  /** Returns a client whose calls end with the signal. */
  until(signal: AbortSignal): Client {
    return new Client(this.credentials, this.onUnauthorized, signal);
  }

  async get<T>(path: string, params: Params = {}): Promise<T> {
    return (await this.call<T>(`${path}?${form(params).toString()}`, {})).data;
  }

  post<T>(path: string, params: Params): Promise<Reply<T>> {
    return this.call(path, { method: "POST", body: form(params) });
  }

  /** Is the browser's fetch, with the credentials added. */
  async fetch(url: RequestInfo, init: RequestInit = {}): Promise<Response> {
    const { token, tenant } = this.credentials;
    // This header keeps the server from asking for the browser's own password box.
    const headers = new Headers({ "X-Requested-With": "fetch" });
    if (token) headers.set("Authorization", `Bearer ${token}`);
    if (tenant) headers.set("X-Scope-OrgID", tenant);
    const response = await fetch(url, { signal: this.signal, ...init, headers }).catch(() => {
      throw new ApiError(0, "Salar does not answer. Is it running?");
    });
    if (response.status === 401) this.onUnauthorized?.();
    return response;
  }

  private async call<T>(path: string, init: RequestInit): Promise<Reply<T>> {
    const response = await this.fetch(`api/v1/${path}`, init);
    const body = (await response.json().catch(() => undefined)) as (Reply<T> & { error?: string }) | undefined;
    if (!response.ok || !body) {
      throw new ApiError(response.status, body?.error ?? `The reply is broken, or not Salar's (${response.status}).`);
    }
    return body;
  }
}

function form(params: Params): URLSearchParams {
  return new URLSearchParams(Object.entries(params).map(([name, value]) => [name, String(value)]));
}
