import assert from "node:assert/strict";
import { after, before, describe, type TestContext, test } from "node:test";
import { WebSocket } from "ws";
import { Chat, Client, type ConnectOptions, type Message, memoryStorage, type Schemas, tickOf } from "../src/index.js";
import { until } from "./fake.js";
import { realServer } from "./server.js";

describe("state, on a real server,", { timeout: 120_000 }, () => {
  let server: Awaited<ReturnType<typeof realServer>>;
  before(async () => {
    server = await realServer();
  });
  after(() => server.stop());

  async function join(t: TestContext, user: string, options: ConnectOptions = {}) {
    const client = new Client({ url: server.url, token: server.token(user) });
    const connection = client.connect({ WebSocket, device: "test", ...options });
    t.after(() => connection.close());
    const chat = new Chat(connection);
    await until(chat.channels, (state) => state.loaded);
    const create = (body: Schemas["CreateChannelRequest"]) => client.call("POST /v1/channels", { body });
    return { client, connection, chat, create };
  }

  /** What both a fetched message and one built from events have. */
  const essence = ({
    seq,
    text,
    deleted,
    edited_ts,
    pinned_by,
    reply_count,
    reply_user_ids,
    reactions = [],
  }: Message) =>
    JSON.stringify([
      seq,
      text,
      deleted,
      edited_ts,
      pinned_by,
      reply_count,
      reply_user_ids,
      reactions.map((r) => [r.emoji, r.count, r.user_ids.toSorted()]),
    ]);

  test("equals what is fetched afresh, after any run of changes", async (t) => {
    const [ann, ben] = [await join(t, "ann"), await join(t, "ben")];
    const channel = await ann.create({ kind: "group", members: ["ben"] });
    const timeline = ben.chat.timeline(channel);
    const sent: Message[] = [];
    let seed = 1;
    const pick = (n: number) => {
      seed = (seed * 48271) % 2147483647;
      return seed % n;
    };
    for (let i = 0; i < 150; i++) {
      const target = sent[pick(sent.length || 1)];
      const send = async (thread_ts?: string) =>
        sent.push(await ann.client.send({ channel_id: channel.id, text: pick(3) ? `${i}` : "<@ben>", thread_ts }));
      const changes = target
        ? [
            () => send(),
            () => send(target.ts),
            () => ann.client.edit(target, { text: pick(2) ? "edited" : "<!here>" }),
            () => ann.client.delete(target),
            () => (pick(2) ? ann : ben).client.react(target, `e${pick(2)}`, pick(3) > 0),
            () => ben.client.pin(target, pick(2) > 0),
          ]
        : [() => send()];
      await changes[pick(changes.length)]?.().catch((error) => assert.equal(error.code, "not_found"));
      if (i % 40 === 20) void timeline.jump(); // a fetch that races the events
    }
    const last = await ann.client.send({ channel_id: channel.id, text: "end" });
    const { messages } = await until(timeline, (state) => !state.loading && state.messages.at(-1)?.seq === last.seq);
    const path = { id: channel.id };
    const fetched = await ben.client.call("GET /v1/channels/{id}/messages", { path });
    assert.deepEqual(messages.map(essence), fetched.messages.reverse().map(essence));
    const { unread_count, mention_count } = await ben.client.call("GET /v1/channels/{id}", { path });
    await until(
      ben.chat.channels,
      ({ channels: [c] }) => c?.unread_count === unread_count && c.mention_count === mention_count,
    );
  });

  test("slides a bounded run over a long history, both ways, with no gap", async (t) => {
    const cat = await join(t, "cat");
    const channel = await cat.create({ kind: "private", name: "long" });
    const send = (text: string, thread_ts?: string) => cat.connection.send({ channel_id: channel.id, text, thread_ts });
    const first = await send("0");
    await Promise.all(Array.from({ length: 900 }, (_, i) => (i < 300 ? send("reply", first.ts) : send(`${i - 299}`))));

    const timeline = cat.chat.timeline(channel, first.ts);
    const check = () => {
      const numbers = timeline.get().messages.map((message) => Number(message.text));
      assert.ok(numbers.length <= 250 && numbers.every((n, i) => n === (numbers[0] ?? 0) + i), `${numbers}`);
      return numbers;
    };
    await until(timeline, (state) => state.loaded);
    assert.equal(check()[0], 0);
    while (timeline.get().hasNewer) await timeline.loadNewer().then(check);
    assert.equal(check().at(-1), 600);
    while (timeline.get().hasOlder) await timeline.loadOlder().then(check);
    assert.deepEqual([check()[0], timeline.get().hasNewer], [0, true]);

    const thread = cat.chat.thread(channel.id, first.ts);
    await until(thread, (state) => state.loaded);
    await thread.loadNewer();
    assert.deepEqual([thread.get().messages.length, thread.get().root?.reply_count], [300, 300]);
  });

  test("gives ticks, typing and presence", async (t) => {
    const [dan, eve] = [await join(t, "dan"), await join(t, "eve")];
    const { id } = await dan.create({ kind: "dm", members: ["eve"] });
    const members = dan.chat.members(id);
    const message = { ...(await dan.connection.send({ channel_id: id, text: "hi" })), user_id: "dan" };
    await until(members, (all) => tickOf(message, all) === "delivered");
    eve.chat.markRead(id, message.seq);
    assert.equal(eve.chat.channels.get().channels[0]?.unread_count, 0);
    await until(members, (all) => tickOf(message, all) === "read");

    eve.connection.typing(id);
    await until(dan.chat.typing, (typing) => typing[0]?.user_id === "eve");
    dan.connection.watch(["eve"]);
    await until(dan.chat.presence, (presence) => presence.get("eve")?.online);
  });

  test("keeps a temporary chat that the server has forgotten, and hides what expires", async (t) => {
    const storage = memoryStorage();
    const [fay, gus] = [await join(t, "fay"), await join(t, "gus", { storage })];
    const channel = await fay.create({ kind: "dm", members: ["gus"], temporary: true });
    await fay.connection.send({ channel_id: channel.id, text: "psst" });
    const onServer = async () =>
      (await fay.client.call("GET /v1/channels/{id}/messages", { path: { id: channel.id } })).messages.length;
    while (await onServer()) await new Promise((resolve) => setTimeout(resolve, 100));
    await gus.connection.close();
    const again = await join(t, "gus", { storage });
    assert.equal((await until(again.chat.timeline(channel), (state) => state.loaded)).messages[0]?.text, "psst");

    const brief = await fay.create({ kind: "group", disappear_after: "3s" });
    const timeline = fay.chat.timeline(brief);
    await until(timeline, (state) => state.loaded);
    const shown = until(timeline, (state) => state.messages.length);
    await fay.connection.send({ channel_id: brief.id, text: "soon gone" });
    await shown;
    await until(timeline, (state) => !state.messages.length);
  });

  test("uploads a file that a link then gives", async (t) => {
    const { client } = await join(t, "hal");
    for (const content of ["", "é".repeat(300_000)]) {
      const file = await client.upload(new Blob([content]), { name: "plän 1.txt" });
      assert.equal(file.name, "plän 1.txt");
      assert.equal(await (await fetch((await client.fileLink(file.id)).url)).text(), content);
    }
  });
});
