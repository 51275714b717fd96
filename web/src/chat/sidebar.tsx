import type { Channel } from "@dunlin-im/client";
import { BellOff, Compass, type IconNode, MessageSquareText, Search, Shield, SquarePen, Timer } from "lucide";
import { useState } from "preact/hooks";
import { Button, Icon, IconButton } from "../shared/controls.js";
import { hashOf, useHashParts, useStore } from "../shared/hooks.js";
import { Problem, Spinner } from "../shared/states.js";
import { AccountDialog } from "./account.js";
import { channelHash, useServices } from "./context.js";
import { CreateDialog } from "./create.js";
import { Avatar, ChannelIcon, Name, useChannelTitle, usePresence } from "./people.js";
import { ConnectionSign } from "./status.js";

export const isDirect = ({ kind }: Channel) => kind === "dm" || kind === "group";

/** As in a push's badge: every message in a DM or group, and mentions elsewhere. */
export const badgeOf = (channel: Channel) => (isDirect(channel) ? channel.unread_count : channel.mention_count);

export function Sidebar() {
  const { chat, me, session } = useServices();
  const { channels, loaded, error } = useStore(chat.channels);
  const [screen, openId] = useHashParts();
  const [dialog, setDialog] = useState<"create" | "account">();
  const close = () => setDialog(undefined);
  const shown = channels.filter((channel) => !channel.hidden || channel.id === openId);
  // Channels keep their places, and conversations with people rise when there is news.
  const rooms = shown.filter((channel) => !isDirect(channel)).sort((a, b) => a.name.localeCompare(b.name));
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
      <div class="side-scroll">
        <ul class="bare-list">
          {link(hashOf("search"), Search, "Search")}
          {link(hashOf("threads"), MessageSquareText, "Threads")}
          {link(hashOf("browse"), Compass, "Browse channels")}
          {["admin", "compliance"].includes(session.claims.role ?? "") && link("/admin/", Shield, "Admin console")}
        </ul>
        <Section title="Channels" channels={rooms} current={current} />
        <Section title="Direct messages" channels={shown.filter(isDirect)} current={current} />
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

function Entry({ channel, current }: { channel: Channel; current: boolean }) {
  const badge = badgeOf(channel);
  const unread = (channel.unread_count > 0 || channel.marked_unread) && !channel.muted;
  const online = usePresence(channel.peer_id)?.online;
  return (
    <li>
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
