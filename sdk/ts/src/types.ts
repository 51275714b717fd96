import type { components } from "./schema.js";

/** Every type of the OpenAPI file, by name. */
export type Schemas = components["schemas"];

export type Channel = Schemas["Channel"];
export type ChatEvent = Schemas["Event"];
export type Edge = Schemas["Edge"];
export type FileInfo = Schemas["File"];
export type Member = Schemas["Member"];
export type Message = Schemas["Message"];
export type Presence = Schemas["Presence"];
export type Receipt = Schemas["Receipt"];
export type SendRequest = Omit<Schemas["SendRequest"], "after_key">;
export type Sent = Schemas["Sent"];
export type User = Schemas["User"];

/** All of the user's own choices for a channel. */
export type Preferences = { channel_id: string } & Schemas["PreferencesUpdate"];
export type ThreadState = Omit<Schemas["ThreadView"], "root" | "unread_count">;
export type Typing = { channel_id: string; user_id: string; thread_ts?: string };

/** What a connection tells its listeners, by name. */
export interface Updates {
  /** The next entry of a channel's log: each once, in order. */
  event: ChatEvent;
  receipt: Receipt;
  typing: Typing;
  presence: Presence;
  preferences: Preferences;
  thread_state: ThreadState;
  /** The id of a channel in which the user is no longer a member. */
  lost: string;
  /** The server was restored from a backup: drop what is cached and fetch it again. */
  reset: undefined;
}

/** The moment that a `ts` names, in milliseconds since 1970. */
export function timeOf(ts: string): number {
  return Number(ts) * 1000;
}

/** Whether a text mentions the user, by id or as one of everyone. */
export function mentions(text: string | undefined, userId: string): boolean {
  return [`<@${userId}>`, "<!channel>", "<!here>"].some((mention) => text?.includes(mention));
}
