import { fromBase64 } from "./token.js";
import type { Edge } from "./types.js";
import { race } from "./wait.js";

export type TransportName = "webtransport" | "websocket";

/** What the SDK needs of a WebSocket class. The `ws` package's will do. */
export type WebSocketClass = new (
  url: string,
) => {
  send(text: string): void;
  close(): void;
  addEventListener(type: "open" | "close" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
};

/** An open transport. Its owner sets the two callbacks before it writes anything. */
export interface Socket {
  readonly transport: TransportName;
  write(text: string): void;
  close(): void;
  /** Takes one or more whole lines. */
  onLines?: (text: string) => void;
  onClose?: () => void;
}

/** Opens a socket. WebTransport has a head start and then races WebSocket, so blocked UDP costs only that. */
export async function dial(
  edge: Edge,
  only: TransportName | undefined,
  webSocketClass: WebSocketClass,
  signal: AbortSignal,
): Promise<Socket> {
  const started: Socket[] = [];
  const enter = (start: () => [Socket, Promise<unknown>]) => async () => {
    const [socket, opened] = start();
    started.push(socket);
    await opened;
    return socket;
  };
  const entrants = [];
  if (only === "webtransport" || (!only && edge.webtransport_url && typeof WebTransport !== "undefined")) {
    entrants.push(enter(() => startWebTransport(edge)));
  }
  if (only !== "webtransport") entrants.push(enter(() => startWebSocket(edge, webSocketClass)));

  let winner: Socket | undefined;
  try {
    const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
    winner = await Promise.race([race(entrants), aborted]);
    return winner;
  } finally {
    for (const socket of started) if (socket !== winner) socket.close();
  }
}

function startWebSocket(edge: Edge, webSocketClass: WebSocketClass): [Socket, Promise<unknown>] {
  const link = new webSocketClass(edge.websocket_url);
  const socket: Socket = { transport: "websocket", write: (text) => link.send(text), close: () => link.close() };
  link.addEventListener("message", (message) => socket.onLines?.(String(message.data)));
  const opened = new Promise<void>((resolve, reject) => {
    const end = () => {
      reject(new Error(`cannot open a WebSocket to ${edge.websocket_url}`));
      socket.onClose?.();
    };
    link.addEventListener("open", () => resolve());
    link.addEventListener("error", end);
    link.addEventListener("close", end);
  });
  return [socket, opened];
}

function startWebTransport(edge: Edge): [Socket, Promise<unknown>] {
  if (!edge.webtransport_url) throw new Error(`${edge.url} does not offer WebTransport`);
  const pins = edge.certificate_hashes?.map(({ algorithm, value }) => ({ algorithm, value: fromBase64(value) }));
  const link = new WebTransport(edge.webtransport_url, pins ? { serverCertificateHashes: pins } : {});
  let writer: WritableStreamDefaultWriter<Uint8Array> | undefined;
  // A failure shows in the reading, which first hands over the server's last frame.
  const ignore = () => {};
  link.closed.catch(ignore);
  const socket: Socket = {
    transport: "webtransport",
    write: (text) => void writer?.write(new TextEncoder().encode(text)).catch(ignore),
    close: () => link.close(),
  };
  const opened = link.ready.then(async () => {
    const stream = await link.createBidirectionalStream();
    writer = stream.writable.getWriter();
    void readLines(stream.readable, socket)
      .catch(ignore)
      .then(() => socket.onClose?.());
  });
  return [socket, opened];
}

async function readLines(bytes: ReadableStream<BufferSource>, socket: Socket): Promise<void> {
  const reader = bytes.getReader();
  const decoder = new TextDecoder();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const text = decoder.decode(chunk.value, { stream: true });
    const end = text.lastIndexOf("\n") + 1;
    if (end) {
      socket.onLines?.(unfinished + text.slice(0, end));
      unfinished = "";
    }
    unfinished += text.slice(end);
  }
}
