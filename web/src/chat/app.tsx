import { MessagesSquare } from "lucide";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Button } from "../shared/controls.js";
import { hashOf, useHashParts, useStore } from "../shared/hooks.js";
import { endsSession, type Session } from "../shared/session.js";
import { Empty, Problem, Spinner } from "../shared/states.js";
import { Browse } from "./browse.js";
import { ChannelScreen } from "./channel.js";
import { channelHash, type Services, ServicesContext, startServices, useServices } from "./context.js";
import { CreateDialog } from "./create.js";
import { FollowedThreads } from "./followed.js";
import { renewPush } from "./push.js";
import { Search } from "./search.js";
import { badgeOf, Sidebar } from "./sidebar.js";

const activeEveryMs = 10_000;
const profileFreshMs = 60_000;
const maxWatched = 256;

export function App({ session }: { session: Session }) {
  const services = useMemo(() => startServices(session), [session]);
  const [screen = "", ...rest] = useHashParts();
  useUpkeep(services);
  return (
    <ServicesContext.Provider value={services}>
      <div class={`app ${screen ? "in-screen" : "at-home"}`}>
        <header class="unseen">
          <h1>Dunlin</h1>
        </header>
        <Sidebar />
        <main class="screen">
          {screen === "channels" && rest[0] ? (
            <ChannelScreen key={rest[0]} id={rest[0]} place={rest.slice(1)} />
          ) : screen === "search" ? (
            <Search query={rest[0] ?? ""} />
          ) : screen === "browse" ? (
            <Browse />
          ) : screen === "threads" ? (
            <FollowedThreads />
          ) : (
            <Home />
          )}
        </main>
      </div>
      <Beacon />
    </ServicesContext.Provider>
  );
}

/** What runs for as long as the session does. */
function useUpkeep(services: Services): void {
  useEffect(() => {
    const { connection, session, client, chat, blocked } = services;
    const active = () => document.hidden || connection.active();
    const timer = setInterval(active, activeEveryMs);
    document.addEventListener("visibilitychange", active);
    const stop = connection.status.subscribe(({ error }) => endsSession(error) && session.signOut(error));
    // Nothing announces a new name, so a sender's profile is fetched again now and then.
    const refetchedAt = new Map<string, number>();
    const stopRefetching = connection.on("event", ({ type, user_id = "" }) => {
      if (
        type !== "message" ||
        !chat.users.get().has(user_id) ||
        Date.now() - (refetchedAt.get(user_id) ?? 0) < profileFreshMs
      )
        return;
      refetchedAt.set(user_id, Date.now());
      chat.wantUsers([user_id], true);
    });
    const fetchOnce = async () => {
      await connection.ready;
      for await (const { blocks } of client.pages("GET /v1/blocks", { query: { limit: 1000, background: true } })) {
        blocked.set(new Set([...blocked.get(), ...blocks.map((block) => block.user_id)]));
      }
      await renewPush(services);
    };
    fetchOnce().catch(() => {}); // the next load of the page tries again
    return () => {
      stop();
      stopRefetching();
      clearInterval(timer);
      document.removeEventListener("visibilitychange", active);
      void connection.close();
    };
  }, [services]);
}

/** Keeps the title's badge and the watch on presence in step with the channels. */
function Beacon() {
  const { chat, connection, onScreen } = useServices();
  const { channels } = useStore(chat.channels);
  const badge = channels.reduce((sum, channel) => sum + (channel.muted || channel.hidden ? 0 : badgeOf(channel)), 0);
  useEffect(() => {
    document.title = badge ? `(${badge}) Dunlin` : "Dunlin";
    navigator.setAppBadge?.(badge).catch(() => {});
  }, [badge]);

  const peers = channels.flatMap((channel) => channel.peer_id ?? []);
  const watched = [...new Set([...useStore(onScreen), ...peers])].slice(0, maxWatched).sort();
  useEffect(() => connection.watch(watched), [watched.join("\n")]);
  return null;
}

function Home() {
  const { chat } = useServices();
  const { channels, loaded, error } = useStore(chat.channels);
  const [creating, setCreating] = useState(false);
  const first = channels.find((channel) => !channel.hidden)?.id;
  useEffect(() => {
    // On a phone, the list of channels is the home screen.
    if (first && loaded && matchMedia("(min-width: 720px)").matches) location.replace(channelHash(first));
  }, [first, loaded]);
  if (!loaded)
    return <div class="notice">{error ? <Problem error={error} retry={() => chat.refresh()} /> : <Spinner />}</div>;
  return (
    <Empty icon={MessagesSquare} title="Start a conversation">
      <p class="soft">Write to someone, make a channel for your team, or join one that is already going.</p>
      <div class="dialog-actions">
        <Button kind="primary" onClick={() => setCreating(true)}>
          New conversation
        </Button>
        <a class="button" href={hashOf("browse")}>
          Browse channels
        </a>
      </div>
      {creating && <CreateDialog onClose={() => setCreating(false)} />}
    </Empty>
  );
}
