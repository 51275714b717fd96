import { claimsOf } from "@dunlin-im/client";
import { type ComponentType, render } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { explain } from "./format.js";
import { useHashParts } from "./hooks.js";
import { clientFor, endPushes, forgetToken, type Session, storedToken, storeToken } from "./session.js";
import { Problem, Spinner, Toasts, toast } from "./states.js";
import "./base.css";

type Page = ComponentType<{ session: Session }>;

/** It carries the tokens that were signed out, between tabs. */
const signOuts = new BroadcastChannel("dunlin-sign-out");

/** Shows a page to whoever is signed in, or signs in by a link, and the sign-in screen to anyone else. */
export function mount(page: Page): void {
  render(
    <>
      <Gate Page={page} />
      <Toasts />
    </>,
    document.getElementById("app") ?? document.body,
  );
}

function Gate({ Page }: { Page: Page }) {
  const [screen, code] = useHashParts();
  const [{ token, error }, setState] = useState<{ token?: string; error?: unknown }>(() => ({ token: storedToken() }));
  const linked = screen === "sign-in" ? code : undefined;

  useEffect(() => {
    if (!linked) return;
    clientFor()
      .call("POST /v1/sign-in", { body: { code: linked } })
      .then(({ token }) => {
        const [before, now] = [claimsOf(storedToken() ?? ""), claimsOf(token)];
        // The last user may have no tab left in which to sign out.
        if (before && (before.sub !== now?.sub || before.ws !== now.ws)) endPushes().catch(() => {});
        storeToken(token);
        setState({ token });
      })
      .catch((error: unknown) => {
        const token = storedToken();
        if (token) toast(explain(error));
        setState({ token, error });
      })
      .finally(() => location.replace("#/"));
  }, [linked]);

  const session = useMemo((): Session | undefined => {
    const claims = claimsOf(token ?? "");
    if (!token || !claims) return undefined;
    const end = (error?: unknown) => {
      forgetToken(token);
      setState({ error });
    };
    signOuts.onmessage = ({ data }) => data === token && end();
    const signOut = (reason?: unknown) => {
      signOuts.postMessage(token);
      endPushes().catch(() => {}); // there may be no worker or subscription to end
      end(reason);
    };
    return { client: clientFor(token), claims, signOut };
  }, [token]);

  if (session && !linked) return <Page key={token} session={session} />;
  return (
    <main class="sign-in">
      <div class="stack">
        <img src="/icon.svg" width="48" height="48" alt="" />
        <h1>Sign in to Dunlin</h1>
        {linked ? <Spinner label="Signing in" /> : <Directions error={error} />}
      </div>
    </main>
  );
}

function Directions({ error }: { error: unknown }) {
  const role = location.pathname.startsWith("/admin") ? " --role admin" : "";
  return (
    <>
      <Problem error={error} />
      <p>Open your sign-in link. Each works once, within an hour. Whoever runs this server can make you one:</p>
      <pre>dunlin token YOUR_NAME{role} --link</pre>
    </>
  );
}
