import { DunlinError, type ErrorCode } from "./errors.js";
import type { Wire } from "./session.js";
import type { Shelf } from "./storage.js";
import { Store } from "./store.js";
import type { ChatEvent, SendRequest, Sent } from "./types.js";
import { after, type Timer } from "./wait.js";

/** A message that the user has written, and that has not come back as an event. */
export interface Outgoing {
  readonly request: SendRequest & { idempotency_key: string };
  /** When it was written, in milliseconds since 1970. It rises with each message. */
  readonly writtenAt: number;
  /** When it first went on the wire. */
  triedAt?: number;
  /** Why it will not be sent. It stays until it is discarded or sent again. */
  failure?: { code: ErrorCode; detail: string };
}

interface Entry {
  outgoing: Outgoing;
  /** It is in storage, so it may go on the wire. */
  stored: boolean;
  /** It is on the wire, or was refused and waits for its channel to start again. */
  written?: boolean;
  /** It is acknowledged, and listed only until its event comes. */
  lingering?: Timer;
  settle: ((outcome: Sent | DunlinError) => void)[];
}

/** One channel's sends on the wire. */
interface Lane {
  flying: number;
  /** It falls to one on a refusal and grows with each ack, so a server that sheds load is not sent the whole backlog. */
  window: number;
  refused?: boolean;
  notBefore: number;
}

const maxMessages = 4096;
const maxFailures = 100;
/** The server's limit on a frame, less room for what is added here. A longer one would close every connection. */
const maxRequestBytes = (1 << 20) - 1024;
const windowMessages = 64;
/** The server remembers a key for 24 hours. */
const keyLifeMs = 23 * 3600_000;
const lingerMs = 2000;

export function newKey(): string {
  return [Date.now(), Math.random() * 2 ** 52, Math.random() * 2 ** 52].map((n) => Math.floor(n).toString(36)).join("");
}

const idOf = (channelId: string, key?: string) => `outbox/${channelId}/${key}`;
const entryId = ({ outgoing: { request } }: Entry) => idOf(request.channel_id, request.idempotency_key);

/**
 * Has each message stored once, in its channel's order. A send names the unacknowledged one before it as `after_key`,
 * so the server cannot store it past a refusal. After a refusal the channel waits for all its answers and starts again.
 */
export class Outbox {
  readonly list = new Store<readonly Outgoing[]>([]);
  readonly #shelf: Shelf;
  #entries = new Map<string, Entry>();
  #lanes = new Map<string, Lane>();
  #wire?: Wire;
  #wake?: Timer;
  #lastWrittenAt = 0;
  #loaded = false;
  #closedBy?: DunlinError;

  constructor(shelf: Shelf) {
    this.#shelf = shelf;
  }

  /** Takes up what an earlier run left, ahead of anything that was written meanwhile. */
  async load(): Promise<void> {
    const left = (await this.#shelf.list<Outgoing>("outbox/")).sort((a, b) => a.writtenAt - b.writtenAt);
    const entries = left.map((outgoing): Entry => ({ outgoing, stored: true, settle: [] }));
    this.#entries = new Map([...entries, ...this.#entries.values()].map((entry) => [entryId(entry), entry]));
    this.#lastWrittenAt = Math.max(this.#lastWrittenAt, left.at(-1)?.writtenAt ?? 0);
    this.#loaded = true;
    this.#changed();
  }

  add(request: SendRequest): Promise<Sent> {
    return new Promise((resolve, reject) => {
      if (this.#closedBy) throw this.#closedBy;
      if (new Blob([JSON.stringify(request)]).size > maxRequestBytes)
        throw new DunlinError("too_large", "the message is over 1 MiB");
      if (this.#entries.size >= maxMessages)
        throw new DunlinError("overloaded", `${maxMessages} messages already wait to be sent`);
      const key = request.idempotency_key || newKey();
      const same = this.#entries.get(idOf(request.channel_id, key));
      const entry =
        same && !same.outgoing.failure && !same.lingering ? same : this.#enter({ ...request, idempotency_key: key });
      entry.settle.push((outcome) => (outcome instanceof DunlinError ? reject(outcome) : resolve(outcome)));
    });
  }

  /** Forgets a message. One that has been on the wire may be stored all the same. */
  discard({ request }: Outgoing): void {
    const entry = this.#entries.get(idOf(request.channel_id, request.idempotency_key));
    if (entry) this.#remove(entry, new DunlinError("closed", "the message was discarded"));
  }

  /** Takes a message's event, which is as good as its ack. */
  arrived({ channel_id, idempotency_key, user_id, seq, ts = "" }: ChatEvent, me: string | undefined): void {
    const entry = this.#entries.get(idOf(channel_id, idempotency_key));
    if (entry && user_id === (entry.outgoing.request.as_user ?? me)) this.#remove(entry, { channel_id, seq, ts });
  }

  /** Follows a change of session: whatever had no answer is sent again. */
  use(wire: Wire | undefined): void {
    this.#wire = wire;
    this.#lanes = new Map();
    for (const entry of this.#entries.values()) entry.written = false;
    this.#write();
  }

  /** Fails those who wait. The messages stay in storage, for the next connection. */
  close(error: DunlinError): void {
    this.#closedBy = error;
    this.use(undefined);
    for (const entry of this.#entries.values()) {
      clearTimeout(entry.lingering);
      this.#settle(entry, error);
    }
  }

  #enter(request: Outgoing["request"]): Entry {
    this.#lastWrittenAt = Math.max(Date.now(), this.#lastWrittenAt + 1);
    const outgoing = { request, writtenAt: this.#lastWrittenAt, triedAt: this.#wire && Date.now() };
    const entry: Entry = { outgoing, stored: false, settle: [] };
    this.#entries.delete(entryId(entry));
    this.#entries.set(entryId(entry), entry);
    this.#changed();
    void this.#save(entry).then(() => {
      entry.stored = true;
      this.#write();
    });
    return entry;
  }

  /** A storage that fails, as on a full disk, costs a message only its chance of outlasting a reload. */
  #save(entry: Entry): Promise<void> {
    return this.#shelf.set(entryId(entry), entry.outgoing).catch(() => {});
  }

  #write(): void {
    clearTimeout(this.#wake);
    if (!this.#wire || !this.#loaded) return;
    let room = windowMessages;
    let wakeAt = Infinity;
    for (const [channelId, lane] of this.#lanes) {
      room -= lane.flying;
      if (lane.flying || !lane.refused) continue;
      if (Date.now() < lane.notBefore) wakeAt = Math.min(wakeAt, lane.notBefore);
      else {
        lane.refused = false;
        for (const entry of this.#entries.values())
          if (entry.outgoing.request.channel_id === channelId) entry.written = false;
      }
    }
    const previous = new Map<string, Entry>();
    for (const entry of this.#entries.values()) {
      if (room <= 0) break;
      const { request, failure, triedAt } = entry.outgoing;
      if (failure || entry.lingering) continue;
      if (!entry.written && triedAt && Date.now() - triedAt > keyLifeMs) {
        this.#fail(entry, new DunlinError("unconfirmed", "it was sent a day ago with no answer, and may be stored"));
        return;
      }
      if (this.#tryWrite(entry, previous.get(request.channel_id))) room--;
      previous.set(request.channel_id, entry);
    }
    if (wakeAt < Infinity) this.#wake = after(wakeAt - Date.now(), () => this.#write());
  }

  #tryWrite(entry: Entry, before: Entry | undefined): boolean {
    const { request } = entry.outgoing;
    const lane = this.#lanes.get(request.channel_id) ?? { flying: 0, window: windowMessages, notBefore: 0 };
    // A key belongs to one user, so a send as another cannot be linked and must wait.
    const follows = !before || (before.written && before.outgoing.request.as_user === request.as_user);
    if (entry.written || !entry.stored || !follows || lane.refused || lane.flying >= lane.window) return false;
    this.#lanes.set(request.channel_id, lane);
    entry.written = true;
    lane.flying++;
    if (!entry.outgoing.triedAt) {
      entry.outgoing.triedAt = Date.now();
      void this.#save(entry);
    }
    const frame = { ...request, type: "send", after_key: before?.outgoing.request.idempotency_key };
    this.#wire?.write(frame, (answer) => this.#answered(entry, lane, answer));
    return true;
  }

  #answered(entry: Entry, lane: Lane, answer: Sent | DunlinError): void {
    const listed = this.#entries.get(entryId(entry)) === entry;
    lane.flying--;
    if (!(answer instanceof DunlinError)) {
      lane.window = Math.min(lane.window + 1, windowMessages);
      this.#settle(entry, { channel_id: answer.channel_id, seq: answer.seq, ts: answer.ts });
      if (listed) {
        this.#shelf.delete(entryId(entry)).catch(() => {});
        entry.lingering = after(lingerMs, () => this.#remove(entry, answer));
      }
    } else if (answer.retryAfterMs !== undefined) {
      lane.refused = true;
      lane.window = 1;
      lane.notBefore = Math.max(lane.notBefore, Date.now() + answer.retryAfterMs);
    } else if (listed) this.#fail(entry, answer);
    this.#write();
  }

  #fail(entry: Entry, error: DunlinError): void {
    entry.outgoing = { ...entry.outgoing, failure: { code: error.code, detail: error.message } };
    void this.#save(entry);
    this.#settle(entry, error);
    const failed = [...this.#entries.values()].filter((other) => other.outgoing.failure);
    if (failed[0] && failed.length > maxFailures) this.#remove(failed[0], error);
    else this.#changed();
  }

  #remove(entry: Entry, outcome: Sent | DunlinError): void {
    clearTimeout(entry.lingering);
    if (this.#entries.get(entryId(entry)) !== entry) return;
    this.#entries.delete(entryId(entry));
    if (!entry.lingering) this.#shelf.delete(entryId(entry)).catch(() => {});
    this.#settle(entry, outcome);
    this.#changed();
  }

  #settle(entry: Entry, outcome: Sent | DunlinError): void {
    for (const settle of entry.settle.splice(0)) settle(outcome);
  }

  #changed(): void {
    this.list.set([...this.#entries.values()].map((entry) => entry.outgoing));
    this.#write();
  }
}
