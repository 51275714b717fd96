import assert from "node:assert/strict";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { Client, memoryStorage } from "../src/index.js";
import { answer, fakeServer, until } from "./fake.js";

const note = (text: string) => ({ channel_id: "a", text, idempotency_key: text });
const me = { user: "me" };

describe("a connection", { timeout: 60_000 }, () => {
  test("sends what an earlier run wrote offline, first and with the same keys", async (t) => {
    const server = await fakeServer(t);
    const storage = memoryStorage();
    const offline = server.connect({ storage, identity: me }, { token: () => Promise.reject(new Error("offline")) });
    const written = Promise.allSettled([offline.send(note("z")), offline.send(note("y"))]);
    await offline.close();
    assert.deepEqual(
      (await written).map((outcome) => outcome.status),
      ["rejected", "rejected"],
    );

    const online = server.connect({ storage, identity: me });
    const last = online.send(note("x"));
    const peer = await server.greet();
    for (const [key, after] of [["z"], ["y", "z"], ["x", "y"]]) {
      const frame = await peer.read();
      assert.deepEqual([frame.idempotency_key, frame.after_key], [key, after]);
      peer.write({ type: "ack", id: frame.id, channel_id: "a", seq: 1 });
    }
    await last;
    await online.close();
    assert.deepEqual(
      (await storage.list("")).filter(([key]) => key.includes("outbox")),
      [],
    );
  });

  test("does not repeat a send whose key the server may have forgotten", async (t) => {
    const server = await fakeServer(t);
    const storage = memoryStorage();
    const first = server.connect({ storage });
    first.send(note("old")).catch(() => {});
    await (await server.greet()).read();
    await first.close();

    const tomorrow = Date.now() + 24 * 3600_000;
    t.mock.method(Date, "now", () => tomorrow);
    const second = server.connect({ storage });
    second.send(note("new")).catch(() => {});
    assert.equal((await (await server.greet()).read()).text, "new");
    assert.equal(second.outbox.get()[0]?.failure?.code, "unconfirmed");
  });

  test("never sends one user's outbox as another", async (t) => {
    const server = await fakeServer(t);
    const connection = server.connect({ identity: me });
    const refused = assert.rejects(connection.send(note("mine")), { code: "invalid_token" });
    const peer = await server.accept();
    await peer.read();
    peer.write({ type: "ready", user_id: "other", workspace: "default", epoch: "e1", expires_in_ms: 1e6 });
    await refused;
  });

  test("refuses a message that would close the socket, and storage from a newer version", async (t) => {
    const server = await fakeServer(t);
    await assert.rejects(server.connect().send({ channel_id: "a", text: "x".repeat(1 << 20) }), { code: "too_large" });
    const storage = {
      ...memoryStorage(),
      list: async (): Promise<[string, string][]> => [["position", '{"version":2}']],
    };
    await assert.rejects(server.connect({ storage }).ready, /newer version/);
  });

  test("asks again, from the same time, for a channel whose cold file could not be read", async (t) => {
    const server = await fakeServer(t);
    const connection = server.connect();
    const peer = await server.greet();
    peer.write({ type: "resync" });
    const synced = { type: "synced", has_more: false, as_of: "200.000000" };
    peer.write({ ...synced, id: (await peer.read()).id, failed_channels: [{ channel_id: "a" }] });
    await until(connection.status, (status) => status.failedChannels?.includes("a"));
    const again = await peer.read();
    assert.deepEqual([again.type, again.since, again.partial], ["sync", "100.000000", undefined]);
    peer.write({ ...synced, id: again.id });
    await until(connection.status, (status) => status.failedChannels?.length === 0);
  });

  test("leaves a server that has gone silent", async (t) => {
    const server = await fakeServer(t);
    const connection = server.connect({ keepAliveMs: 1, patienceMs: 1000 });
    await server.greet();
    server.answersPings = false;
    assert.match((await until(connection.status, (status) => status.error)).error?.message ?? "", /silent/);
    await server.accept();
  });

  test("picks the nearest edge, and another when that one dies", async (t) => {
    const [far, near] = [await fakeServer(t), await fakeServer(t)];
    far.listed = [far.edge, near.edge];
    far.handle = (_, response) => void setTimeout(() => answer(response, 200, {}), 400);
    const connection = far.connect();
    await near.greet();
    assert.equal((await until(connection.status, (status) => status.edge)).edge?.url, near.edge.url);
    near.die();
    await far.greet();
  });

  test("stays on a URL that no edge has, if told to", async (t) => {
    const [balancer, edge] = [await fakeServer(t), await fakeServer(t)];
    balancer.listed = [edge.edge];
    const connection = balancer.connect({}, { stayOnUrl: true });
    await balancer.greet();
    assert.deepEqual(connection.status.get().edge, balancer.edge);
  });

  test("uses WebSocket while WebTransport gets no answer, and closes the loser", async (t) => {
    const server = await fakeServer(t);
    server.edge.webtransport_url = "https://127.0.0.1/connect";
    const close = t.mock.fn();
    const silent = () => new Promise(() => {});
    class Blocked {
      ready = silent();
      closed = silent();
      close = close;
    }
    Object.assign(globalThis, { WebTransport: Blocked });
    t.after(() => Reflect.deleteProperty(globalThis, "WebTransport"));
    const connection = server.connect();
    await server.greet();
    assert.equal(connection.status.get().transport, "websocket");
    assert.equal(close.mock.callCount(), 1);
  });
});

describe("a call", { timeout: 60_000 }, () => {
  test("is repeated with one key through a refusal, a proxy's failure and a new token", async (t) => {
    const server = await fakeServer(t);
    const answers: [number, object][] = [
      [429, { code: "rate_limited", retry_after_ms: 1 }],
      [502, {}],
      [401, { code: "token_expired" }],
      [200, { seq: 7 }],
    ];
    const seen: string[] = [];
    server.handle = ({ headers }, response) => {
      seen.push(`${headers.authorization} ${headers["idempotency-key"]}`);
      answer(response, ...(answers.shift() ?? [500, {}]));
    };
    let issued = 0;
    const client = new Client({ url: server.edge.url, token: () => `t${++issued}` });
    assert.equal((await client.send({ channel_id: "a", text: "hi" })).seq, 7);
    const key = seen[0]?.split(" ")[2];
    assert.notEqual(key, "undefined");
    assert.deepEqual(
      seen,
      ["t1", "t1", "t1", "t2"].map((token) => `Bearer ${token} ${key}`),
    );
  });

  test("that could take effect twice is not repeated", async (t) => {
    const server = await fakeServer(t);
    const handle = t.mock.method(server, "handle", (_: unknown, response: Parameters<typeof answer>[0]) =>
      answer(response, 503, { code: "unavailable", retry_after_ms: 1 }),
    );
    await assert.rejects(new Client({ url: server.edge.url }).call("POST /v1/channels", { body: { kind: "group" } }), {
      code: "unavailable",
    });
    assert.equal(handle.mock.callCount(), 1);
  });

  test("keeps its parameters out of the route", async (t) => {
    const server = await fakeServer(t);
    server.handle = (request, response) => answer(response, 200, { id: request.url });
    const client = new Client({ url: server.edge.url });
    assert.equal((await client.call("GET /v1/users/{id}", { path: { id: "a/b?c" } })).id, "/v1/users/a%2Fb%3Fc");
    await assert.rejects(client.call("GET /v1/users/{id}", { path: { id: ".." } }), TypeError);
  });

  test("uploads from where a broken link left off", async (t) => {
    const server = await fakeServer(t);
    let stored = "";
    server.handle = async (request, response) => {
      const body = await text(request);
      if (request.method === "PATCH" && Number(request.headers["upload-offset"]) !== stored.length)
        return answer(response, 409, { code: "conflict" });
      if (request.method === "PATCH" && !stored) {
        stored = body.slice(0, 1000);
        return void response.destroy();
      }
      stored += body;
      response.setHeader("Location", "uploads/f1").setHeader("Upload-Offset", stored.length);
      answer(response, 200, { id: "f1" });
    };
    const content = "0123456789".repeat(70_000);
    const progress: number[] = [];
    const file = await new Client({ url: server.edge.url }).upload(new Blob([content]), {
      onProgress: (bytes) => progress.push(bytes),
    });
    assert.deepEqual(
      [file.id, stored === content, progress.length > 1, progress.at(-1)],
      ["f1", true, true, content.length],
    );
  });
});
