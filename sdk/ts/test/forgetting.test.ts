import assert from "node:assert/strict";
import { describe, type TestContext, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Chat, memoryStorage } from "../src/index.js";
import { answer, type Fields, fakeServer, until } from "./fake.js";

const message = (seq: number) => ({ type: "message", channel_id: "a", seq, ts: `${seq}.000000`, text: `${seq}` });

/** Connects to a server whose one channel, `a`, has the messages 2 and 3. */
async function start(t: TestContext, options: Fields = {}) {
  const server = await fakeServer(t);
  const channel: Fields = { id: "a", kind: "public", joined_seq: 1, seq: 3, ...options };
  const log = { events: [message(2), message(3)], readable: true };
  server.handle = (_, response) => {
    if (!log.readable) answer(response, 500, { code: "cold_damaged" });
    else
      answer(response, 200, {
        ...channel,
        channels: [channel],
        events: log.events,
        messages: [message(3), message(2)],
      });
  };
  const storage = memoryStorage();
  const connection = server.connect({ storage, identity: { user: "me" } });
  const chat = new Chat(connection);
  const peer = await server.greet();
  peer.write({ type: "channel_created", channel_id: "a", seq: 1 });
  await until(chat.channels, (state) => state.loaded);
  return { server, channel, log, storage, connection, chat, peer };
}

describe("state", { timeout: 20_000 }, () => {
  test("drops what retention has taken", async (t) => {
    const { channel, chat } = await start(t);
    const timeline = chat.timeline({ id: "a" });
    assert.equal((await until(timeline, (state) => state.loaded)).messages.length, 2);
    channel.expired_through = 2;
    await chat.refresh();
    assert.deepEqual(timeline.get().messages, [message(3)]);
  });

  test("reports no temporary message as delivered past a gap that is not yet filled", async (t) => {
    const { log, connection, chat, peer } = await start(t, { temporary: true });
    const delivered = t.mock.method(connection, "markDelivered");
    const highest = async () => {
      await setImmediate(); // the storage is in memory, so it has settled by then
      return Math.max(0, ...delivered.mock.calls.map((call) => call.arguments[1]));
    };
    const kept = chat.timeline({ id: "a", temporary: true });
    await until(kept, (state) => state.loaded && !state.loading);

    log.readable = false;
    peer.write({ type: "truncated", channel_id: "a", from_seq: 2, seq: 4, reason: "skipped" });
    peer.write(message(5));
    await until(kept, (state) => state.error && state.messages.at(-1)?.seq === 5);
    assert.ok((await highest()) <= 3);

    log.readable = true;
    log.events.push(message(4), message(5));
    await kept.retry();
    assert.deepEqual([kept.get().messages.length, await highest()], [4, 5]);
  });

  test("keeps a temporary chat through a restore, and sends no receipt from before it", async (t) => {
    const { server, log, storage, connection, chat, peer } = await start(t, { temporary: true });
    const kept = chat.timeline({ id: "a", temporary: true });
    await until(kept, (state) => state.loaded && !state.loading);
    connection.markRead("a", 3); // it is never acknowledged
    log.events = [];
    peer.drop();

    const restored = await server.greet("me", "e2");
    await new Promise((resolve) => connection.on("reset", resolve));
    await until(kept, (state) => !state.loading);
    await setImmediate();
    restored.write({ type: "channel_created", channel_id: "a", seq: 1 });
    restored.write({ ...message(2), ts: "10.000000", text: "after" });
    const { type, status, seq } = await restored.read();
    assert.deepEqual([type, status, seq], ["receipt", "delivered", 2]);
    assert.deepEqual(
      kept.get().messages.map(({ text }) => text),
      ["2", "3", "after"],
    );
    assert.equal((await storage.list("")).filter(([key]) => key.includes("kept/")).length, 3);
  });

  test("deletes a lost temporary chat that was never opened", async (t) => {
    const { storage, connection, peer } = await start(t);
    const keptKeys = async () => (await storage.list("")).filter(([key]) => key.includes("kept/")).length;
    await connection.shelf.set("kept/a/2", message(2));
    assert.equal(await keptKeys(), 1);
    const lost = new Promise((resolve) => connection.on("lost", resolve));
    peer.write({ type: "resync" });
    const { id } = await peer.read();
    peer.write({ type: "synced", id, has_more: false, as_of: "200.000000", lost_channels: ["a"] });
    await lost;
    await setImmediate();
    assert.equal(await keptKeys(), 0);
  });
});
