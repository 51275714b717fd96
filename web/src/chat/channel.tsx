import { type Channel, DunlinError } from "@dunlin-im/client";
import { type IconNode, Info, Lock, Pin, Timer } from "lucide";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Button, Icon } from "../shared/controls.js";
import { counted } from "../shared/format.js";
import { useLoad, useStore } from "../shared/hooks.js";
import { attempt, Empty, Problem, Spinner, toast } from "../shared/states.js";
import { Composer, DropZone } from "./composer.js";
import { channelHash, join, useOpen, useServices } from "./context.js";
import { Details } from "./details.js";
import { lifetimeText } from "./fields.js";
import { type Aim, History } from "./history.js";
import { Pins, ThreadPanel } from "./panels.js";
import { ChannelIcon, presenceText, useChannelTitle, usePresence } from "./people.js";
import { RoomContext, useRoom } from "./room.js";
import { ScreenHeader } from "./status.js";

const refetchEveryMs = 60_000;

/** `place` is the rest of the address: `messages/TS`, `threads/TS`, `pins` or `details`. */
export function ChannelScreen({ id, place }: { id: string; place: string[] }) {
  const { chat, client } = useServices();
  const { channels, loaded, error: listError } = useStore(chat.channels);
  const mine = channels.find((channel) => channel.id === id);
  // A public channel can be read without joining it.
  const visited = useLoad(
    async (signal) => (loaded && !mine ? client.call("GET /v1/channels/{id}", { path: { id }, signal }) : undefined),
    [loaded && !mine],
  );
  const error = visited.error ?? listError;
  const channel = mine ?? (visited.error ? undefined : visited.value);
  if (channel) return <OpenChannel key={channel.joined_seq} channel={channel} place={place} />;
  return (
    <div class="column">
      <ScreenHeader>{null}</ScreenHeader>
      {error instanceof DunlinError && ["not_a_member", "forbidden", "invalid_argument"].includes(error.code) ? (
        <Empty icon={Lock} title="This conversation is not available">
          <p class="soft">It is private or has been deleted, or you are no longer in it.</p>
        </Empty>
      ) : (
        <div class="notice">
          {error ? <Problem error={error} retry={loaded ? visited.reload : () => chat.refresh()} /> : <Spinner />}
        </div>
      )}
    </div>
  );
}

function OpenChannel({ channel, place: [panel, ts, replyTs] }: { channel: Channel; place: string[] }) {
  const { chat, connection } = useServices();
  // Only the channel itself tells of what retention has taken from the screen.
  useEffect(() => {
    const refetch = () => !document.hidden && connection.status.get().state === "connected" && chat.refresh(channel.id);
    const timer = setInterval(refetch, refetchEveryMs);
    return () => clearInterval(timer);
  }, []);
  const members = useOpen(() => chat.members(channel.id), []);
  const memberIds = useStore(members).map((member) => member.user_id);
  const writable = Boolean(channel.joined_seq) && !channel.archived;
  // Every row follows the room, so it changes only with what rows and panels show of it, not with each message.
  const {
    seq: _,
    ts: __,
    last_message,
    unread_count,
    mention_count,
    last_read_seq,
    last_read_ts,
    ...settings
  } = channel;
  const room = useMemo(() => ({ channel, members, memberIds, writable }), [JSON.stringify([settings, memberIds])]);
  useEffect(() => chat.wantUsers(memberIds.slice(0, 256), true), [memberIds.length]);
  return (
    <RoomContext.Provider value={room}>
      <div class={`split ${["threads", "pins", "details"].includes(panel ?? "") ? "with-panel" : ""}`}>
        <DropZone>
          <Header panel={panel} />
          <Conversation channel={channel} permalink={panel === "messages" ? ts : undefined} />
        </DropZone>
        {panel === "threads" && ts && <ThreadPanel key={ts} rootTs={ts} replyTs={replyTs} />}
        {panel === "pins" && <Pins />}
        {panel === "details" && <Details />}
      </div>
    </RoomContext.Provider>
  );
}

function Header({ panel }: { panel?: string }) {
  const { channel } = useRoom();
  const presence = presenceText(usePresence(channel.peer_id));
  const toggle = (name: string, icon: IconNode, label: string) => (
    <a
      class="icon-button"
      href={panel === name ? channelHash(channel.id) : channelHash(channel.id, name)}
      aria-current={panel === name}
      aria-label={label}
      title={label}
    >
      <Icon of={icon} />
    </a>
  );
  return (
    <ScreenHeader>
      <ChannelIcon channel={channel} />
      <div class="grow">
        <h2 class="clip">
          <bdi>{useChannelTitle(channel)}</bdi>
        </h2>
        <p class="soft small clip">
          {channel.kind === "dm" ? presence : counted(channel.member_count, "member")}
          {channel.topic && (
            <>
              {" "}
              · <bdi>{channel.topic}</bdi>
            </>
          )}
        </p>
      </div>
      {(channel.temporary || channel.disappear_after) && (
        <span class="tag small">
          <Icon of={Timer} size={14} />
          {channel.temporary ? "Temporary" : lifetimeText(channel.disappear_after ?? "")}
        </span>
      )}
      {!channel.temporary && toggle("pins", Pin, "Pinned messages")}
      {toggle("details", Info, "Members and settings")}
    </ScreenHeader>
  );
}

function Conversation({ channel, permalink }: { channel: Channel; permalink?: string }) {
  const services = useServices();
  const { chat, client } = services;
  const { id } = channel;
  const { loaded } = useStore(chat.channels);
  // What was unread on arrival stays marked while the user reads it.
  const arrival = useMemo(() => (channel.unread_count && loaded ? channel : undefined), [loaded]);
  const unreadFrom = arrival && (arrival.last_read_ts ?? arrival.created_ts);
  const list = useOpen(() => chat.timeline(channel, permalink ?? unreadFrom), [unreadFrom]);
  const [aim, setAim] = useState<Aim>({ ts: permalink, unread: true });
  const title = useChannelTitle(channel);

  useEffect(() => {
    if (!permalink) return;
    if (aim.ts !== permalink && !list.get().messages.some((message) => message.ts === permalink))
      void list.jump(permalink);
    setAim({ ts: permalink });
    if (channel.temporary) return;
    client.call("GET /v1/channels/{id}/messages/{ts}", { path: { id, ts: permalink } }).then(
      ({ thread_ts }) => thread_ts && location.replace(channelHash(id, "threads", thread_ts, permalink)),
      (error: DunlinError) => error.code === "not_found" && toast("That message is no longer available."),
    );
  }, [permalink]);

  const toLatest = () => {
    if (list.get().hasNewer || list.get().loading) void list.jump();
    if (permalink) location.replace(channelHash(id));
    setAim({});
  };

  return (
    <>
      <History
        key={unreadFrom}
        list={list}
        aim={aim}
        readSeq={arrival?.last_read_seq}
        start={<Beginning title={title} />}
        onLatest={toLatest}
        onSeen={(last) => {
          // The server would forget what a temporary chat has failed to fetch.
          if (channel.temporary && list.get().error) return;
          // A temporary chat keeps messages that a restore has taken from the server, with their old seqs.
          const seq = channel.temporary ? Math.min(last.seq, channel.seq) : last.seq;
          if (channel.joined_seq && (seq > channel.last_read_seq || channel.marked_unread))
            chat.markRead(id, Math.max(seq, channel.last_read_seq));
        }}
      />
      {channel.archived ? (
        <p class="closed-bar soft">This channel is archived. It can be read, but not written in.</p>
      ) : channel.joined_seq ? (
        <Composer label={`Message ${title}`} onSent={toLatest} />
      ) : (
        <div class="closed-bar">
          <p class="soft">You are not a member, so new messages do not appear here.</p>
          {channel.kind !== "dm" && (
            <Button kind="primary" onClick={() => attempt(join(services, channel))}>
              Join
            </Button>
          )}
        </div>
      )}
    </>
  );
}

function Beginning({ title }: { title: string }) {
  const { channel } = useRoom();
  return (
    <div class="beginning">
      <h3>
        <bdi>{title}</bdi>
      </h3>
      <p class="soft">
        {channel.temporary
          ? "This chat is temporary. The server forgets each message once it is delivered, so only your devices have it."
          : channel.disappear_after
            ? `New messages here disappear after ${lifetimeText(channel.disappear_after)}.`
            : "This is the start of the conversation."}
      </p>
    </div>
  );
}
