import type { Credentials } from "../api/client";
import { IconButton } from "../components/Icon";
import { href, type Route } from "./route";
import { views } from "./views";

interface Props {
  route: Route;
  demo: boolean;
  /** Is absent while the user signs in. */
  credentials?: Credentials;
  onToggleTheme: () => void;
  onSignIn: () => void;
  onSignOut: () => void;
}

export function Header({ route, demo, credentials, onToggleTheme, onSignIn, onSignOut }: Props) {
  return (
    <header class="masthead">
      <a class="brand" href="#/">
        <img src="assets/icon.svg" alt="" width={22} height={22} />
        Salar
      </a>
      <nav aria-label="Views">
        {views.map(({ name, title }) => (
          <a key={name} href={href(name, { range: route.state.range })} aria-current={name === route.view && "page"}>
            {title}
          </a>
        ))}
      </nav>
      <div class="row push">
        {demo && <span class="badge pending">Demo data</span>}
        {credentials && (
          <button class="quiet" onClick={onSignIn} title="Change the tenant or the token">
            {credentials.tenant ? `Tenant: ${credentials.tenant}` : "Tenant"}
          </button>
        )}
        {credentials?.token && (
          <button class="quiet" onClick={onSignOut}>
            Sign out
          </button>
        )}
        <IconButton icon="theme" label="Switch between light and dark" onClick={onToggleTheme} />
      </div>
    </header>
  );
}
