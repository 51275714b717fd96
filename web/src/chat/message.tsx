import { type Message, mentions, tickOf, timeOf } from "@dunlin-im/client";
import { Check, CheckCheck, type IconNode, Pin, Timer } from "lucide";
import { useMemo, useState } from "preact/hooks";
import { Icon } from "../shared/controls.js";
import { counted, formatDateTime, formatTime } from "../shared/format.js";
import { useStore } from "../shared/hooks.js";
import { attempt } from "../shared/states.js";
import { type Action, ActionDialog, EditForm, Toolbar } from "./actions.js";
import { channelHash, useServices } from "./context.js";
import { Attachment } from "./files.js";
import { Markdown } from "./markdown.js";
import { Avatar, Name, useNames } from "./people.js";
import { useRoom } from "./room.js";
import { isDirect } from "./sidebar.js";

interface Props {
  message: Message;
  /** It goes on from the row before, so it has no name or avatar. */
  grouped?: boolean;
  aimed?: boolean;
  inThread?: boolean;
}

const groupedWithinMs = 5 * 60_000;

/** Whether what a user writes at some time goes on from the message before. */
export function continues(before: Message | undefined, userId: string | undefined, at: number): boolean {
  return before !== undefined && before.user_id === userId && at - timeOf(before.ts ?? "0") < groupedWithinMs;
}

/** A row is drawn again only when it changes, not with each page of history. */
export function MessageRow(props: Props) {
  return useMemo(() => <Row {...props} />, [props.message, props.grouped, props.aimed, props.inThread]);
}

function Row({ message, grouped, aimed, inThread }: Props) {
  const { me, blocked } = useServices();
  const { channel } = useRoom();
  const [hovered, setHovered] = useState(false);
  const [focused, setFocused] = useState(false);
  const [action, setAction] = useState<Action>();
  const { ts = "0", user_id, text, deleted, pinned_by, reply_count } = message;
  const hidden = useStore(blocked).has(user_id ?? "");
  const whole = !deleted && !hidden;
  const bare = grouped && !pinned_by;
  const time = (
    <time class="soft" dateTime={new Date(timeOf(ts)).toISOString()} title={formatDateTime(timeOf(ts))}>
      {formatTime(timeOf(ts))}
    </time>
  );
  return (
    <article
      class={`message ${bare ? "grouped" : ""} ${aimed ? "aimed" : ""} ${whole && user_id !== me && mentions(text, me) ? "mentions-me" : ""}`}
      tabIndex={-1}
      onMouseEnter={() => setHovered(true)}
      onMouseLeave={() => setHovered(false)}
      onFocusIn={() => setFocused(true)}
      onFocusOut={({ currentTarget, relatedTarget }) =>
        setFocused(relatedTarget instanceof Node && currentTarget.contains(relatedTarget))
      }
    >
      <div class="gutter">{bare ? time : <Avatar id={user_id} />}</div>
      <div class="grow">
        <div class={bare ? "unseen" : "byline"}>
          <strong class="clip">
            <Name id={user_id} />
          </strong>
          {!bare && time}
          {pinned_by && (
            <span class="pinned small">
              <Icon of={Pin} size={13} /> Pinned
            </span>
          )}
        </div>
        {!whole ? (
          <p class="soft">
            <em>{deleted ? "This message was deleted." : "From someone you have blocked."}</em>
          </p>
        ) : action === "edit" ? (
          <EditForm message={message} onClose={() => setAction(undefined)} />
        ) : (
          <>
            {text && <Markdown text={text} />}
            {!text && !message.files && (
              <p class="soft">
                <em>This message is made for another app.</em>
              </p>
            )}
            {message.files && (
              <div class="files">
                {message.files.map((file) => (
                  <Attachment key={file.id} file={file} />
                ))}
              </div>
            )}
            <Reactions message={message} />
          </>
        )}
        {!inThread && !channel.temporary && Boolean(reply_count) && (
          <a class="replies small" href={channelHash(channel.id, "threads", ts)}>
            {message.reply_user_ids?.slice(0, 3).map((id) => (
              <Avatar key={id} id={id} small />
            ))}
            {counted(reply_count ?? 0, "reply", "replies")}
          </a>
        )}
      </div>
      <div class="marks soft small">
        {message.edited_ts && <span title={formatDateTime(timeOf(message.edited_ts))}>edited</span>}
        {message.expires_ts && !channel.temporary && (
          <Mark icon={Timer} label={`Disappears ${formatDateTime(timeOf(message.expires_ts))}`} />
        )}
        {user_id === me && !message.thread_ts && isDirect(channel) && <Ticks message={message} />}
      </div>
      {whole && action !== "edit" && (hovered || focused || action) && (
        <Toolbar message={message} inThread={inThread} onAction={setAction} />
      )}
      {whole && action && action !== "edit" && (
        <ActionDialog action={action} message={message} onClose={() => setAction(undefined)} />
      )}
    </article>
  );
}

export function Mark({ icon, label, strong }: { icon: IconNode; label: string; strong?: boolean }) {
  return (
    <span class={strong ? "read" : ""} role="img" aria-label={label} title={label}>
      <Icon of={icon} size={15} />
    </span>
  );
}

function Ticks({ message }: { message: Message }) {
  const tick = tickOf(message, useStore(useRoom().members));
  return (
    <Mark
      icon={tick === "sent" ? Check : CheckCheck}
      label={{ sent: "Sent", delivered: "Delivered", read: "Read" }[tick]}
      strong={tick === "read"}
    />
  );
}

const maxNamedReactors = 10;

function Reactions({ message }: { message: Message }) {
  const { client, me } = useServices();
  const { writable } = useRoom();
  const { reactions = [] } = message;
  const nameOf = useNames(reactions.flatMap((reaction) => reaction.user_ids.slice(0, maxNamedReactors)));
  if (!reactions.length) return null;
  return (
    <div class="reactions">
      {reactions.map(({ emoji, count, user_ids }) => (
        <button
          key={emoji}
          type="button"
          class="reaction small"
          aria-pressed={user_ids.includes(me)}
          title={user_ids.slice(0, maxNamedReactors).map(nameOf).join(", ")}
          onClick={() => writable && attempt(client.react(message, emoji, !user_ids.includes(me)))}
        >
          <bdi class="clip">{emoji}</bdi> {count}
        </button>
      ))}
    </div>
  );
}
