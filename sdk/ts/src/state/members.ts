import type { Connection } from "../connection.js";
import { Store } from "../store.js";
import type { Member, Message, Receipt } from "../types.js";
import { coalesced } from "../wait.js";

export type Tick = "sent" | "delivered" | "read";

/** How far a message has got among the other members of a DM or group. */
export function tickOf(message: Message, members: readonly Member[]): Tick {
  const others = members.filter((m) => m.user_id !== message.user_id && !m.disabled && m.joined_seq <= message.seq);
  const allReach = (cursor: (member: Member) => number) =>
    others.length > 0 && others.every((m) => cursor(m) >= message.seq);
  if (allReach((m) => m.read_seq ?? 0)) return "read";
  return allReach((m) => Math.max(m.read_seq ?? 0, m.delivered_seq ?? 0)) ? "delivered" : "sent";
}

/** A channel's first 1,000 members, with their cursors. */
export class Members extends Store<readonly Member[]> {
  /** The highest cursors seen live, which may be newer than a fetched list. */
  readonly #heard = new Map<string, number>();
  readonly #stops: (() => void)[];

  constructor(connection: Connection, channelId: string) {
    super([]);
    const load = coalesced(async () => {
      await connection.ready;
      const page = await connection.client.call("GET /v1/channels/{id}/members", {
        path: { id: channelId },
        query: { limit: 1000, background: true },
      });
      this.#publish(page.members);
    });
    // A list that cannot be fetched stays as it is until the next session.
    const refresh = () => void load().catch(() => {});
    this.#stops = [
      connection.on("receipt", (receipt) => receipt.channel_id === channelId && this.#raise(receipt)),
      connection.on("event", ({ channel_id, type, seq, user_id = "", thread_ts }) => {
        if (channel_id !== channelId) return;
        if (type.startsWith("member") || type === "truncated") refresh();
        else if (type === "message" && !thread_ts) this.#raise({ channel_id, seq, user_id, status: "read" });
      }),
      connection.on("reset", () => {
        this.#heard.clear();
        refresh();
      }),
      connection.status.subscribe(({ state }) => state === "connected" && refresh()),
    ];
    refresh();
  }

  close(): void {
    for (const stop of this.#stops) stop();
  }

  #raise({ user_id, status, seq }: Receipt): void {
    const key = `${status} ${user_id}`;
    this.#heard.set(key, Math.max(seq, this.#heard.get(key) ?? 0));
    this.#publish(this.get());
  }

  #publish(members: readonly Member[]): void {
    this.set(
      members.map((member) => ({
        ...member,
        read_seq: Math.max(member.read_seq ?? 0, this.#heard.get(`read ${member.user_id}`) ?? 0),
        delivered_seq: Math.max(member.delivered_seq ?? 0, this.#heard.get(`delivered ${member.user_id}`) ?? 0),
      })),
    );
  }
}
