import { useEffect, useMemo, useState } from "preact/hooks";
import { Client, type Credentials } from "../api/client";
import { ClientContext } from "../api/useLoad";
import { Header } from "./Header";
import { useRoute } from "./route";
import { anonymous, endSession, savedCredentials } from "./session";
import { SignIn } from "./SignIn";
import { ThemeContext, useTheme } from "./theme";
import { View, views } from "./views";

export function App({ demo }: { demo: boolean }) {
  const route = useRoute(demo ? "services" : "explore");
  const [theme, toggleTheme] = useTheme();
  const [credentials, setCredentials] = useState(savedCredentials);
  const [signingIn, setSigningIn] = useState<"required" | "chosen">();
  const client = useMemo(() => new Client(credentials, () => setSigningIn("required")), [credentials]);

  useEffect(() => {
    const view = views.find(({ name }) => name === route.view);
    document.title = view ? `${view.title} · Salar` : "Salar";
    setSigningIn((why) => (why === "chosen" ? undefined : why));
  }, [route.view]);

  const adopt = (next: Credentials) => {
    setCredentials(next);
    setSigningIn(undefined);
  };
  const signOut = () => {
    endSession();
    adopt({ ...anonymous });
  };

  return (
    <ThemeContext.Provider value={theme}>
      <ClientContext.Provider value={client}>
        <Header
          route={route}
          demo={demo}
          credentials={signingIn ? undefined : credentials}
          onToggleTheme={toggleTheme}
          onSignIn={() => setSigningIn("chosen")}
          onSignOut={signOut}
        />
        <main key={`${credentials.tenant} ${credentials.token}`}>
          {signingIn ? (
            <SignIn
              known={credentials}
              onDone={adopt}
              onCancel={signingIn === "chosen" ? () => setSigningIn(undefined) : undefined}
            />
          ) : (
            <View route={route} credentials={credentials} />
          )}
        </main>
      </ClientContext.Provider>
    </ThemeContext.Provider>
  );
}
