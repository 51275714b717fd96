import { EventEmitter, on, once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";
import { WebSocket, WebSocketServer } from "ws";
import { Client, type Config, type ConnectOptions, type Edge, type Readable } from "../src/index.js";

export type Fields = Record<string, unknown>;

/** Values in the order put, for a reader that may come before or after them. */
export function queue<T>() {
  const emitter = new EventEmitter();
  const values = on(emitter, "value");
  return {
    put: (value: T) => void emitter.emit("value", value),
    take: async (): Promise<T> => (await values.next()).value[0],
  };
}

/** Waits until a store's value passes a test, and gives it. */
export function until<T>(store: Readable<T>, passes: (value: T) => unknown): Promise<T> {
  return new Promise((resolve) => {
    const check = (value: T) => passes(value) && resolve(value);
    store.subscribe(check);
    check(store.get());
  });
}

/** The server's end of one socket. */
export interface Peer {
  read(): Promise<Fields>;
  write(frame: Fields): void;
  drop(): void;
}

/** Listens on loopback, and leaves the talking to the test. */
export async function fakeServer(t: TestContext) {
  const peers = queue<Peer>();
  const http = createServer((request, response) => {
    if (request.url === "/v1/edges") answer(response, 200, { edges: fake.listed });
    else fake.handle(request, response);
  });
  const sockets = new WebSocketServer({ server: http }).on("connection", (socket) => {
    const frames = queue<Fields>();
    socket.on("message", (data) => {
      const frame: Fields = JSON.parse(String(data));
      if (frame.type !== "ping") frames.put(frame);
      else if (fake.answersPings) socket.send('{"type":"pong"}');
    });
    peers.put({
      read: frames.take,
      write: (frame) => socket.send(JSON.stringify(frame)),
      drop: () => socket.terminate(),
    });
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${(http.address() as AddressInfo).port}`;
  const edge: Edge = { url: `http://${host}`, websocket_url: `ws://${host}/connect` };
  const fake = {
    edge,
    listed: [edge],
    answersPings: true,
    handle: (_request: IncomingMessage, response: ServerResponse) => answer(response, 200, {}),
    accept: peers.take,
    /** Accepts a socket and greets it. */
    async greet(user = "me", epoch = "e1") {
      const peer = await peers.take();
      await peer.read();
      peer.write({ type: "ready", user_id: user, workspace: "default", epoch, expires_in_ms: 3600_000 });
      peer.write({ type: "synced", id: (await peer.read()).id, has_more: false, as_of: "100.000000" });
      return peer;
    },
    connect(options: ConnectOptions = {}, config: Partial<Config> = {}) {
      const connection = new Client({ url: edge.url, token: "token-1", ...config }).connect({
        WebSocket,
        maxBackoffMs: 5,
        ...options,
      });
      t.after(() => connection.close());
      return connection;
    },
    die() {
      for (const socket of sockets.clients) socket.terminate();
      http.close();
      http.closeAllConnections();
    },
  };
  t.after(fake.die);
  return fake;
}

export function answer(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
}
