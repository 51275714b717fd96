import { Compass, Lock, LogOut, Menu, MessagesSquare, X } from "lucide";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Icon, IconButton } from "../shared/controls.js";
import { hashOf, useHashParts } from "../shared/hooks.js";
import type { Session } from "../shared/session.js";
import { Empty } from "../shared/states.js";
import { ApiContext, apiOf } from "./api.js";
import { Card, Page } from "./kit/page.js";
import { type Screen, sections } from "./screens.js";

const screens = Object.values(sections).flat();

export function Console({ session }: { session: Session }) {
  const api = useMemo(() => apiOf(session), [session]);
  const { sub, ws, role = "member" } = session.claims;
  const sees = (screen: Screen) => screen.roles?.includes(role) ?? true;
  const [id, ...path] = useHashParts();
  const home = screens.find((screen) => screen.roles?.includes(role)) ?? screens[0];
  const screen = id ? screens.find((screen) => screen.id === id) : home;
  const [menuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);

  // A new screen is announced as a new page would be.
  useEffect(() => {
    document.title = `${screen?.title ?? "Not found"} · Dunlin admin`;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [screen]);

  return (
    <div class="console">
      <header class={`side ${menuOpen ? "open" : ""}`}>
        <div class="brand row">
          <img src="/icon.svg" width="28" height="28" alt="" />
          <p class="grow">
            <strong>Dunlin admin</strong>
            <span class="soft small clip">
              Workspace <bdi>{ws}</bdi>
            </span>
          </p>
          <IconButton
            icon={menuOpen ? X : Menu}
            label="Menu"
            aria-expanded={menuOpen}
            onClick={() => setMenuOpen(!menuOpen)}
          />
        </div>
        <nav aria-label="Console">
          {Object.entries(sections)
            .filter(([, all]) => all.some(sees))
            .map(([section, all]) => (
              <div key={section}>
                <p class="section">{section}</p>
                <ul class="bare-list" aria-label={section}>
                  {all.filter(sees).map((each) => (
                    <li key={each.id}>
                      <a
                        href={hashOf(each.id)}
                        aria-current={each === screen ? "page" : undefined}
                        onClick={() => setMenuOpen(false)}
                      >
                        <Icon of={each.icon} size={16} />
                        {each.title}
                      </a>
                    </li>
                  ))}
                </ul>
              </div>
            ))}
          <a href="/" class="to-chat">
            <Icon of={MessagesSquare} size={16} />
            Open the chat
          </a>
        </nav>
        <div class="account row">
          <p class="grow">
            <bdi class="clip">{sub}</bdi>
            <span class="soft small">{role} role</span>
          </p>
          <IconButton icon={LogOut} label="Sign out" onClick={() => session.signOut()} />
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <ApiContext.Provider value={api}>
          {!screen ? <NotFound /> : sees(screen) ? <screen.View path={path} /> : <NeedsRole screen={screen} />}
        </ApiContext.Provider>
      </main>
    </div>
  );
}

function NotFound() {
  return (
    <Page title="Not found">
      <Card>
        <Empty icon={Compass} title="There is no such page">
          <a href={hashOf("")}>Go to the start</a>
        </Empty>
      </Card>
    </Page>
  );
}

function NeedsRole({ screen: { title, roles = [] } }: { screen: Screen }) {
  return (
    <Page title={title}>
      <Card>
        <Empty icon={Lock} title={`This page needs the ${roles.join(" or ")} role`}>
          <p class="soft">Whoever runs this server can make you a sign-in link with it:</p>
          <code>dunlin token YOUR_NAME --role {roles[0]} --link</code>
        </Empty>
      </Card>
    </Page>
  );
}
