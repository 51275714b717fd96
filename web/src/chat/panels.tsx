import { Pin, X } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Icon } from "../shared/controls.js";
import { counted } from "../shared/format.js";
import { useLoad, useStore } from "../shared/hooks.js";
import { Empty, Problem, Spinner } from "../shared/states.js";
import { Composer, DropZone } from "./composer.js";
import { channelHash, useOpen, useServices } from "./context.js";
import { Excerpt } from "./excerpt.js";
import { type Aim, History } from "./history.js";
import { MessageRow } from "./message.js";
import { useRoom } from "./room.js";

/** What opens beside a channel, or on a narrow screen in its place. */
export function Panel({ title, children }: { title: string; children: ComponentChildren }) {
  const closed = channelHash(useRoom().channel.id);
  const onKeyDown = ({ key, target }: KeyboardEvent) =>
    key === "Escape" && !(target instanceof Element && target.closest("dialog")) && location.assign(closed);
  return (
    <section class="panel column" aria-label={title} onKeyDown={onKeyDown}>
      <div class="bar">
        <h2 class="grow">{title}</h2>
        <a class="icon-button" href={closed} aria-label={`Close ${title.toLowerCase()}`}>
          <Icon of={X} />
        </a>
      </div>
      {children}
    </section>
  );
}

export function ThreadPanel({ rootTs, replyTs }: { rootTs: string; replyTs?: string }) {
  const { chat, client } = useServices();
  const { channel, writable } = useRoom();
  const list = useOpen(() => chat.thread(channel.id, rootTs, replyTs), [replyTs]);
  const { root, messages } = useStore(list);
  const [aim, setAim] = useState<Aim>({ ts: replyTs });
  useEffect(() => setAim({ ts: replyTs }), [replyTs]);
  const toLatest = () => {
    if (list.get().hasNewer) void list.jump(`${Infinity}`); // which is past every reply
    setAim({});
  };
  const markRead = (read_seq: number) =>
    // The next reply that is seen tries again.
    client
      .call("PATCH /v1/channels/{id}/threads/{ts}", { path: { id: channel.id, ts: rootTs }, body: { read_seq } })
      .catch(() => {});
  const start = (
    <>
      {root ? (
        <MessageRow message={root} inThread />
      ) : (
        <p class="beginning soft">The first message is no longer available.</p>
      )}
      <p class="divider small">
        {messages.length ? counted(root?.reply_count ?? messages.length, "reply", "replies") : "No replies yet"}
      </p>
    </>
  );
  return (
    <Panel title="Thread">
      <DropZone threadTs={rootTs}>
        <History
          list={list}
          threadTs={rootTs}
          aim={aim}
          start={start}
          onLatest={toLatest}
          onSeen={({ seq }) => writable && markRead(seq)}
        />
        {writable && <Composer label="Reply" threadTs={rootTs} onSent={toLatest} />}
      </DropZone>
    </Panel>
  );
}

export function Pins() {
  const { client, connection } = useServices();
  const { id } = useRoom().channel;
  const { value, error, reload } = useLoad(
    (signal) => client.call("GET /v1/channels/{id}/pins", { path: { id }, signal }),
    [],
  );
  useEffect(
    () =>
      connection.on(
        "event",
        (event) => event.channel_id === id && /^(pin_|message_|truncated)/.test(event.type) && reload(),
      ),
    [],
  );
  return (
    <Panel title="Pinned messages">
      <div class="list-screen stack">
        <Problem error={error} retry={reload} />
        {!value && !error && <Spinner />}
        {value?.messages.map((message) => (
          <Excerpt key={message.seq} message={message} inChannel />
        ))}
        {value?.messages.length === 0 && (
          <Empty icon={Pin} title="Nothing is pinned">
            <p class="soft">Pin a message to keep it here for everyone.</p>
          </Empty>
        )}
      </div>
    </Panel>
  );
}
