import type { Edges } from "./edges.js";
import { asError, blamesEdge, DunlinError, wantsNewToken } from "./errors.js";
import type { Ready, ServerFrame } from "./frames.js";
import { type Ending, Session, type Timing } from "./session.js";
import { dial, type TransportName, type WebSocketClass } from "./socket.js";
import type { Tokens } from "./token.js";
import type { Edge } from "./types.js";
import { after, backoff, sleep, type Timer, within } from "./wait.js";

export interface DialOptions extends Timing {
  transport?: TransportName;
  device?: string;
  maxBackoffMs: number;
  WebSocket: WebSocketClass;
}

/** Whoever uses the sessions. */
export interface DialerOwner {
  /** Comes before each attempt, with its token. */
  prepare(token: string): Promise<void>;
  connected(session: Session, ready: Ready, edge: Edge, transport: TransportName): void;
  frame(frame: ServerFrame): void;
  disconnected(error: DunlinError): void;
}

const minRefreshWaitMs = 50;

/** Runs one session after another, each with a fresh token. */
export class Dialer {
  readonly #edges: Edges;
  readonly #tokens: Tokens;
  readonly #options: DialOptions;
  readonly #owner: DialerOwner;
  readonly #stop = new AbortController();
  /** By URL, the times that each edge has failed since a session last lasted. */
  readonly #blame = new Map<string, number>();
  #hurry = new AbortController();
  #session?: Session;
  #failures = 0;
  #connects = 0;
  /** It follows a WebTransport handshake that led nowhere, as on a network that lets only the first packets through. */
  #avoidWebTransport = false;
  #refresh?: Timer;
  /** The token that the session has. */
  #token = "";

  constructor(edges: Edges, tokens: Tokens, options: DialOptions, owner: DialerOwner) {
    this.#edges = edges;
    this.#tokens = tokens;
    this.#options = options;
    this.#owner = owner;
  }

  /** Returns why it stopped for good. */
  async run(): Promise<DunlinError> {
    while (!this.#stop.signal.aborted) {
      this.#hurry = new AbortController();
      const { error, final }: Ending = await this.#attempt().catch((thrown) => ({ error: asError(thrown) }));
      clearTimeout(this.#refresh);
      if (this.#stop.signal.aborted) break;
      if (final || (wantsNewToken(error) && !this.#tokens.renewable)) return error;
      if (wantsNewToken(error)) this.#tokens.discard(this.#token);
      this.#owner.disconnected(error);
      await sleep(
        (error.retryAfterMs ?? 0) + backoff(this.#failures++, this.#options.maxBackoffMs),
        this.#hurry.signal,
      );
    }
    return this.#stop.signal.reason;
  }

  stop(error: DunlinError): void {
    this.#stop.abort(error);
    this.#hurry.abort();
    this.#session?.end({ error });
  }

  networkChanged(): void {
    this.#failures = 0;
    this.#hurry.abort();
    this.#session?.probe();
  }

  async #attempt(): Promise<Ending> {
    const { patienceMs, transport, device, WebSocket } = this.#options;
    const token = await this.#tokens.get();
    this.#token = token;
    await this.#owner.prepare(token);
    const only = transport ?? (this.#avoidWebTransport ? "websocket" : undefined);
    const { edge, socket } = await within(2 * patienceMs, this.#stop.signal, async (signal) => {
      const edge = await this.#edges.choose(this.#blame, signal);
      this.#blame.set(edge.url, (this.#blame.get(edge.url) ?? 0) + 1); // until it is shown to be good
      return { edge, socket: await dial(edge, only, WebSocket, signal) };
    });

    let readyAt: number | undefined;
    const session = new Session(socket, this.#options, (frame) => {
      if (frame.type !== "ready") return this.#owner.frame(frame);
      readyAt = Date.now();
      this.#connects++;
      this.#hurry = new AbortController();
      this.#refreshBy(session, readyAt + frame.expires_in_ms);
      this.#owner.connected(session, frame, edge, socket.transport);
    });
    this.#session = session;
    if (this.#stop.signal.aborted) session.end({ error: this.#stop.signal.reason });
    session.write({ type: "hello", token, device, background: this.#connects > 0 || undefined });
    const ending = await session.ended;
    this.#session = undefined;

    const broke = ending.error.code === "no_answer";
    this.#avoidWebTransport = broke && !readyAt && socket.transport === "webtransport";
    // A server that accepts and then drops connections still gets ever fewer.
    if (readyAt && Date.now() - readyAt >= patienceMs) {
      this.#failures = 0;
      this.#blame.clear();
      // When a good session breaks, the network is as likely at fault as the edge.
      if (!broke && blamesEdge(ending.error)) this.#blame.set(edge.url, 1);
    } else if (wantsNewToken(ending.error)) this.#blame.delete(edge.url);
    return ending;
  }

  /** Replaces the session's token when two thirds of its life have passed, and tries again likewise after a failure. */
  #refreshBy(session: Session, expiry: number): void {
    if (!this.#tokens.renewable || this.#session !== session) return;
    this.#refresh = after(Math.max(((expiry - Date.now()) / 3) * 2, minRefreshWaitMs), async () => {
      this.#tokens.discard(this.#token);
      const token = await this.#tokens.get().catch(() => this.#token);
      if (token === this.#token) return this.#refreshBy(session, expiry);
      session.write({ type: "refresh", token, background: true }, (answer) => {
        if (answer instanceof DunlinError) {
          this.#tokens.discard(token);
          this.#refreshBy(session, expiry);
        } else {
          this.#token = token;
          this.#refreshBy(session, Date.now() + (answer.expires_in_ms ?? 0));
        }
      });
    });
  }
}
