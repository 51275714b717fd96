import type { Client } from "./client.js";
import { Dialer } from "./dialer.js";
import type { Edges } from "./edges.js";
import { asError, DunlinError } from "./errors.js";
import { Feed, type Position } from "./feed.js";
import type { Ready, ServerFrame } from "./frames.js";
import { Outbox, type Outgoing } from "./outbox.js";
import type { Session } from "./session.js";
import { Signals } from "./signals.js";
import type { TransportName, WebSocketClass } from "./socket.js";
import { indexedDBStorage, memoryStorage, Shelf, type Storage } from "./storage.js";
import { Listeners, type Readable, Store } from "./store.js";
import { Syncer } from "./sync.js";
import { claimsOf, type Tokens } from "./token.js";
import type { Edge, SendRequest, Sent, Updates } from "./types.js";
import { coalesced } from "./wait.js";

export interface ConnectOptions {
  /** By default WebTransport where it works, and else WebSocket. */
  transport?: TransportName;
  /** This device's lasting name among the user's own. Temporary chats need one. */
  device?: string;
  /** By default IndexedDB, or memory where there is none. */
  storage?: Storage;
  /** Whose part of the storage to open. By default the token says; give it if getting a token fails while offline. */
  identity?: { user: string; workspace?: string };
  /** Replay only this many of a channel's missed events, after a `truncated` event for the rest. */
  maxPerChannel?: number;
  /** The class to use where there is no global one, as in Node 20. */
  WebSocket?: WebSocketClass;
  /** The quiet before a ping: 15 s. */
  keepAliveMs?: number;
  /** How long a server that owes an answer may be silent: 6 s. */
  patienceMs?: number;
  /** The longest wait between attempts, beyond any that the server asks for: 15 s. */
  maxBackoffMs?: number;
}

export interface Status {
  /** `connecting` covers every attempt and the waits between. `closed` is final. */
  state: "connecting" | "connected" | "closed";
  /** While connected, what is in use. */
  transport?: TransportName;
  edge?: Edge;
  /** Why the last attempt or session failed. */
  error?: DunlinError;
  /** Regions that did not answer a sync, whose channels may be behind. */
  missingRegions?: readonly string[];
  /** Channels that are behind, because a cold file cannot be read. */
  failedChannels?: readonly string[];
}

/** One device's live connection. It reconnects until it is closed, or the server says that coming back cannot help. */
export class Connection {
  /** Resolves once every later event is certain to be handed over, and rejects if the connection ends first. */
  readonly ready: Promise<void>;
  readonly status: Readable<Status>;
  /** What the user has written and the channel does not show yet, oldest first. */
  readonly outbox: Readable<readonly Outgoing[]>;
  /** @internal */
  readonly shelf: Shelf;
  readonly #status = new Store<Status>({ state: "connecting" });
  readonly #listeners: { [Name in keyof Updates]?: Listeners<Updates[Name]> } = {};
  readonly #feed = new Feed();
  readonly #signals = new Signals();
  readonly #outbox: Outbox;
  readonly #dialer: Dialer;
  readonly #stopped: Promise<void>;
  #syncer?: Syncer;
  #identity?: { user: string; workspace: string };
  #started = () => {};
  /** A position that is not saved only makes the next run replay more. */
  readonly #savePosition = coalesced(async () => {
    if (!this.#feed.fresh) await this.shelf.set("position", this.#feed.position()).catch(() => {});
  });

  /** Use {@link Client.connect}. */
  constructor(
    readonly client: Client,
    edges: Edges,
    tokens: Tokens,
    options: ConnectOptions,
  ) {
    const {
      keepAliveMs = 15_000,
      patienceMs = 6000,
      maxBackoffMs = 15_000,
      WebSocket = globalThis.WebSocket,
    } = options;
    if (!WebSocket) {
      throw new TypeError("there is no WebSocket: use Node 22 or --experimental-websocket, or pass one");
    }
    let open = (_prefix: string) => {};
    const storage = options.storage ?? (typeof indexedDB === "undefined" ? memoryStorage() : indexedDBStorage());
    this.shelf = new Shelf(storage, new Promise((resolve) => (open = resolve)));
    const identify = (user?: string, workspace = "default") => {
      if (user !== undefined) this.#identity ??= { user, workspace };
      open(JSON.stringify([edges.home, workspace, user]));
    };
    if (options.identity) identify(options.identity.user, options.identity.workspace);
    this.#outbox = new Outbox(this.shelf);
    this.status = this.#status;
    this.outbox = this.#outbox.list;

    const loaded = this.#load();
    this.#dialer = new Dialer(
      edges,
      tokens,
      { ...options, keepAliveMs, patienceMs, maxBackoffMs, WebSocket },
      {
        prepare: (token) => {
          const claims = claimsOf(token);
          identify(claims?.sub, claims?.ws);
          return loaded;
        },
        connected: (session, ready, edge, transport) => {
          if (!this.#begin(session, ready)) return;
          this.#syncer = new Syncer(this.#feed, session, { ...options, maxBackoffMs });
          this.#syncer.ask();
          this.#use(session);
          this.#status.set({ state: "connected", edge, transport });
          this.#handOver();
        },
        frame: (frame) => this.#take(frame),
        disconnected: (error) => {
          this.#use(undefined);
          this.#status.set({ state: "connecting", error });
        },
      },
    );

    const ended = this.#run();
    this.ready = new Promise((resolve, reject) => {
      this.#started = resolve;
      void ended.then(reject);
    });
    this.ready.catch(() => {}); // an app may follow the status instead
    this.#stopped = ended.then(() => {});
  }

  /** The user, once a token or the server has named them. */
  get userId(): string | undefined {
    return this.#identity?.user;
  }

  /** Calls the listener with each update of one kind, until the function that it returns is called. */
  on<Name extends keyof Updates>(name: Name, listener: (update: Updates[Name]) => void): () => void {
    const listeners: { [N in Name]?: Listeners<Updates[N]> } = this.#listeners;
    listeners[name] ??= new Listeners();
    return listeners[name].add(listener);
  }

  /** Stores a message in the outbox, and resolves when the server has it: once, and in its channel's order. */
  send(request: SendRequest): Promise<Sent> {
    this.#signals.sent();
    return this.#outbox.add(request);
  }

  /** Takes a message out of the outbox. To try a failed one again, send its `request`. */
  discard(outgoing: Outgoing): void {
    this.#outbox.discard(outgoing);
  }

  markRead(channelId: string, seq: number): void {
    this.#signals.receipt(channelId, seq, "read");
  }

  markDelivered(channelId: string, seq: number): void {
    this.#signals.receipt(channelId, seq, "delivered");
  }

  /** Call it on each keystroke; it sends no more often than it needs to. */
  typing(channelId: string, threadTs?: string): void {
    this.#signals.typing(channelId, threadTs);
  }

  /** Replaces the users whose presence is followed. */
  watch(userIds: readonly string[]): void {
    this.#signals.watch(userIds);
  }

  /** Says that the user is looking. Call it every 10 s while they are. */
  active(): void {
    this.#signals.active();
  }

  /** Checks the session, or ends the wait for the next. A browser's `online` and `offline` events do this by themselves. */
  readonly networkChanged = (): void => this.#dialer.networkChanged();

  /** Ends the connection. Unsent messages stay in storage, unless `forget` deletes all that it holds for this user. */
  async close({ forget = false } = {}): Promise<void> {
    this.#dialer.stop(new DunlinError("closed", "the connection is closed"));
    await this.#stopped;
    if (!this.#feed.fresh) await this.#savePosition();
    if (forget && this.#identity) await this.shelf.clear();
  }

  async #load(): Promise<void> {
    try {
      const [position] = await this.shelf.list<Position>("position");
      if (position) this.#feed.resume(position);
      await this.#outbox.load();
    } catch (error) {
      this.#dialer.stop(new DunlinError("closed", `cannot read the storage: ${asError(error).message}`));
    }
  }

  async #run(): Promise<DunlinError> {
    const changes = ["online", "offline"];
    for (const change of changes) globalThis.addEventListener?.(change, this.networkChanged);
    const error = await this.#dialer.run();
    for (const change of changes) globalThis.removeEventListener?.(change, this.networkChanged);
    this.#use(undefined);
    this.#outbox.close(error);
    this.#status.set({ state: "closed", error });
    return error;
  }

  /** One user's outbox must never be sent as another. */
  #begin(session: Session, ready: Ready): boolean {
    this.#identity ??= { user: ready.user_id, workspace: ready.workspace };
    const same = this.#identity.user === ready.user_id && this.#identity.workspace === ready.workspace;
    if (same) this.#feed.ready(ready.user_id, ready.epoch, () => this.#signals.clear());
    else
      session.end({
        error: new DunlinError("invalid_token", "the token is for another user or workspace"),
        final: true,
      });
    return same;
  }

  #use(session: Session | undefined): void {
    if (!session) this.#syncer?.stop();
    this.#outbox.use(session);
    this.#signals.use(session);
  }

  #take(frame: ServerFrame): void {
    const { updates } = this.#feed;
    if (frame.type === "synced") {
      this.#syncer?.synced(frame);
      for (const name of ["missingRegions", "failedChannels"] as const) {
        const now = this.#syncer?.[name] ?? [];
        if (`${now}` !== `${this.#status.get()[name] ?? ""}`) this.#status.patch({ [name]: now });
      }
    } else if (frame.type === "resync") this.#syncer?.resync();
    else if (frame.type === "receipt") updates.push(["receipt", frame]);
    else if (frame.type === "typing") updates.push(["typing", frame]);
    else if (frame.type === "thread_state") updates.push(["thread_state", frame]);
    else if (frame.type === "presence") for (const presence of frame.users ?? []) updates.push(["presence", presence]);
    else if (frame.type === "preferences") {
      this.#syncer?.noticed(frame);
      updates.push(["preferences", frame]);
    } else if ("seq" in frame && frame.channel_id && frame.type !== "ack") this.#feed.event(frame); // of any type, even a new one
    this.#syncer?.ask();
    this.#handOver(frame.type === "synced");
  }

  #handOver(moved = false): void {
    if (this.#feed.fresh) return;
    this.#started();
    const updates = this.#feed.updates.splice(0);
    for (const [name, value] of updates) {
      (this.#listeners[name] as Listeners<typeof value> | undefined)?.tell(value);
      if (name === "event" && value.idempotency_key) this.#outbox.arrived(value, this.userId);
    }
    if (moved || updates.some(([name]) => name === "event")) void this.#savePosition();
  }
}
