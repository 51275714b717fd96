import { DunlinError } from "./errors.js";
import { doubt, type Feed, type Track } from "./feed.js";
import type { Synced, SyncRequest } from "./frames.js";
import type { Session } from "./session.js";
import type { Preferences } from "./types.js";
import { after, backoff, type Timer } from "./wait.js";

/** It keeps a sync within one frame. The server reports the rest as new, and a partial sync fetches those that are behind. */
const maxCursors = 10_000;
/** It follows a sync that closed no gap, so that a server that cannot fill one is not asked in a tight loop. */
const fruitlessPauseMs = 250;
/** How far one region's clock may be behind another's. */
const clockSlackSeconds = 1;
const reachGrowth = 4;

interface Run {
  readonly full: boolean;
  /** That of its first page, which every page of one sync repeats. */
  asOf?: string;
  readonly missing: Set<string>;
  /** The channels whose missed events could not be read. */
  readonly failed: Set<string>;
  /** The channels whose preferences came live meanwhile, which may be newer than what the sync read. */
  readonly noticed: Set<string>;
  /** The feed's count when it began. */
  readonly delivered: number;
}

export interface SyncOptions {
  maxPerChannel?: number;
  maxBackoffMs: number;
}

/** Runs one session's syncs, one at a time, until its feed has no gap and nothing is left out. */
export class Syncer {
  missingRegions: string[] = [];
  failedChannels: string[] = [];
  readonly #feed: Feed;
  readonly #session: Session;
  readonly #options: SyncOptions;
  #wantFull = true;
  #run?: Run;
  /** The id of the request that has no answer yet. */
  #awaiting?: number;
  #pause?: Timer;
  #outage?: Timer;
  #outages = 0;

  constructor(feed: Feed, session: Session, options: SyncOptions) {
    this.#feed = feed;
    this.#session = session;
    this.#options = options;
  }

  stop(): void {
    clearTimeout(this.#pause);
    clearTimeout(this.#outage);
  }

  resync(): void {
    this.#wantFull = true;
    this.ask();
  }

  noticed(preferences: Preferences): void {
    this.#run?.noticed.add(preferences.channel_id);
  }

  /** Makes the next request, if one is due. */
  ask(): void {
    if (this.#awaiting || this.#pause || !(this.#run || this.#wantFull || this.#feed.unsettled.size)) return;
    const request = this.#run ? { more: true } : this.#begin();
    this.#awaiting = this.#session.write({ type: "sync", background: true, ...request }, (answer) => {
      if (answer instanceof DunlinError) this.#refused(answer);
    });
  }

  /** Takes the end of a page. When a core fails over, a request can be run twice, and so be answered twice. */
  synced(page: Synced & { id?: number }): void {
    const run = this.#run;
    if (!run) return;
    const continues = run.asOf === page.as_of;
    if (!this.#awaiting || page.id !== this.#awaiting) {
      if (continues) this.#take(run, page);
      return;
    }
    this.#awaiting = undefined;
    if (run.asOf && !continues) {
      this.#abandon(fruitlessPauseMs);
      return;
    }
    run.asOf = page.as_of;
    this.#take(run, page);
    if (!page.has_more) this.#end(run);
  }

  #begin(): SyncRequest {
    const feed = this.#feed;
    // Only a full sync tells where the user joined.
    const full = this.#wantFull || [...feed.unsettled].some((track) => !track.placed && !track.reach);
    const number = ++feed.syncsBegun;
    this.#wantFull = false;
    this.#run = { full, missing: new Set(), failed: new Set(), noticed: new Set(), delivered: feed.delivered };

    const cursors: [string, number][] = [];
    for (const track of full ? [...feed.tracks.values()] : [...feed.unsettled]) {
      track.parked = false;
      feed.review(track);
      if (feed.unsettled.has(track)) track.stuckIn = number;
      if (cursors.length === maxCursors) continue;
      if (track.reach) {
        const reach = Math.min(track.reach, track.head - track.cursor);
        track.reach = reach * reachGrowth;
        cursors.push([track.id, track.head - reach]);
      } else if (track.placed) {
        cursors.push([track.id, track.cursor]);
        if (track.doubted) track.askedIn = number;
      }
    }
    return {
      cursors: Object.fromEntries(cursors),
      partial: !full || undefined,
      since: feed.since,
      max_per_channel: this.#options.maxPerChannel,
    };
  }

  #take(run: Run, page: Synced): void {
    const feed = this.#feed;
    for (const region of page.missing_regions ?? []) run.missing.add(region);
    for (const { channel_id } of page.failed_channels ?? []) run.failed.add(channel_id);
    for (const channel of page.new_channels ?? []) feed.found(channel);
    for (const id of page.lost_channels ?? []) feed.lost(id);
    for (const receipt of page.receipts ?? []) feed.updates.push(["receipt", receipt]);
    for (const preferences of page.preferences ?? []) {
      if (!run.noticed.has(preferences.channel_id)) feed.updates.push(["preferences", preferences]);
    }
  }

  #end(run: Run): void {
    const feed = this.#feed;
    this.#run = undefined;
    for (const track of [...feed.unsettled]) this.#settle(run, track);
    this.#noteOutage(run);
    if (!run.full) {
      if (feed.delivered === run.delivered && feed.unsettled.size) this.#wait(fruitlessPauseMs);
    } else {
      if (!this.#inOutage()) feed.since = run.asOf;
      else if (feed.fresh) feed.horizon = Number(run.asOf) - clockSlackSeconds;
      feed.fresh = false;
    }
    if (!this.#inOutage() && [...feed.unsettled].every((track) => track.placed)) feed.horizon = undefined;
  }

  /** Draws the conclusions from what a finished sync did not say. */
  #settle(run: Run, track: Track): void {
    const feed = this.#feed;
    const reached = !run.missing.size || (track.region && !run.missing.has(track.region));
    const covered = reached && !run.failed.has(track.id);
    if (!covered) track.parked = track.stuckIn === feed.syncsBegun;
    else if (track.askedIn === feed.syncsBegun) track.doubted = false;
    if (covered && run.full && !track.placed && !track.reach && track.heardIn < feed.syncsBegun) {
      // The user has come and gone. What arrived meanwhile is still theirs.
      if (!track.early.length) {
        feed.forget(track);
        return;
      }
      feed.place(track, Infinity);
      doubt(track);
    }
    feed.review(track);
  }

  #inOutage(): boolean {
    return this.missingRegions.length + this.failedChannels.length > 0;
  }

  /** A partial sync says nothing of what it did not name, and does not put off the next full one. */
  #noteOutage(run: Run): void {
    const known = !run.full && this.#inOutage();
    const union = (before: string[], now: Set<string>) => [...new Set([...(known ? before : []), ...now])].sort();
    this.missingRegions = union(this.missingRegions, run.missing);
    this.failedChannels = union(this.failedChannels, run.failed);
    if (known) return;
    clearTimeout(this.#outage);
    if (!this.#inOutage()) this.#outages = 0;
    else
      this.#outage = after(fruitlessPauseMs + backoff(this.#outages++, this.#options.maxBackoffMs), () =>
        this.resync(),
      );
  }

  #refused(error: DunlinError): void {
    const paged = this.#run?.asOf;
    this.#awaiting = undefined;
    if (error.retryAfterMs !== undefined && paged) this.#wait(error.retryAfterMs);
    else if (error.retryAfterMs !== undefined || paged) this.#abandon(error.retryAfterMs ?? fruitlessPauseMs);
    else this.#session.end({ error, final: true }); // a first page that is refused for good would always be
  }

  /** Gives up the running sync, for another to do its work. */
  #abandon(pauseMs: number): void {
    this.#wantFull ||= this.#run?.full ?? false;
    this.#run = undefined;
    this.#wait(pauseMs);
  }

  #wait(ms: number): void {
    this.#pause = after(ms, () => {
      this.#pause = undefined;
      this.ask();
    });
  }
}
