import type { ChatEvent, Message } from "../types.js";

/**
 * Gives a message as it stands after an event, or undefined if it has gone. Events say how things stand afterwards,
 * so applying a run of them to a message that already shows some does no harm.
 */
export function amend(message: Message, event: ChatEvent): Message | undefined {
  if (event.thread && event.thread_ts === message.ts) return withThread(message, event);
  if (event.message_ts !== message.ts) return message;
  switch (event.type) {
    case "message_edited": {
      if (Number(event.ts) < Number(message.edited_ts)) return message;
      const { text, blocks, metadata, ts } = event;
      return { ...message, text, blocks, metadata, edited_ts: ts };
    }
    case "message_deleted": {
      if (message.thread_ts || !event.thread?.reply_count) return undefined;
      const { channel_id, seq, ts, expires_ts } = message;
      return { channel_id, seq, ts, expires_ts, deleted: true, ...event.thread };
    }
    case "reaction_added":
    case "reaction_removed":
      return withReaction(message, event);
    case "pin_added":
      return { ...message, pinned_by: event.user_id };
    case "pin_removed":
      return { ...message, pinned_by: undefined };
    default:
      return message;
  }
}

function withThread(root: Message, { type, thread, user_id = "" }: ChatEvent): Message | undefined {
  if (root.deleted && !thread?.reply_count) return undefined;
  // A reply's event leaves out who has replied.
  const reply_user_ids =
    type === "message" ? [...new Set([...(root.reply_user_ids ?? []), user_id])] : thread?.reply_user_ids;
  return { ...root, reply_count: thread?.reply_count, last_reply_ts: thread?.last_reply_ts, reply_user_ids };
}

function withReaction(message: Message, { type, emoji = "", count = 0, user_id = "" }: ChatEvent): Message {
  const reactions = [...(message.reactions ?? [])];
  const at = reactions.findIndex((reaction) => reaction.emoji === emoji);
  const others = reactions[at]?.user_ids.filter((id) => id !== user_id) ?? [];
  reactions[at < 0 ? reactions.length : at] = {
    emoji,
    count,
    user_ids: type === "reaction_added" ? [...others, user_id] : others,
  };
  return { ...message, reactions: reactions.filter((reaction) => reaction.count > 0) };
}

/** Joins two runs of messages in order. Where both have a message, the second's wins. */
export function merge(first: readonly Message[], second: readonly Message[]): Message[] {
  return [...new Map([...first, ...second].map((message) => [message.ts, message])).values()].sort(
    (a, b) => Number(a.ts) - Number(b.ts),
  );
}
