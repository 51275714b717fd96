import { type Message, type MessageList, timeOf } from "@dunlin-im/client";
import { ArrowDown } from "lucide";
import { type ComponentChildren, Fragment } from "preact";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Button } from "../shared/controls.js";
import { useStore } from "../shared/hooks.js";
import { Problem, Spinner } from "../shared/states.js";
import { useServices } from "./context.js";
import { continues, MessageRow } from "./message.js";
import { OutgoingRows } from "./outgoing.js";
import { useNames } from "./people.js";
import { stepThroughRows, useScroller } from "./scroll.js";

/** Where to scroll once the list has loaded: to a message, to the first unread one, or else to the end. */
export interface Aim {
  ts?: string;
  unread?: boolean;
}

interface Props {
  list: MessageList;
  threadTs?: string;
  /** Each new object causes one scroll. */
  aim: Aim;
  /** Other people's messages after this seq are marked as new. */
  readSeq?: number;
  /** What goes above the first message. */
  start: ComponentChildren;
  /** Told the last message while the user can see the end. */
  onSeen(last: Message): void;
  onLatest(): void;
}

const formatDay = new Intl.DateTimeFormat(undefined, { dateStyle: "full" }).format;
const dateOf = (message: Message) => new Date(timeOf(message.ts ?? "0"));
const dayOf = (date: Date) => (date.toDateString() === new Date().toDateString() ? "Today" : formatDay(date));

const pageVisible = {
  get: () => !document.hidden,
  subscribe(listener: (visible: boolean) => void) {
    const tell = () => listener(!document.hidden);
    document.addEventListener("visibilitychange", tell);
    return () => document.removeEventListener("visibilitychange", tell);
  },
};

export function History({ list, threadTs, aim, readSeq = Infinity, start, onSeen, onLatest }: Props) {
  const { me, connection } = useServices();
  const { messages, hasOlder, hasNewer, loaded, loading, error } = useStore(list);
  const offline = useStore(connection.status).error;
  const [following, setFollowing] = useState(false);
  const [reached, setReached] = useState<Aim>();
  const settled = () => reached === aim && !list.get().error;
  const scroller = useScroller({
    endsNow: !hasNewer,
    onFollowing: setFollowing,
    onNearTop: () => settled() && void list.loadOlder(),
    onNearBottom: () => settled() && void list.loadNewer(),
  });

  useLayoutEffect(() => {
    if (reached !== aim && loaded && !list.get().loading) {
      setReached(aim);
      scroller.show(
        aim.ts || aim.unread
          ? scroller.ref.current?.querySelector<HTMLElement>(aim.ts ? ".aimed" : ".first-unread")
          : undefined,
      );
    }
    scroller.look();
  }, [aim, reached, loading, messages]);

  const last = messages.at(-1);
  const seesEnd = useStore(pageVisible) && following && reached === aim;
  useEffect(() => {
    // On a phone a panel can hide the history.
    if (seesEnd && last && scroller.ref.current?.clientHeight) onSeen(last);
  }, [seesEnd, last?.ts]);

  const firstUnread = messages.find((message) => message.seq > readSeq && message.user_id !== me);
  const marksUnread = firstUnread && (!hasOlder || (messages[0]?.seq ?? 0) <= readSeq);
  const edge = (more: boolean) => more && <div class="edge">{!error && <Spinner />}</div>;
  return (
    <div class="history">
      <section
        ref={scroller.ref}
        class="scroller"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must be reachable by keyboard.
        tabIndex={0}
        aria-label={threadTs ? "Replies" : "Messages"}
        onScroll={scroller.look}
        onKeyDown={stepThroughRows}
      >
        <div class={`rows ${threadTs ? "from-top" : ""}`}>
          {!loaded && !error && (
            <div class="notice">
              {offline ? <p class="soft">Messages will load when you are back online.</p> : <Spinner />}
            </div>
          )}
          {loaded && !hasOlder && start}
          {edge(hasOlder)}
          {messages.map((message, i) => {
            const [before, date] = [messages[i - 1], dateOf(message)];
            const newDay = before ? dateOf(before).toDateString() !== date.toDateString() : !threadTs;
            const isNew = marksUnread && message === firstUnread;
            const grouped = continues(before, message.user_id, +date) && !newDay && !isNew;
            return (
              <Fragment key={message.ts}>
                {newDay && <p class="divider small">{dayOf(date)}</p>}
                {isNew && <p class="divider first-unread small">New</p>}
                <MessageRow
                  message={message}
                  grouped={grouped}
                  aimed={message.ts === aim.ts}
                  inThread={Boolean(threadTs)}
                />
              </Fragment>
            );
          })}
          {edge(hasNewer)}
          {!hasNewer && <OutgoingRows threadTs={threadTs} after={last} />}
        </div>
      </section>
      <div class="floating">
        {error ? (
          <Problem error={error} retry={() => list.retry()} />
        ) : (
          loaded &&
          !following && (
            <Button icon={ArrowDown} onClick={onLatest}>
              Jump to latest
            </Button>
          )
        )}
      </div>
      <Announcer channelId={list.channelId} threadTs={threadTs} />
    </div>
  );
}

/** Reads out messages as they arrive. The rows are not a live region, since pages of history would be read out too. */
function Announcer({ channelId, threadTs }: { channelId: string; threadTs?: string }) {
  const { connection, me, blocked } = useServices();
  const [news, setNews] = useState<Message>();
  useEffect(
    () =>
      connection.on("event", (event) => {
        const here = event.channel_id === channelId && event.thread_ts === threadTs;
        if (here && event.type === "message" && event.user_id !== me && !blocked.get().has(event.user_id ?? ""))
          setNews(event);
      }),
    [channelId, threadTs],
  );
  // It must not outlast the message, which can be deleted or disappear.
  useEffect(() => {
    const timer = setTimeout(() => setNews(undefined), 1000);
    return () => clearTimeout(timer);
  }, [news]);
  const name = useNames([news?.user_id])(news?.user_id);
  return (
    <p class="unseen" aria-live="polite">
      {news && `${name}: ${news.text?.slice(0, 300) ?? "sent a file"}`}
    </p>
  );
}
