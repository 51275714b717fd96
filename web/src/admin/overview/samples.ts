import type { Schemas } from "@dunlin-im/client";

export type Status = Schemas["Status"];
export type Shard = Schemas["ShardStatus"];

/** A status, and when it came, in milliseconds on a clock that does not step. */
export interface Reading {
  status: Status;
  at: number;
}

/** What some shards did between two readings. Latency is missing if they committed no message. */
export interface Traffic {
  perSecond?: number;
  latencyMs?: number;
}

export interface Sample extends Traffic {
  at: number;
  sessions: number;
  lagMs: number;
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const keyOf = (shard: Shard) => `${shard.region}/${shard.shard}/${shard.owner}`;

/** A shard's counters start again with each owner, so one that moved or restarted between the readings is left out. */
export function trafficOf(before: Reading | undefined, now: Reading, owner?: string): Traffic {
  if (!before) return {};
  const earlier = new Map(before.status.shards.map((shard) => [keyOf(shard), shard]));
  let messages = 0;
  let waitedUs = 0;
  for (const shard of now.status.shards) {
    const old = earlier.get(keyOf(shard));
    if (!old || (owner && shard.owner !== owner)) continue;
    if (shard.messages < old.messages || shard.ack_wait_us < old.ack_wait_us) continue;
    messages += shard.messages - old.messages;
    waitedUs += shard.ack_wait_us - old.ack_wait_us;
  }
  return {
    perSecond: (messages * 1000) / (now.at - before.at),
    latencyMs: messages ? waitedUs / messages / 1000 : undefined,
  };
}

export function sampleOf(before: Reading | undefined, now: Reading): Sample {
  // A core counts the edges' sessions again.
  const edges = now.status.nodes.filter(({ role }) => role === "edge" || role === "embedded");
  return {
    at: now.at,
    sessions: sum(edges.map((edge) => edge.sessions)),
    lagMs: Math.max(0, ...now.status.shards.map((shard) => shard.lag_ms)),
    ...trafficOf(before, now),
  };
}

export function formatFigure(value: number): string {
  return value.toLocaleString(undefined, { maximumFractionDigits: value < 100 ? 1 : 0 });
}
