import type { Request } from "../routes.js";
import type { Message } from "../types.js";
import { merge } from "./amend.js";
import { MessageList, type MessagesState } from "./messages.js";

const pageSize = 50;
/** The run slides over the history, so that memory and a page's size stay bounded however far the user scrolls. */
const maxRun = 250;

const history = "GET /v1/channels/{id}/messages";
type Bounds = Request<typeof history>["query"];

/** A channel's top-level messages. */
export class Timeline extends MessageList {
  jump(ts?: string): Promise<void> {
    return this.load(async () => {
      const older = await this.#before({ latest: ts, inclusive: ts ? true : undefined });
      const last = older.messages.at(-1);
      if (!ts) return { ...older, hasNewer: false };
      const newer = await this.#after(last);
      return { ...older, ...newer, messages: merge(older.messages, newer.messages) };
    });
  }

  override async loadOlder(): Promise<void> {
    if (this.get().loading || !this.get().hasOlder) return;
    await this.load(async (state) => {
      const older = await this.#before({ latest: state.messages[0]?.ts });
      const now = this.get();
      const messages = merge(older.messages, now.messages);
      return { ...older, messages: messages.slice(0, maxRun), hasNewer: now.hasNewer || messages.length > maxRun };
    });
  }

  override async loadNewer(): Promise<void> {
    if (this.get().loading || !this.get().hasNewer) return;
    await this.load(async (state) => {
      const newer = await this.#after(state.messages.at(-1));
      return { ...newer, messages: merge(this.get().messages, newer.messages) };
    });
  }

  protected holds(message: Message): boolean {
    return !message.thread_ts;
  }

  protected override publish(state: MessagesState): void {
    const over = state.messages.length > maxRun;
    super.publish(over ? { ...state, messages: state.messages.slice(-maxRun), hasOlder: true } : state);
  }

  async #before(bounds: Bounds) {
    const page = await this.connection.client.call(history, {
      path: { id: this.channelId },
      query: { ...bounds, limit: pageSize },
    });
    return { messages: page.messages.reverse(), hasOlder: page.has_more };
  }

  /**
   * History is listed only backwards. So the log is asked for the time of an event some way on, and history for what
   * lies before that. The stride grows over stretches that hold few top-level messages.
   */
  async #after(last: Message | undefined) {
    const { client } = this.connection;
    const path = { id: this.channelId };
    let messages: Message[] = [];
    let { seq = 0, ts: oldest } = last ?? {};
    for (let stride = pageSize; ; stride = Math.min(stride * 2, maxRun - 2 * pageSize)) {
      const { events } = await client.call("GET /v1/channels/{id}/events", {
        path,
        query: { after: seq + stride, limit: 2 },
      });
      const mark = events.find((event) => event.ts);
      const query = { oldest, latest: mark?.ts, inclusive: true, limit: maxRun };
      for await (const page of client.pages(history, { path, query })) messages = merge(messages, page.messages);
      if (!mark || messages.length > pageSize / 2) return { messages, hasNewer: mark !== undefined };
      ({ seq, ts: oldest } = mark);
    }
  }
}
