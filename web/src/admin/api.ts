import type { Claims, Client } from "@dunlin-im/client";
import { createContext } from "preact";
import { useContext, useEffect, useState } from "preact/hooks";
import { type Loaded, useLoad } from "../shared/hooks.js";
import { endsSession, type Session } from "../shared/session.js";

/** How a screen reaches the server. */
export interface Api extends Pick<Client, "call" | "fetch"> {
  claims: Claims;
}

/** Any call that finds the token to be of no more use signs the user out. */
export function apiOf({ client, claims, signOut }: Session): Api {
  const failed = (error: unknown): never => {
    if (endsSession(error)) signOut(error);
    throw error;
  };
  return {
    claims,
    call: (route, ...request) => client.call(route, ...request).catch(failed),
    fetch: (route, ...request) => client.fetch(route, ...request).catch(failed),
  };
}

export const ApiContext = createContext<Api | undefined>(undefined);

export function useApi(): Api {
  const api = useContext(ApiContext);
  if (!api) throw new Error("a screen is outside the console");
  return api;
}

/** Loads again this long after each answer, while the tab is in view. With no interval it does not. */
export function useRefresh({ loading, reload }: Loaded<unknown>, intervalMs: number | undefined): void {
  useEffect(() => {
    if (loading || intervalMs === undefined) return;
    const timer = setInterval(() => document.hidden || reload(), intervalMs);
    return () => clearInterval(timer);
  }, [loading, intervalMs]);
}

export interface Page {
  has_more: boolean;
  next_cursor?: string;
}

export interface Paged<T> extends Loaded<T> {
  previous?: () => void;
  next?: () => void;
}

/** The query of a page. A list that a screen refreshes must not make its reader look online. */
type PageQuery = { cursor?: string; limit: number; background: true };

/** Loads a list a page at a time. Give its component a new `key` to start again with another filter. */
export function usePaged<T extends Page>(load: (query: PageQuery, signal: AbortSignal) => Promise<T>): Paged<T> {
  const [cursors, setCursors] = useState<string[]>([]);
  const loaded = useLoad((signal) => load({ cursor: cursors.at(-1), limit: 50, background: true }, signal), [cursors]);
  const following = loaded.value?.has_more ? loaded.value.next_cursor : undefined;
  return {
    ...loaded,
    previous: cursors.length ? () => setCursors(cursors.slice(0, -1)) : undefined,
    next: following ? () => following !== cursors.at(-1) && setCursors([...cursors, following]) : undefined,
  };
}
