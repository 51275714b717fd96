import { Connection, type ConnectOptions } from "./connection.js";
import { Edges } from "./edges.js";
import { asError, blamesEdge, type DunlinError, wantsNewToken } from "./errors.js";
import { fetchOnce } from "./http.js";
import { newKey } from "./outbox.js";
import {
  type Answer,
  type AnyRequest,
  type Arguments,
  isRepeatable,
  type PagedRoute,
  pairsOf,
  type Route,
  targetOf,
} from "./routes.js";
import { type TokenSource, Tokens } from "./token.js";
import type { FileInfo, Message, Schemas, SendRequest, Sent } from "./types.js";
import { type UploadOptions, upload } from "./upload.js";
import { backoff, sleep } from "./wait.js";

export interface Config {
  /** The server's base URL. In a cluster it is any one edge's, and the client learns of the others from it. */
  url: string;
  /** A fixed token, or a function that gets one. Without it only routes that need none can be called. */
  token?: string | TokenSource;
  /** Keeps every call and connection on the edge that `url` names. */
  stayOnUrl?: boolean;
}

/** Names a message. A message, its event and the answer to its send all do. */
export type MessageRef = Pick<Message, "channel_id" | "ts">;

/** It is low, so that a wrong URL fails in about a second. */
const maxUnanswered = 4;
const maxBackoffMs = 2000;
const retryForMs = 30_000;

const pathOf = (message: MessageRef) => ({ id: message.channel_id, ts: message.ts ?? "" });

/** Calls one server as one user. */
export class Client {
  readonly #edges: Edges;
  readonly #tokens: Tokens;

  constructor(config: Config) {
    if (!/^https?:\/\/[^/?#][^?#]*$/i.test(config.url)) {
      throw new TypeError(`the server's URL must look like https://chat.example.com, not "${config.url}"`);
    }
    this.#edges = new Edges(config.url.replace(/\/+$/, ""), config.stayOnUrl ?? false);
    this.#tokens = new Tokens(config.token ?? "");
  }

  /** Opens a live connection. It returns at once, so that listeners miss nothing and an app can start offline. */
  connect(options: ConnectOptions = {}): Connection {
    return new Connection(this, this.#edges, this.#tokens, options);
  }

  /** Calls any route, and gives its JSON. */
  call<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<Answer<R>> {
    return this.#json(route, request as AnyRequest) as Promise<Answer<R>>;
  }

  /** Calls any route, and gives its success unread: for downloads, and for headers. */
  fetch<R extends Route>(route: R, ...[request]: Arguments<R>): Promise<Response> {
    return this.#retry(route, request as AnyRequest, async (response) => response);
  }

  /** Yields each page of a list. */
  async *pages<R extends PagedRoute>(route: R, ...[first]: Arguments<R>): AsyncGenerator<Answer<R>> {
    let request = (first ?? {}) as AnyRequest;
    for (;;) {
      const page = (await this.#json(route, request)) as { has_more: boolean; next_cursor?: string };
      yield page as Answer<R>;
      if (!page.has_more) return;
      const cursor = page.next_cursor;
      request = route.startsWith("POST")
        ? { ...request, body: { ...(request.body as object), cursor } }
        : { ...request, query: { ...request.query, cursor } };
    }
  }

  /** Sends over REST. A connection's `send` also outlasts being offline. */
  send(body: SendRequest): Promise<Sent> {
    return this.call("POST /v1/messages", { body });
  }

  edit(message: MessageRef, body: Schemas["EditRequest"]): Promise<Message> {
    return this.call("PATCH /v1/channels/{id}/messages/{ts}", { path: pathOf(message), body });
  }

  delete(message: MessageRef): Promise<Sent> {
    return this.call("DELETE /v1/channels/{id}/messages/{ts}", { path: pathOf(message) });
  }

  react(message: MessageRef, emoji: string, add = true): Promise<Sent> {
    const path = { ...pathOf(message), emoji };
    return this.call(`${add ? "PUT" : "DELETE"} /v1/channels/{id}/messages/{ts}/reactions/{emoji}`, { path });
  }

  pin(message: MessageRef, add = true): Promise<Sent> {
    return this.call(`${add ? "PUT" : "DELETE"} /v1/channels/{id}/messages/{ts}/pin`, { path: pathOf(message) });
  }

  /** Uploads a file in parts, and goes on after a broken link. Name the result in a send's `files`. */
  upload(file: Blob, options: UploadOptions = {}): Promise<FileInfo> {
    return upload(this, file, options);
  }

  /** Gives absolute URLs of a file and its thumbnail, which need no token, for an `<img>` or a `<video>`. */
  async fileLink(id: string, ttl?: string): Promise<Schemas["FileLink"]> {
    const link = await this.call("POST /v1/files/{id}/links", { path: { id }, query: { ttl } });
    const base = this.#edges.current;
    return { ...link, url: base + link.url, thumbnail_url: link.thumbnail_url && base + link.thumbnail_url };
  }

  #json(route: string, request?: AnyRequest): Promise<unknown> {
    return this.#retry(route, request, async (response) =>
      response.headers.get("Content-Type")?.includes("json") && !route.startsWith("HEAD") ? response.json() : undefined,
    );
  }

  async #retry<T>(route: string, request: AnyRequest | undefined, read: (success: Response) => Promise<T>): Promise<T> {
    const [method, template = ""] = route.split(" ");
    const { signal, body, header } = request ?? {};
    const target = targetOf(template, request ?? {});
    const headers = Object.fromEntries(pairsOf(header));
    const isJson = body !== undefined && !(body instanceof Blob || body instanceof FormData);
    if (isJson) headers["Content-Type"] = "application/json";
    if (route === "POST /v1/messages" && !(body as SendRequest).idempotency_key)
      headers["Idempotency-Key"] ??= newKey();
    const init = { method, headers, signal, body: isJson ? JSON.stringify(body) : (body as BodyInit | undefined) };

    const giveUpAt = Date.now() + retryForMs;
    let renewed = false;
    for (let failures = 0; ; failures++) {
      const token = await this.#tokens.get();
      if (token) headers.Authorization = `Bearer ${token}`;
      const base = this.#edges.current;
      try {
        return await read(await fetchOnce(base + target, init));
      } catch (thrown) {
        if (signal?.aborted) throw thrown;
        const error = asError(thrown);
        if (wantsNewToken(error) && this.#tokens.renewable && !renewed) {
          this.#tokens.discard(token);
          renewed = true;
          continue;
        }
        if (blamesEdge(error)) await this.#edges.relocate(base);
        const wait = (error.retryAfterMs ?? 0) + backoff(failures, maxBackoffMs);
        if (!mayRetry(route, error, failures) || Date.now() + wait > giveUpAt) throw error;
        await sleep(wait, signal);
      }
    }
  }
}

function mayRetry(route: string, error: DunlinError, failures: number): boolean {
  if (!isRepeatable(route)) return error.code === "rate_limited";
  return error.code === "no_answer" ? failures + 1 < maxUnanswered : error.retryAfterMs !== undefined;
}
