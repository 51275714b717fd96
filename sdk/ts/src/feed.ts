import type { Update } from "./frames.js";
import type { Channel, ChatEvent } from "./types.js";

/** How far a device has got. */
export interface Position {
  epoch: string;
  cursors: Record<string, number>;
  /** The time up to which receipts and preferences were handed over. */
  since?: string;
  /** When the device first connected, if a region was missing then. Channels with no start yet begin there. */
  horizon?: number;
}

/** What the feed knows of one channel. */
export interface Track {
  readonly id: string;
  region?: string;
  /** Its start is known. Until then events are only held, and `cursor` is a floor left by an earlier membership. */
  placed: boolean;
  /** The last seq handed over. */
  cursor: number;
  /** The highest seq known to exist. */
  head: number;
  /** Events above `cursor + 1`, in order. */
  early: ChatEvent[];
  /** The user may have been removed, which only a sync can settle. */
  doubted?: boolean;
  /** The number of the sync that will settle the doubt. */
  askedIn?: number;
  /** The number of the latest sync begun before its last event. */
  heardIn: number;
  /** The number of a sync that began with it unsettled, and has done nothing for it so far. */
  stuckIn?: number;
  /** It seems to be in a missing region or an unreadable cold file, so it waits for a full sync. */
  parked?: boolean;
  /** Above zero while its first event after the horizon is sought: how far back the next sync looks. */
  reach: number;
}

/** An event past this is dropped, but raises its channel's head, so a sync fetches it again. */
const maxEarlyEvents = 4096;
const firstReach = 16;

const firstSeq = (event: ChatEvent) => (event.type === "truncated" ? (event.from_seq ?? event.seq) : event.seq);
const newTrack = (id: string, cursor = 0): Track => ({
  id,
  placed: false,
  cursor,
  head: 0,
  early: [],
  heardIn: 0,
  reach: 0,
});

/** Notes a sign that the channel's region answers. */
function stir(track: Track): void {
  track.stuckIn = undefined;
  track.parked = false;
}

export function doubt(track: Track): void {
  track.doubted = true;
  track.askedIn = undefined;
}

/** Turns frames, which may repeat, come early or be missing, into each event once and in order. It has no clock or socket. */
export class Feed {
  readonly tracks = new Map<string, Track>();
  /** The channels that need a sync. */
  readonly unsettled = new Set<Track>();
  /** What waits to be handed over, which is not done while the device is fresh. */
  updates: Update[] = [];
  /** Set until a device with no position has learnt where its channels start. */
  fresh = true;
  since?: string;
  horizon?: number;
  syncsBegun = 0;
  delivered = 0;
  #epoch = "";
  #user = "";

  resume(position: Position): void {
    this.fresh = false;
    this.#epoch = position.epoch;
    this.since = position.since;
    this.horizon = position.horizon;
    for (const [id, cursor] of Object.entries(position.cursors)) {
      this.tracks.set(id, { ...newTrack(id, cursor), placed: true });
    }
  }

  position(): Position {
    const placed = [...this.tracks.values()].filter((track) => track.placed);
    const cursors = Object.fromEntries(placed.map((track) => [track.id, track.cursor]));
    return { epoch: this.#epoch, cursors, since: this.since, horizon: this.horizon };
  }

  /** Begins a new session. It calls `restored` if the server's history has gone back. */
  ready(user: string, epoch: string, restored?: () => void): void {
    if (this.#epoch && this.#epoch !== epoch) {
      restored?.();
      this.updates = this.fresh ? this.updates.filter(([name]) => name === "reset") : [["reset", undefined]];
      this.tracks.clear();
      this.unsettled.clear();
      this.fresh = true;
      this.since = this.horizon = undefined;
    }
    this.#user = user;
    this.#epoch = epoch;
    // A lost channel was kept only to recognize the old session's late events.
    for (const track of this.tracks.values())
      if (!track.placed && track.head <= track.cursor) this.tracks.delete(track.id);
  }

  /** Takes an event, live or replayed. */
  event(event: ChatEvent): void {
    const track = this.#track(event.channel_id);
    if (event.seq <= track.cursor) return;
    track.head = Math.max(track.head, event.seq);
    track.heardIn = this.syncsBegun;
    const joins =
      event.type === "channel_created" || (event.type === "members_added" && event.user_ids?.includes(this.#user));
    if (track.reach && event.type !== "truncated" && Number(event.ts) <= (this.horizon ?? 0)) {
      track.cursor = event.seq;
    } else {
      this.#hold(track, event);
      if (!track.placed && !track.reach && (this.fresh || joins)) this.place(track, event.seq);
    }
    this.#advance(track);
  }

  /** Takes a channel for which a sync had no cursor. */
  found(channel: Channel): void {
    const track = this.#track(channel.id);
    const joined = channel.joined_seq ?? 1;
    track.head = Math.max(track.head, channel.seq);
    track.region = channel.region;
    stir(track);
    if (!track.placed) {
      if (this.fresh || Number(channel.ts) <= (this.horizon ?? -1)) this.place(track, channel.seq + 1);
      else if (!this.horizon || Number(channel.created_ts) > this.horizon) this.place(track, joined);
      else {
        // No request turns a time into a seq, so syncs replay ever more of the channel's end until an older event shows.
        track.cursor = Math.max(track.cursor, joined - 1);
        track.reach ||= firstReach;
      }
    }
    this.#advance(track);
  }

  /** Takes the server's word that the user is not a member. An event that came during the sync may be newer. */
  lost(id: string): void {
    const track = this.tracks.get(id);
    if (!track) return;
    stir(track);
    if (!track.placed) track.reach = 0;
    else if (track.heardIn === this.syncsBegun) doubt(track);
    else {
      this.updates.push(["lost", id]);
      this.forget(track);
      return;
    }
    this.review(track);
  }

  /** Keeps of a channel only the floor below which events are repeats. */
  forget(track: Track): void {
    this.unsettled.delete(track);
    this.tracks.set(track.id, newTrack(track.id, track.cursor));
  }

  /** Starts a channel at `first`, or at an earlier event that is already held. */
  place(track: Track, first: number): void {
    const held = track.early[0];
    track.cursor = Math.max(track.cursor, Math.min(first, held ? firstSeq(held) : first) - 1);
    track.placed = true;
    track.reach = 0;
    stir(track);
    this.#advance(track);
  }

  review(track: Track): void {
    if ((track.head > track.cursor || track.doubted) && !track.parked) this.unsettled.add(track);
    else this.unsettled.delete(track);
  }

  #track(id: string): Track {
    const track = this.tracks.get(id) ?? newTrack(id);
    this.tracks.set(id, track);
    return track;
  }

  #hold(track: Track, event: ChatEvent): void {
    const first = firstSeq(event);
    if (track.early.length >= maxEarlyEvents && first > track.cursor + 1) return;
    const before = track.early.findLastIndex((held) => firstSeq(held) <= first);
    track.early.splice(before + 1, 0, event);
  }

  /** Hands over the held events that no gap now precedes. A search for the start ends when there is no gap either. */
  #advance(track: Track): void {
    if (track.reach && track.cursor >= track.head) this.place(track, track.cursor + 1);
    for (let event = track.early[0]; event && firstSeq(event) <= track.cursor + 1; event = track.early[0]) {
      if (!track.placed && !track.reach) break;
      track.early.shift();
      if (event.seq > track.cursor) this.#deliver(track, event);
    }
    this.review(track);
  }

  #deliver(track: Track, event: ChatEvent): void {
    if (event.type === "truncated") event.from_seq = track.cursor + 1;
    const removed = event.type === "member_removed" && (event.user_ids?.includes(this.#user) ?? true);
    // The cursor stays: a replay can hold the old removal of a user who is back.
    if (removed || event.type === "channel_deleted") doubt(track);
    track.cursor = event.seq;
    track.placed = true;
    track.reach = 0;
    stir(track);
    this.delivered++;
    this.updates.push(["event", event]);
  }
}
