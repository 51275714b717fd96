import type { Connection } from "../connection.js";
import { asError, type DunlinError } from "../errors.js";
import { Store } from "../store.js";
import { type Channel, type ChatEvent, mentions, type Preferences, timeOf } from "../types.js";
import { after, coalesced, sleep, type Timer } from "../wait.js";

export interface ChannelsState {
  /** The user's channels, hidden ones too, latest message first. */
  channels: readonly Channel[];
  /** The server has answered. Until then the list is the one last stored, without its messages. */
  loaded: boolean;
  error?: DunlinError;
}

type Change = (channel: Channel) => Channel;

/** Past this many stale channels, one list costs less than a call for each. */
const maxSingleFetches = 8;
/** It keeps a busy channel from being fetched for each of its events. */
const fetchPauseMs = 200;

const activityOf = (channel: Channel) => Number(channel.last_message?.ts ?? channel.created_ts);

function readTo(channel: Channel, seq: number): Channel {
  if (seq < channel.last_read_seq) return channel;
  const read = { ...channel, last_read_seq: seq, marked_unread: false };
  const last = channel.last_message;
  return seq >= (last?.seq ?? 0)
    ? { ...read, unread_count: 0, mention_count: 0, last_read_ts: last?.ts ?? channel.last_read_ts }
    : read;
}

/** The channel list with its badges. New messages are counted here; whatever else may change a count is asked of the server. */
export class Channels extends Store<ChannelsState> {
  readonly #connection: Connection;
  #byId = new Map<string, Channel>();
  readonly #stale = new Set<string>();
  #allStale = true;
  /** The changes made during a fetch, which its answer may or may not show. Each can be applied twice. */
  #meanwhile: [id: string, change: Change | undefined][] = [];
  #fetching = false;
  #expiry?: Timer;

  constructor(connection: Connection) {
    super({ channels: [], loaded: false });
    this.#connection = connection;
    connection.on("event", (event) => this.#take(event));
    connection.on("lost", (id) => this.#change(id, undefined));
    connection.on("reset", () => {
      // Its seqs and cursors would make new events pass for old, or for read.
      this.#byId.clear();
      this.#publish({ loaded: false });
      void this.refresh();
    });
    connection.on("preferences", (preferences) => this.#prefer(preferences));
    connection.on("receipt", ({ channel_id, user_id, status, seq }) => {
      if (user_id !== connection.userId || status !== "read" || !this.#byId.has(channel_id)) return;
      this.read(channel_id, seq);
      if (this.#byId.get(channel_id)?.unread_count) void this.refresh(channel_id);
    });
    connection.status.subscribe(({ state, missingRegions }) => {
      if (state === "closed") clearTimeout(this.#expiry);
      else if (state === "connected" && (missingRegions || this.get().error)) void this.refresh();
    });
    void connection.shelf.list<Channel[]>("channels").then(
      ([channels]) => channels && !this.get().loaded && this.patch({ channels }),
      () => {},
    );
    void this.refresh();
  }

  /** Fetches one channel again, or all. */
  refresh(id?: string): Promise<void> {
    if (id) this.#stale.add(id);
    else this.#allStale = true;
    return this.#fetch();
  }

  read(id: string, seq: number): void {
    this.#change(id, (channel) => readTo(channel, seq));
  }

  readonly #fetch = coalesced(async () => {
    try {
      await this.#connection.ready;
      const ids = this.#allStale || this.#stale.size > maxSingleFetches ? undefined : [...this.#stale];
      this.#allStale = false;
      this.#stale.clear();
      this.#fetching = true;
      await (ids ? Promise.all(ids.map((id) => this.#fetchOne(id))) : this.#fetchAll());
      for (const [id, change] of this.#meanwhile) this.#apply(id, change);
      this.#publish({ loaded: true, error: undefined });
      const bare = this.get().channels.map((channel) => ({ ...channel, last_message: undefined }));
      this.#connection.shelf.set("channels", bare).catch(() => {});
    } catch (error) {
      this.#allStale = true;
      this.patch({ error: asError(error) });
    }
    this.#fetching = false;
    this.#meanwhile = [];
    if (this.#stale.size) await sleep(fetchPauseMs);
  });

  async #fetchAll(): Promise<void> {
    const fetched = new Map<string, Channel>();
    const query = { limit: 1000, include_hidden: true, background: true };
    for await (const page of this.#connection.client.pages("GET /v1/channels", { query })) {
      for (const channel of page.channels) fetched.set(channel.id, channel);
      for (const known of this.#byId.values())
        if (page.missing_regions?.includes(known.region ?? "")) fetched.set(known.id, known);
    }
    this.#byId = fetched;
  }

  async #fetchOne(id: string): Promise<void> {
    const channel = await this.#connection.client
      .call("GET /v1/channels/{id}", { path: { id }, query: { background: true } })
      .catch((error) => {
        if (asError(error).code !== "not_a_member" && asError(error).code !== "forbidden") throw error;
      });
    if (channel?.joined_seq) this.#byId.set(id, channel);
    else this.#byId.delete(id);
  }

  #take(event: ChatEvent): void {
    const { channel_id: id, type, seq } = event;
    const known = this.#byId.get(id);
    if (known && seq <= known.seq) return;
    const aboutLast = event.message_seq === known?.last_message?.seq;
    const aboutUnread = (event.message_seq ?? 0) > (known?.last_read_seq ?? 0);
    const recounts = /^message_/.test(type) ? aboutLast || aboutUnread : /^(channel|member|truncated)/.test(type);
    if (!known || recounts) void this.refresh(id);
    if (type !== "message" || event.thread_ts) return;
    const me = this.#connection.userId ?? "";
    this.#change(id, (channel) => {
      if (seq <= channel.seq) return channel;
      const next = { ...channel, seq, ts: event.ts ?? channel.ts, last_message: event, hidden: false };
      if (event.user_id === me) return readTo(next, seq);
      if (seq <= channel.last_read_seq) return next;
      return {
        ...next,
        unread_count: channel.unread_count + 1,
        mention_count: channel.mention_count + Number(mentions(event.text, me)),
      };
    });
  }

  #prefer({ channel_id, muted, muted_until, hidden, marked_unread, unread_from_ts }: Preferences): void {
    this.#change(channel_id, (channel) => ({ ...channel, muted, muted_until, hidden, marked_unread, unread_from_ts }));
  }

  /** Changes a channel, or with no change removes it. */
  #change(id: string, change: Change | undefined): void {
    if (this.#fetching) this.#meanwhile.push([id, change]);
    this.#apply(id, change);
    if (this.get().loaded) this.#publish({});
  }

  #apply(id: string, change: Change | undefined): void {
    const channel = this.#byId.get(id);
    if (channel && change) this.#byId.set(id, change(channel));
    else this.#byId.delete(id);
  }

  #publish(state: Partial<ChannelsState>): void {
    const channels = [...this.#byId.values()].sort((a, b) => activityOf(b) - activityOf(a));
    this.patch({ ...state, channels });
    // No event says that a last message has expired.
    const endOf = (channel: Channel) => timeOf(channel.last_message?.expires_ts ?? "Infinity");
    const soonest = channels.reduce((time, channel) => Math.min(time, endOf(channel)), Infinity);
    clearTimeout(this.#expiry);
    if (soonest === Infinity || this.#connection.status.get().state === "closed") return;
    this.#expiry = after(Math.max(soonest - Date.now(), 1000), () => {
      for (const channel of channels) if (endOf(channel) <= Date.now()) void this.refresh(channel.id);
      this.#publish({});
    });
  }
}
