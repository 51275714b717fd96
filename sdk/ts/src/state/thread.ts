import type { Connection } from "../connection.js";
import type { Readable } from "../store.js";
import type { Message } from "../types.js";
import { merge } from "./amend.js";
import type { ChannelsState } from "./channels.js";
import { MessageList } from "./messages.js";

const pageSize = 200;

/** A thread's root, and its replies from the first on. */
export class Thread extends MessageList {
  readonly #rootTs: string;
  #cursor?: string;

  constructor(connection: Connection, channelId: string, rootTs: string, channels: Readable<ChannelsState>) {
    super(connection, channelId, channels);
    this.#rootTs = rootTs;
  }

  jump(ts?: string): Promise<void> {
    return this.load(async () => {
      let run = await this.#page([], undefined);
      while (run.hasNewer && Number(run.messages.at(-1)?.ts) < Number(ts))
        run = await this.#page(run.messages, this.#cursor);
      return run;
    });
  }

  override async loadNewer(): Promise<void> {
    if (!this.get().loading && this.get().hasNewer)
      await this.load((state) => this.#page(state.messages, this.#cursor));
  }

  protected holds(message: Message): boolean {
    return message.thread_ts === this.#rootTs;
  }

  async #page(before: readonly Message[], cursor: string | undefined) {
    const page = await this.connection.client.call("GET /v1/channels/{id}/threads/{ts}", {
      path: { id: this.channelId, ts: this.#rootTs },
      query: { cursor, limit: pageSize },
    });
    this.#cursor = page.next_cursor;
    return { messages: merge(before, page.messages), root: page.thread.root, hasNewer: page.has_more };
  }
}
