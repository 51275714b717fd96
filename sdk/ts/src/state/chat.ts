import type { Connection } from "../connection.js";
import { asError, DunlinError } from "../errors.js";
import { type Readable, Store } from "../store.js";
import type { Channel, Member, Presence, Typing, User } from "../types.js";
import { after, coalesced, type Timer } from "../wait.js";
import { Channels, type ChannelsState } from "./channels.js";
import { KeptMessages, keptPrefix } from "./kept.js";
import { Members } from "./members.js";
import type { MessageList } from "./messages.js";
import { Thread } from "./thread.js";
import { Timeline } from "./timeline.js";

const typingMs = 6000;
const profilesPerCall = 256;

/** Ordered state for a UI, kept up to date by a connection. It also reports what the device has as delivered. */
export class Chat {
  readonly channels: Readable<ChannelsState>;
  /** Who is typing now. */
  readonly typing: Readable<readonly Typing[]>;
  /** By user id, the presence of those that the connection watches. */
  readonly presence: Readable<ReadonlyMap<string, Presence>>;
  /** By user id, the profiles that `wantUsers` has fetched. */
  readonly users: Readable<ReadonlyMap<string, User>>;
  readonly #channels: Channels;
  readonly #typing = new Store<readonly Typing[]>([]);
  readonly #typingTimers = new Map<Typing, Timer>();
  readonly #users = new Store<ReadonlyMap<string, User>>(new Map());
  readonly #askedUsers = new Set<string>();
  readonly #wantedUsers = new Set<string>();
  readonly #kept = new Map<string, MessageList>();
  readonly #delivered = new Map<string, number>();

  constructor(readonly connection: Connection) {
    const presence = new Store<ReadonlyMap<string, Presence>>(new Map());
    this.channels = this.#channels = new Channels(connection);
    this.typing = this.#typing;
    this.presence = presence;
    this.users = this.#users;
    connection.on("presence", (user) => presence.set(new Map(presence.get()).set(user.user_id, user)));
    connection.on("typing", (typing) => {
      this.#typingTimers.set(
        typing,
        after(typingMs, () => this.#endTyping(typing)),
      );
      this.#endTyping(typing, typing);
    });
    connection.on("event", (event) => event.type === "message" && this.#endTyping(event));
    // A temporary chat that was lost while the app was closed is never opened, so nothing else would delete it.
    connection.on("lost", (id) => connection.shelf.deleteAll(keptPrefix(id)).catch(() => {}));
    connection.on("reset", () => this.#delivered.clear());
    connection.status.subscribe(({ state }) => {
      if (state === "connected") this.wantUsers([]);
      else presence.set(new Map()); // it is no longer known
      if (state === "closed") for (const kept of this.#kept.values()) kept.close();
    });
    this.channels.subscribe(({ channels, loaded }) => {
      if (loaded) for (const channel of channels) this.#acknowledge(channel);
    });
  }

  /** Opens a channel's messages at the latest, or around one `ts`. Close the list when it leaves the screen. */
  timeline(channel: Pick<Channel, "id" | "temporary">, around?: string): MessageList {
    const { id, temporary } = channel;
    const list = temporary
      ? (this.#kept.get(id) ?? new KeptMessages(this.connection, id))
      : new Timeline(this.connection, id, this.channels);
    if (temporary) this.#kept.set(id, list);
    void list.jump(around);
    return list;
  }

  /** Opens a thread, as far as the reply `through` at least. */
  thread(channelId: string, rootTs: string, through?: string): MessageList {
    const list = new Thread(this.connection, channelId, rootTs, this.channels);
    void list.jump(through);
    return list;
  }

  /** Follows a channel's members and their cursors, which `tickOf` takes. Close it likewise. */
  members(channelId: string): Readable<readonly Member[]> & { close(): void } {
    return new Members(this.connection, channelId);
  }

  /** Raises the read cursor, and lowers the badge at once. */
  markRead(channelId: string, seq: number): void {
    this.connection.markRead(channelId, seq);
    this.#channels.read(channelId, seq);
  }

  /** Fetches one channel again, or the whole list. Await it to find a channel that was just created or joined. */
  refresh(channelId?: string): Promise<void> {
    return this.#channels.refresh(channelId);
  }

  /** Has these profiles put in `users`. Each is fetched once, unless `again` is set. */
  wantUsers(ids: Iterable<string>, again = false): void {
    for (const id of ids) if (again || !this.#askedUsers.has(id)) this.#wantedUsers.add(id);
    if (this.#wantedUsers.size) void this.#fetchUsers();
  }

  readonly #fetchUsers = coalesced(async () => {
    while (this.#wantedUsers.size && this.connection.status.get().state === "connected") {
      const user_ids = [...this.#wantedUsers].slice(0, profilesPerCall);
      const answer = await this.connection.client
        .call("POST /v1/profiles", { body: { user_ids }, query: { background: true } })
        .catch(asError);
      // After a failure that can pass they stay wanted, for the next session or the next call.
      if (answer instanceof DunlinError && (answer.code === "no_answer" || answer.retryAfterMs)) return;
      for (const id of user_ids) {
        this.#askedUsers.add(id);
        this.#wantedUsers.delete(id);
      }
      if ("users" in answer)
        this.#users.set(new Map([...this.#users.get(), ...answer.users.map((user) => [user.id, user] as const)]));
    }
  });

  #acknowledge({ id, kind, temporary, last_message, last_read_seq }: Channel): void {
    const seq = last_message?.seq ?? 0;
    if (temporary) {
      // Its messages are stored whether or not it is on the screen.
      if (!this.#kept.has(id)) this.timeline({ id, temporary });
    } else if ((kind === "dm" || kind === "group") && seq > Math.max(last_read_seq, this.#delivered.get(id) ?? 0)) {
      this.#delivered.set(id, seq);
      this.connection.markDelivered(id, seq);
    }
  }

  /** Ends a user's typing in one place, and puts `next` in its stead. */
  #endTyping(of: Partial<Typing>, next?: Typing): void {
    const all = this.#typing.get();
    const at = all.findIndex(
      (t) => t.user_id === of.user_id && t.channel_id === of.channel_id && t.thread_ts === of.thread_ts,
    );
    const old = all[at];
    if (old) {
      clearTimeout(this.#typingTimers.get(old));
      this.#typingTimers.delete(old);
      this.#typing.set(all.flatMap((typing) => (typing === old ? (next ?? []) : typing)));
    } else if (next) this.#typing.set([...all, next]);
  }
}
