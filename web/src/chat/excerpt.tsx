import { type Channel, type Message, type Schemas, timeOf } from "@dunlin-im/client";
import { Paperclip } from "lucide";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Icon } from "../shared/controls.js";
import { formatDateTime } from "../shared/format.js";
import { useStore } from "../shared/hooks.js";
import { channelHash, useServices } from "./context.js";
import { unformatted } from "./lex.js";
import { withMentions } from "./markdown.js";
import { Avatar, Name, useChannelTitle } from "./people.js";

type Hit = Message & Partial<Pick<Schemas["SearchHit"], "highlights" | "file_highlights" | "channel_name">>;

const excerptChars = 400;
const leadChars = 80;
const longestTimerMs = 24 * 3600_000;

/** Gives the part of a text around its first highlight, with the highlights marked. */
function marked(text: string, highlights: Schemas["Highlight"][] = []): ComponentChildren {
  const first = highlights[0]?.start ?? 0;
  let at = first > excerptChars - leadChars ? first - leadChars : 0;
  const end = at + excerptChars;
  const parts: ComponentChildren[] = [at > 0 && "…"];
  // A highlight inside a mention would break it in two.
  for (const { start, end: stop } of highlights.filter(
    (h) => h.start < end && !/<[@!][^<>]*$/.test(text.slice(at, h.start)),
  )) {
    parts.push(withMentions(text.slice(at, start)), <mark>{text.slice(start, stop)}</mark>);
    at = stop;
  }
  return [...parts, withMentions(text.slice(at, end)), text.length > end && "…"];
}

function Where({ channel }: { channel: Channel }) {
  return <bdi>{(channel.kind === "public" || channel.kind === "private" ? "#" : "") + useChannelTitle(channel)}</bdi>;
}

/** No event says that a message has disappeared. */
function useExpired({ expires_ts }: Message): boolean {
  const [round, setRound] = useState(0);
  const left = timeOf(expires_ts ?? "Infinity") - Date.now();
  useEffect(() => {
    if (left <= 0 || !expires_ts) return;
    const timer = setTimeout(() => setRound(round + 1), Math.min(left, longestTimerMs));
    return () => clearTimeout(timer);
  }, [expires_ts, round]);
  return left <= 0;
}

/** A message in a list, which leads to its place. */
export function Excerpt({
  message,
  href,
  inChannel,
  children,
}: {
  message: Hit;
  href?: string;
  inChannel?: boolean;
  children?: ComponentChildren;
}) {
  const { channel_id, ts = "0", user_id, text = "" } = message;
  const channel = useStore(useServices().chat.channels).channels.find(({ id }) => id === channel_id);
  if (useExpired(message)) return null;
  return (
    <a class="card excerpt" href={href ?? channelHash(channel_id, "messages", ts)}>
      <Avatar id={user_id} />
      <span class="grow">
        <span class="byline">
          <strong class="clip">
            <Name id={user_id} />
          </strong>
          {!inChannel && (
            <span class="soft small clip">
              {channel ? <Where channel={channel} /> : <bdi>{message.channel_name}</bdi>}
            </span>
          )}
          <span class="soft small">{formatDateTime(timeOf(ts))}</span>
        </span>
        <span class="excerpt-text" dir="auto">
          {message.deleted
            ? "This message was deleted."
            : marked(message.highlights ? text : unformatted(text), message.highlights)}
        </span>
        {message.files?.map((file) => (
          <span key={file.id} class="soft small clip">
            <Icon of={Paperclip} size={14} />{" "}
            <bdi>{marked(file.name, message.file_highlights?.find((h) => h.file_id === file.id)?.highlights)}</bdi>
          </span>
        ))}
        {children}
      </span>
    </a>
  );
}
