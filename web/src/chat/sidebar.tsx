import type { Channel } from "@dunlin-im/client";
import { BellOff, Compass, type IconNode, MessageSquareText, Search, Shield, SquarePen, Timer } from "lucide";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Button, Icon, IconButton } from "../shared/controls.js";
import { hashOf, useHashParts, useStore } from "../shared/hooks.js";
import { Problem, Spinner } from "../shared/states.js";
import { AccountDialog } from "./account.js";
import { channelHash, useServices } from "./context.js";
import { CreateDialog } from "./create.js";
import { Avatar, ChannelIcon, Name, useChannelTitle, usePresence } from "./people.js";
import { ConnectionSign } from "./status.js";

/** A long list starts with what fills a screen, so that the rest does not hold up the first conversation. */
const firstRows = 60;
const restAfterMs = 1000;

const byName = new Intl.Collator().compare;

export const isDirect = ({ kind }: Channel) => kind === "dm" || kind === "group";

/** As in a push's badge: every message in a DM or group, and mentions elsewhere. */
export const badgeOf = (channel: Channel) => (isDirect(channel) ? channel.unread_count : channel.mention_count);

export function Sidebar() {
  const { chat, me, session } = useServices();
  const { channels, loaded, error } = useStore(chat.channels);
  const [screen, openId] = useHashParts();
  const [dialog, setDialog] = useState<"create" | "account">();
  const close = () => setDialog(undefined);
  const [whole, setWhole] = useState(false);
  useEffect(() => {
    if (!loaded && !error) return;
    const timer = setTimeout(() => setWhole(true), restAfterMs);
    return () => clearTimeout(timer);
  }, [loaded, error]);
  const rowsOf = (section: Channel[]) => (whole ? section : section.slice(0, firstRows));
  const shown = channels.filter((channel) => !channel.hidden || channel.id === openId);
  // Channels keep their places, and conversations with people rise when there is news.
  const rooms = shown.filter((channel) => !isDirect(channel)).sort((a, b) => byName(a.name, b.name));
  const current = screen === "channels" ? openId : undefined;
  const link = (href: string, icon: IconNode, label: string) => (
    <li>
      <a class="side-link" href={href} aria-current={href === hashOf(screen ?? "") ? "page" : undefined}>
        <span class="channel-icon">
          <Icon of={icon} size={16} />
        </span>
        {label}
      </a>
    </li>
  );
  return (
    <nav class="sidebar" aria-label="Conversations">
      <div class="bar">
        <img src="/icon.svg" width="26" height="26" alt="" />
        <strong class="brand grow clip">{session.claims.ws === "default" ? "Dunlin" : session.claims.ws}</strong>
        <IconButton icon={SquarePen} label="New conversation" onClick={() => setDialog("create")} />
      </div>
      <div class="side-scroll" onScroll={() => setWhole(true)}>
        <ul class="bare-list">
          {link(hashOf("search"), Search, "Search")}
          {link(hashOf("threads"), MessageSquareText, "Threads")}
          {link(hashOf("browse"), Compass, "Browse channels")}
          {["admin", "compliance"].includes(session.claims.role ?? "") && link("/admin/", Shield, "Admin console")}
        </ul>
        <Section title="Channels" channels={rowsOf(rooms)} current={current} />
        <Section title="Direct messages" channels={rowsOf(shown.filter(isDirect))} current={current} />
        {!shown.length && loaded && (
          <div class="side-note stack">
            <p class="soft small">Your conversations will be listed here.</p>
            <Button class="button primary phone-only" onClick={() => setDialog("create")}>
              Start one
            </Button>
          </div>
        )}
        {!shown.length && !loaded && (error ? <Problem error={error} /> : <Spinner />)}
      </div>
      <button type="button" class="account row" onClick={() => setDialog("account")}>
        <Avatar id={me} />
        <span class="grow">
          <span class="unseen">Your account: </span>
          <strong class="clip">
            <Name id={me} />
          </strong>
          <ConnectionSign />
        </span>
      </button>
      {dialog === "create" && <CreateDialog onClose={close} />}
      {dialog === "account" && <AccountDialog onClose={close} />}
    </nav>
  );
}

function Section({ title, channels, current }: { title: string; channels: Channel[]; current?: string }) {
  if (!channels.length) return null;
  return (
    <>
      <h2 class="side-title">{title}</h2>
      <ul class="bare-list">
        {channels.map((channel) => (
          <Entry key={channel.id} channel={channel} current={channel.id === current} />
        ))}
      </ul>
    </>
  );
}

interface EntryProps {
  channel: Channel;
  current: boolean;
}

/** A message changes one channel, so the rows of the others are left as they are. */
function Entry(props: EntryProps) {
  return useMemo(() => <Row {...props} />, [props.channel, props.current]);
}

function Row({ channel, current }: EntryProps) {
  const badge = badgeOf(channel);
  const unread = (channel.unread_count > 0 || channel.marked_unread) && !channel.muted;
  const online = usePresence(channel.peer_id)?.online;
  return (
    <li class="side-row">
      <a
        class={`side-link ${unread ? "unread" : ""}`}
        href={channelHash(channel.id)}
        aria-current={current ? "page" : undefined}
      >
        <ChannelIcon channel={channel} />
        <span class="grow clip">
          <bdi>{useChannelTitle(channel)}</bdi>
        </span>
        {online && <span class="unseen">, online</span>}
        {(channel.temporary || channel.disappear_after) && <Icon of={Timer} size={14} />}
        {channel.muted && <Icon of={BellOff} size={14} />}
        {badge > 0 && <span class="badge">{badge > 99 ? "99+" : badge}</span>}
        {(unread || badge > 0) && <span class="unseen"> unread</span>}
      </a>
    </li>
  );
}
