import { useEffect, useRef, useState } from "preact/hooks";
import { Client, type Credentials } from "../api/client";
import { Problem } from "../components/Status";
import { saveCredentials } from "./session";

interface Props {
  known: Credentials;
  onDone: (credentials: Credentials) => void;
  /** Is absent if the server has asked for a token. */
  onCancel?: () => void;
}

export function SignIn({ known, onDone, onCancel }: Props) {
  const [error, setError] = useState<Error>();
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => form.current?.querySelector("input")?.focus(), []);

  const submit = async (fields: FormData) => {
    const text = (name: string) => (fields.get(name) as string).trim();
    const credentials = { token: text("token") || known.token, tenant: text("tenant") };
    await new Client(credentials).get("status/buildinfo");
    saveCredentials(credentials, fields.has("lasting"));
    onDone(credentials);
  };

  return (
    <form
      class="card sign-in stack"
      ref={form}
      onSubmit={(event) => {
        event.preventDefault();
        submit(new FormData(event.currentTarget)).catch(setError);
      }}
    >
      <h1>{onCancel ? "Change tenant or token" : "Sign in"}</h1>
      <label class="field">
        Token
        <input
          name="token"
          type="password"
          required={!onCancel}
          pattern="\s*[!-~]*\s*"
          placeholder={onCancel && "Unchanged"}
        />
        <small>
          One with the right to read. <code>salar token</code> makes them.
        </small>
      </label>
      <label class="field">
        Tenant
        <input name="tenant" defaultValue={known.tenant} placeholder="The token's own, or default" />
      </label>
      <label class="check">
        <input name="lasting" type="checkbox" /> Remember on this device
      </label>
      {error && <Problem error={error} />}
      <div class="row">
        <button class="primary">Continue</button>
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        )}
      </div>
    </form>
  );
}
