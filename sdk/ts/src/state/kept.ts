import type { ChatEvent, Message } from "../types.js";
import { coalesced } from "../wait.js";
import { merge } from "./amend.js";
import { MessageList, type MessagesState } from "./messages.js";

export const keptPrefix = (channelId: string) => `kept/${channelId}/`;

/**
 * A temporary chat, replies included. The server forgets a message once every device has it, so this device's storage
 * is its only copy, and it is reported as delivered only once it is there.
 */
export class KeptMessages extends MessageList {
  /** What the storage holds, by ts: after a restore, two messages can have one seq. */
  #stored?: Map<string | undefined, Message>;
  /** The last seq that the server has given since the last load. A stored one may be from before a restore. */
  #through = 0;
  readonly #prefix = keptPrefix(this.channelId);

  readonly #save = coalesced(async () => {
    const stored = this.#stored;
    const through = this.#through;
    const { messages, loaded, loading, error } = this.get();
    // Until a load succeeds the run may have a gap, and a receipt past that would have the server forget what is in it.
    if (!stored || !loaded || loading || error) return;
    const { shelf } = this.connection;
    const present = new Set(messages.map((message) => message.ts));
    for (const ts of stored.keys()) {
      if (present.has(ts)) continue;
      await shelf.delete(this.#prefix + ts);
      stored.delete(ts);
    }
    for (const message of messages) {
      if (stored.get(message.ts) === message) continue;
      await shelf.set(this.#prefix + message.ts, message);
      stored.set(message.ts, message);
    }
    this.connection.markDelivered(this.channelId, through);
  });

  jump(): Promise<void> {
    return this.get().loaded ? Promise.resolve() : this.reload();
  }

  /** It goes on storing what comes for as long as the connection lasts. */
  override close(): void {
    if (this.connection.status.get().state === "closed") super.close();
  }

  protected holds(): boolean {
    return true;
  }

  /** The log is read, since history leaves out replies and tells nothing of what was deleted while the device was away. */
  protected override reload(): Promise<void> {
    return this.load(async () => {
      const { client, shelf } = this.connection;
      const kept = await shelf.list<Message>(this.#prefix);
      this.#stored = new Map(kept.map((message) => [message.ts, message]));
      this.#through = 0;
      let state: MessagesState = { ...this.get(), error: undefined, messages: merge(kept, this.get().messages) };
      for await (const page of client.pages("GET /v1/channels/{id}/events", {
        path: { id: this.channelId },
        query: { limit: 1000 },
      })) {
        for (const event of page.events) state = this.apply(state, event);
      }
      return state;
    });
  }

  protected override apply(state: MessagesState, event: ChatEvent): MessagesState {
    if (event.type === "message") this.#through = event.seq;
    return super.apply(state, event);
  }

  protected override publish(state: MessagesState): void {
    super.publish(state);
    // If the storage fails, no receipt is sent, and the server keeps its copy.
    this.#save().catch(() => {});
  }
}
