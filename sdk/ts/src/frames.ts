import type { Channel, Preferences, Presence, Receipt, Schemas, Sent, ThreadState, Typing, Updates } from "./types.js";

export type ClientFrame = { type: string; id?: number; background?: boolean };

export interface SyncRequest {
  cursors?: Record<string, number>;
  max_per_channel?: number;
  partial?: boolean;
  since?: string;
  more?: boolean;
}

export interface Ready {
  type: "ready";
  user_id: string;
  workspace: string;
  epoch: string;
  expires_in_ms: number;
}

export interface Synced {
  type: "synced";
  has_more: boolean;
  as_of: string;
  new_channels?: Channel[];
  lost_channels?: string[];
  missing_regions?: string[];
  failed_channels?: { channel_id: string }[];
  receipts?: Receipt[];
  preferences?: Preferences[];
}

export type Ack = { type: "ack"; expires_in_ms?: number } & Sent;

export type ServerFrame = { id?: number } & (
  | Ready
  | Synced
  | Ack
  | Schemas["Event"]
  | ({ type: "error"; close_code?: number } & Schemas["Error"])
  | ({ type: "receipt" } & Receipt)
  | ({ type: "typing" } & Typing)
  | ({ type: "preferences" } & Preferences)
  | ({ type: "thread_state" } & ThreadState)
  | { type: "presence"; users: Presence[] }
  | { type: "resync" }
  | { type: "pong" }
);

/** One of {@link Updates}, with its name. */
export type Update = { [Name in keyof Updates]: [name: Name, value: Updates[Name]] }[keyof Updates];
