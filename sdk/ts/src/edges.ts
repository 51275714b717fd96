import { DunlinError } from "./errors.js";
import { fetchOnce } from "./http.js";
import type { Edge, Schemas } from "./types.js";
import { atMost, race, within } from "./wait.js";

const maxKnownEdges = 12;
const probeTimeoutMs = 4000;
/** Only the first of an edge's probes can pay for a handshake, so an open connection is no advantage. */
const probesPerEdge = 3;
const handshakeTrips = 3;
const handshakeSlackMs = 100;

/** The longest round trip that counts as equal to this one. */
const asNearAs = (ms: number) => ms + Math.max(10, ms / 5);

/** Picks edges from as many regions as it can, and otherwise at random, so that the clients of a failed one spread out. */
function variety(edges: Edge[]): Edge[] {
  const seen = new Map<string | undefined, number>();
  return edges
    .map((edge) => ({ edge, rank: Math.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ edge }) => {
      const rank = (seen.get(edge.region) ?? 0) + 1;
      seen.set(edge.region, rank);
      return { edge, rank };
    })
    .sort((a, b) => a.rank - b.rank)
    .slice(0, maxKnownEdges)
    .map(({ edge }) => edge);
}

const checkReady = (base: string, signal: AbortSignal) =>
  fetchOnce(`${base}/readyz`, { signal, cache: "no-store" }).then((answer) => answer.text());

/** The edges that a client knows, and the one that takes its REST calls. */
export class Edges {
  current: string;
  #others: string[] = [];
  readonly #stay: boolean;

  constructor(
    readonly home: string,
    stay: boolean,
  ) {
    this.#stay = stay;
    this.current = home;
  }

  /**
   * Gives the edge to connect to: of those that have failed least, the nearest that is ready. The list is fetched
   * each time, since a restarted edge has a new certificate.
   */
  async choose(failures: Map<string, number>, signal: AbortSignal): Promise<Edge> {
    const listed = await race([this.home, ...this.#others].map((base) => () => this.#list(base, signal)));
    const home = listed.find((edge) => edge.url === this.home);
    // A URL that no edge has, such as a load balancer's, still takes a WebSocket.
    if (this.#stay) return home ?? { url: this.home, websocket_url: `ws${this.home.slice(4)}/connect` };
    if (listed.length === 1) return listed[0];
    const others = variety(listed.filter((edge) => edge !== home));
    this.#others = others.map((edge) => edge.url);

    const candidates = home ? [home, ...others] : others;
    const failed = (edge: Edge) => failures.get(edge.url) ?? 0;
    const fewest = Math.min(...candidates.map(failed));
    const preferred = candidates.filter((edge) => failed(edge) === fewest);
    const rest = candidates.filter((edge) => failed(edge) > fewest);
    const nearest = (await this.#nearest(preferred, signal)) ?? (await this.#nearest(rest, signal));
    if (nearest) this.current = nearest.url;
    return nearest ?? preferred[0] ?? listed[0];
  }

  /** Moves REST calls from an edge that has failed one, unless it turns out to be ready or no other is. */
  async relocate(from: string): Promise<void> {
    if (!this.#others.length || this.current !== from) return;
    const bases = [...new Set([from, this.home, ...this.#others])];
    this.current = await within(probeTimeoutMs, undefined, (signal) =>
      race(bases.map((base) => () => checkReady(base, signal).then(() => base))),
    ).catch(() => from);
  }

  async #list(base: string, signal: AbortSignal): Promise<[Edge, ...Edge[]]> {
    const list: Schemas["EdgeList"] = await (await fetchOnce(`${base}/v1/edges`, { signal })).json();
    // A token that was meant for TLS is never sent without it.
    const [first, ...rest] = list.edges.filter(
      (edge) => !/^https:/i.test(this.home) || (/^https:/.test(edge.url) && /^wss:/.test(edge.websocket_url)),
    );
    if (!first) throw new DunlinError("no_answer", `${base} lists no edge that has TLS`);
    return [first, ...rest];
  }

  /** Once one edge is measured, the rest get only the time that an equal would need. The first among equals wins. */
  async #nearest(edges: Edge[], outer: AbortSignal): Promise<Edge | undefined> {
    const trips = new Map<Edge, number>();
    const began = performance.now();
    await within(probeTimeoutMs, outer, async (signal) => {
      const probes = edges.map(async (edge) => {
        for (let i = 0; i < probesPerEdge; i++) {
          const sent = performance.now();
          await checkReady(edge.url, signal);
          trips.set(edge, Math.min(trips.get(edge) ?? Infinity, performance.now() - sent));
        }
        return trips.get(edge) ?? 0;
      });
      const first = await Promise.any(probes);
      const left = began + (handshakeTrips + probesPerEdge) * asNearAs(first) + handshakeSlackMs - performance.now();
      await atMost(left, Promise.allSettled(probes));
    }).catch(() => {});
    const limit = asNearAs(Math.min(...trips.values()));
    return edges.find((edge) => (trips.get(edge) ?? Number.NaN) <= limit);
  }
}
