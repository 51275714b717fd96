import { DunlinError } from "./errors.js";
import type { Wire } from "./session.js";
import type { Receipt } from "./types.js";
import { after, type Timer } from "./wait.js";

const receiptWindow = 32;
const maxWatched = 256;
const typingIntervalMs = 3000;

/** What a device says beside its messages. Receipts and the watch are repeated until a session has taken them. */
export class Signals {
  /** The highest unacknowledged seq of each cursor. */
  readonly #receipts = new Map<string, Omit<Receipt, "user_id">>();
  #flying = new Set<string>();
  #watched: readonly string[] = [];
  #watchIsDue = false;
  #typed = { where: "", at: 0 };
  #wire?: Wire;
  #pause?: Timer;

  use(wire: Wire | undefined): void {
    clearTimeout(this.#pause);
    this.#pause = undefined;
    this.#wire = wire;
    this.#flying = new Set();
    this.#watchIsDue = this.#watched.length > 0;
    this.#write();
  }

  receipt(channel_id: string, seq: number, status: Receipt["status"]): void {
    const key = `${status} ${channel_id}`;
    if (seq <= (this.#receipts.get(key)?.seq ?? 0)) return;
    this.#receipts.set(key, { channel_id, seq, status });
    this.#write();
  }

  /** Drops the receipts that wait, whose seqs a restore may have given to events that the device has not seen. */
  clear(): void {
    this.#receipts.clear();
  }

  watch(userIds: readonly string[]): void {
    if (userIds.length > maxWatched) throw new DunlinError("too_large", `a watch holds up to ${maxWatched} users`);
    this.#watched = userIds;
    this.#watchIsDue = true;
    this.#write();
  }

  typing(channel_id: string, thread_ts?: string): void {
    const where = `${channel_id} ${thread_ts}`;
    if (where === this.#typed.where && Date.now() - this.#typed.at < typingIntervalMs) return;
    this.#typed = { where, at: Date.now() };
    this.#wire?.write({ type: "typing", channel_id, thread_ts });
  }

  /** A message ends its sender's typing, so the next keystroke is news. */
  sent(): void {
    this.#typed.at = 0;
  }

  active(): void {
    this.#wire?.write({ type: "active" });
  }

  #write(): void {
    const wire = this.#wire;
    if (!wire || this.#pause) return;
    for (const [key, receipt] of this.#receipts) {
      if (this.#flying.size >= receiptWindow) break;
      if (this.#flying.has(key)) continue;
      this.#flying.add(key);
      wire.write({ type: "receipt", ...receipt, background: receipt.status === "delivered" || undefined }, (answer) => {
        this.#flying.delete(key);
        if (!this.#pausesFor(answer) && this.#receipts.get(key) === receipt) this.#receipts.delete(key);
        this.#write();
      });
    }
    if (this.#watchIsDue) {
      this.#watchIsDue = false;
      wire.write({ type: "presence", user_ids: this.#watched, background: true }, (answer) => {
        if (this.#pausesFor(answer)) this.#watchIsDue = true;
      });
    }
  }

  #pausesFor(answer: unknown): boolean {
    if (!(answer instanceof DunlinError) || answer.retryAfterMs === undefined) return false;
    this.#pause ??= after(answer.retryAfterMs, () => {
      this.#pause = undefined;
      this.#write();
    });
    return true;
  }
}
