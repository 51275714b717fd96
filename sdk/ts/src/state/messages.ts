import type { Connection } from "../connection.js";
import { asError, type DunlinError } from "../errors.js";
import { type Readable, Store } from "../store.js";
import { type ChatEvent, type Message, timeOf } from "../types.js";
import { after, type Timer } from "../wait.js";
import { amend, merge } from "./amend.js";
import type { ChannelsState } from "./channels.js";

export interface MessagesState {
  /** A run with no gap, oldest first. */
  messages: readonly Message[];
  /** In a thread, its root. */
  root?: Message;
  hasOlder: boolean;
  /** The run ends before the present, so new messages are not added to it. */
  hasNewer: boolean;
  /** The first page has come. */
  loaded: boolean;
  loading: boolean;
  /** Why the last load failed. */
  error?: DunlinError;
}

export type Load = (state: MessagesState) => Promise<Partial<MessagesState>>;

/** Messages as they now stand: what was fetched, with every event applied and what has expired taken out. */
export abstract class MessageList implements Readable<MessagesState> {
  protected readonly store = new Store<MessagesState>({
    messages: [],
    hasOlder: false,
    hasNewer: false,
    loaded: false,
    loading: false,
  });
  readonly get = this.store.get;
  readonly subscribe = this.store.subscribe;
  /** The events that came during a load, which its answer may or may not show. */
  #meanwhile?: ChatEvent[];
  #queue = Promise.resolve();
  #failed?: Load;
  #expiry?: Timer;
  #expiredThrough = 0;
  readonly #stops: (() => void)[];

  constructor(
    protected readonly connection: Connection,
    readonly channelId: string,
    /** No event tells of what retention has taken, so a list that is given these follows its `expired_through`. */
    channels?: Readable<ChannelsState>,
  ) {
    this.#stops = [
      connection.on("event", (event) => event.channel_id === channelId && this.#take(event)),
      connection.on("reset", () => this.reload()),
      connection.on("lost", (id) => id === channelId && this.#forget()),
      connection.status.subscribe(({ state }) => state === "connected" && this.retry()),
    ];
    if (!channels) return;
    this.#stops.push(
      channels.subscribe(({ channels }) => {
        const through = channels.find((channel) => channel.id === channelId)?.expired_through ?? 0;
        if (through === this.#expiredThrough) return;
        this.#expiredThrough = through;
        this.publish(this.get());
      }),
    );
  }

  /** Fetches the page before the run. */
  async loadOlder(): Promise<void> {}

  /** Fetches the page after the run. */
  async loadNewer(): Promise<void> {}

  /** Replaces the run by the messages around one `ts`, or by the latest. */
  abstract jump(ts?: string): Promise<void>;

  /** Repeats a load that failed. Reconnecting does too. */
  async retry(): Promise<void> {
    if (this.#failed) await this.load(this.#failed);
  }

  /** Stops following the channel. */
  close(): void {
    clearTimeout(this.#expiry);
    for (const stop of this.#stops.splice(0)) stop();
  }

  /** Whether a new message belongs in this list. */
  protected abstract holds(message: Message): boolean;

  /** Fetches the run again, after events were missed. */
  protected reload(): Promise<void> {
    const { hasNewer, messages } = this.get();
    return this.jump(hasNewer ? messages[messages.length >> 1]?.ts : undefined);
  }

  #forget(): void {
    this.publish({ ...this.get(), messages: [], root: undefined, hasOlder: false, hasNewer: false });
  }

  /** Runs loads one at a time, each once no later event can be missed. A failure goes in the state. */
  protected load(load: Load): Promise<void> {
    this.#failed = undefined;
    this.store.patch({ loading: true, error: undefined });
    const queued = this.#queue.then(async () => {
      const meanwhile: ChatEvent[] = [];
      this.#meanwhile = meanwhile;
      try {
        await this.connection.ready;
        const fetched = { ...this.get(), ...(await load(this.get())), loaded: true, loading: this.#queue !== queued };
        this.publish(meanwhile.reduce((state, event) => this.apply(state, event), fetched));
      } catch (error) {
        this.#failed = load;
        this.store.patch({ loading: this.#queue !== queued, error: asError(error) });
      }
      this.#meanwhile = undefined;
    });
    this.#queue = queued;
    return queued;
  }

  protected publish(state: MessagesState): void {
    const endOf = (message?: Message) =>
      message && message.seq <= this.#expiredThrough ? 0 : timeOf(message?.expires_ts ?? "Infinity");
    const now = Date.now();
    const messages = state.messages.filter((message) => endOf(message) > now);
    const root = endOf(state.root) > now ? state.root : undefined;
    const next = messages.reduce((soonest, message) => Math.min(soonest, endOf(message)), endOf(root));
    clearTimeout(this.#expiry);
    if (next < Infinity && this.#stops.length) this.#expiry = after(next - now, () => this.publish(this.get()));
    this.store.set({ ...state, messages, root });
  }

  #take(event: ChatEvent): void {
    this.#meanwhile?.push(event);
    if (event.type === "truncated" && event.reason !== "before_join") void this.reload();
    else if (this.get().loaded) this.publish(this.apply(this.get(), event));
  }

  protected apply(state: MessagesState, event: ChatEvent): MessagesState {
    let messages = state.messages.flatMap((message) => amend(message, event) ?? []);
    const inRun = !state.hasNewer && (!state.hasOlder || event.seq > (messages[0]?.seq ?? 0));
    if (event.type === "message" && inRun && this.holds(event)) {
      const { type: _, thread: __, ...message } = event;
      messages = merge([message], messages);
    }
    return { ...state, messages, root: state.root && amend(state.root, event) };
  }
}
