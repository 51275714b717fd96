import { type Channel, type Presence, timeOf, type User } from "@dunlin-im/client";
import { Hash, Lock, Users } from "lucide";
import { useEffect } from "preact/hooks";
import { Icon } from "../shared/controls.js";
import { formatDateTime, formatTime } from "../shared/format.js";
import { useEntry, useStore } from "../shared/hooks.js";
import { useServices } from "./context.js";

const avatarColours = 6;
const graphemes = new Intl.Segmenter();

const nameOf = (id: string, user?: User) => user?.name?.trim() || id;

/** Fetches these users' profiles, and gives a function from an id to the name to show. */
export function useNames(ids: readonly (string | undefined)[]): (id?: string) => string {
  const { chat } = useServices();
  const users = useStore(chat.users);
  useEffect(() => chat.wantUsers(ids.flatMap((id) => id || [])), [ids.join("\n")]);
  return (id = "") => nameOf(id, users.get(id));
}

function useName(id = ""): string {
  const { chat } = useServices();
  useEffect(() => chat.wantUsers(id ? [id] : []), [id]);
  return nameOf(id, useEntry(chat.users, id));
}

/** It is isolated, so that a right-to-left name does not reorder the text around it. */
export function Name({ id }: { id?: string }) {
  return <bdi title={id}>{useName(id)}</bdi>;
}

/** It is an initial: a profile's picture is on another host, which would learn who looks at it. */
export function Avatar({ id = "", small, online }: { id?: string; small?: boolean; online?: boolean }) {
  const colour = [...id].reduce((sum, letter) => (sum * 37 + (letter.codePointAt(0) ?? 0)) % 9973, 0) % avatarColours;
  const initial = graphemes.segment(useName(id)).containing(0)?.segment.toUpperCase();
  return (
    <span
      class={`avatar colour-${colour} ${small ? "tiny" : ""} ${online ? "online" : ""}`}
      data-initial={initial}
      aria-hidden="true"
    />
  );
}

export function usePresence(id: string | undefined): Presence | undefined {
  return useEntry(useServices().chat.presence, id ?? "");
}

export function presenceText(presence: Presence | undefined): string {
  if (presence?.online) return "Online";
  if (!presence?.last_seen) return "";
  const seen = new Date(timeOf(presence.last_seen));
  return `Last seen ${seen.toDateString() === new Date().toDateString() ? `at ${formatTime(seen)}` : formatDateTime(seen)}`;
}

export function useChannelTitle(channel: Pick<Channel, "name" | "kind" | "peer_id" | "id" | "created_by">): string {
  const person = channel.kind === "dm" ? channel.peer_id : channel.name ? undefined : channel.created_by;
  const name = useName(person);
  if (channel.kind === "dm") return name || "Direct message";
  return channel.name || (channel.kind === "group" ? `${name}’s group` : channel.id);
}

export function ChannelIcon({ channel }: { channel: Channel }) {
  const online = usePresence(channel.peer_id)?.online;
  if (channel.kind === "dm") return <Avatar id={channel.peer_id} small online={online} />;
  return (
    <span class="channel-icon">
      <Icon of={{ group: Users, private: Lock, public: Hash }[channel.kind]} size={16} />
    </span>
  );
}
