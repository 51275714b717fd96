import { type Channel, Chat, type Client, type Connection, Store } from "@dunlin-im/client";
import { createContext } from "preact";
import { useContext, useEffect, useMemo } from "preact/hooks";
import { hashOf } from "../shared/hooks.js";
import type { Session } from "../shared/session.js";
import type { Draft } from "./draft.js";

/** What every part of the page works with. It lasts as long as the session. */
export interface Services {
  session: Session;
  client: Client;
  connection: Connection;
  chat: Chat;
  me: string;
  /** This browser's lasting name among the user's devices. */
  device: string;
  /** The role may manage any channel, and delete any message. */
  moderates: boolean;
  blocked: Store<ReadonlySet<string>>;
  /** Those on the screen whose presence is wanted, beyond the peers of DMs. */
  onScreen: Store<readonly string[]>;
  /** By where they are being written, so that they outlast a look at another channel. */
  drafts: Map<string, Draft>;
}

/** A device that was away longer fetches history instead. */
const maxReplayedEvents = 200;

export function startServices(session: Session): Services {
  const { client, claims } = session;
  const device = localStorage.getItem("dunlin-device") ?? `web-${Math.random().toString(36).slice(2, 12)}`;
  localStorage.setItem("dunlin-device", device);
  const connection = client.connect({ device, maxPerChannel: maxReplayedEvents, maxBackoffMs: 8000 });
  return {
    session,
    client,
    connection,
    device,
    chat: new Chat(connection),
    me: claims.sub,
    moderates: claims.role === "admin" || claims.role === "server",
    blocked: new Store<ReadonlySet<string>>(new Set()),
    onScreen: new Store<readonly string[]>([]),
    drafts: new Map(),
  };
}

export const ServicesContext = createContext<Services | undefined>(undefined);

export function useServices(): Services {
  const services = useContext(ServicesContext);
  if (!services) throw new Error("the page has not been given its services");
  return services;
}

/** Holds something open until `inputs` change or the component goes. */
export function useOpen<T extends { close(): void }>(open: () => T, inputs: readonly unknown[]): T {
  const opened = useMemo(open, inputs);
  useEffect(() => () => opened.close(), [opened]);
  return opened;
}

export const channelHash = (id: string, ...rest: string[]) => hashOf("channels", id, ...rest);

/** Shows a channel that the user has just made or joined. */
export async function enter({ chat }: Services, channelId: string): Promise<void> {
  await chat.refresh(channelId);
  location.hash = channelHash(channelId);
}

export async function join(services: Services, { id }: Channel): Promise<void> {
  await services.client.call("POST /v1/channels/{id}/members", { path: { id }, body: { user_ids: [services.me] } });
  await enter(services, id);
}
