import assert from "node:assert/strict";
import { test } from "node:test";
import { isDeepStrictEqual } from "node:util";
import file from "../../scenarios/scenarios.json" with { type: "json" };
import { type DunlinError, memoryStorage, type SendRequest } from "../src/index.js";
import { type Fields, fakeServer, type Peer, queue, until } from "./fake.js";

/** See sdk/scenarios/README.md. */
interface Step {
  accept?: Fields;
  client?: Fields;
  as?: string;
  server?: Fields;
  drop?: boolean;
  started?: boolean;
  send?: SendRequest;
  read?: { channel_id: string; seq: number };
  update?: Fields;
  result?: { key: string };
  restart?: boolean;
  closed?: string;
}

function match(got: Fields, want: Fields): void {
  const plain = (value: unknown) =>
    value === null || value === false || isDeepStrictEqual(value, {}) ? undefined : value;
  for (const [name, value] of Object.entries(want)) {
    assert.deepEqual(plain(got[name]), plain(value), `got ${JSON.stringify(got)}, want ${JSON.stringify(want)}`);
  }
}

for (const scenario of file.scenarios) {
  test(scenario.name, { timeout: 20_000 }, async (t) => {
    const server = await fakeServer(t);
    const storage = memoryStorage();
    const updates = queue<Fields>();
    const ids = new Map<unknown, unknown>();
    const sends = new Map<unknown, Promise<Fields>>();
    let issued = 0;
    const open = () => {
      const opened = server.connect({ storage }, scenario.renews ? { token: () => `token-${++issued}` } : {});
      opened.on("event", updates.put);
      opened.on("receipt", (receipt) => updates.put({ ...receipt, type: "receipt" }));
      opened.on("preferences", (preferences) => updates.put({ ...preferences, type: "preferences" }));
      opened.on("lost", (channel_id) => updates.put({ type: "lost", channel_id }));
      opened.on("reset", () => updates.put({ type: "reset" }));
      return opened;
    };
    let connection = open();
    let peer!: Peer;

    const steps: Step[] = [...(scenario.bare ? [] : file.prelude), ...scenario.steps];
    for (const step of steps) {
      if (step.accept) {
        peer = await server.accept();
        match(await peer.read(), { type: "hello", ...step.accept });
      } else if (step.client) {
        const frame = await peer.read();
        match(frame, step.client);
        ids.set(step.as, frame.id);
      } else if (step.server) peer.write({ ...step.server, id: step.server.id && ids.get(step.server.id) });
      else if (step.drop) peer.drop();
      else if (step.started) await connection.ready;
      else if (step.send)
        sends.set(
          step.send.idempotency_key,
          connection.send(step.send).catch(({ code }: DunlinError) => ({ code })),
        );
      else if (step.read) connection.markRead(step.read.channel_id, step.read.seq);
      else if (step.update) match(await updates.take(), step.update);
      else if (step.result) match({ key: step.result.key, ...(await sends.get(step.result.key)) }, step.result);
      else if (step.restart) connection = await connection.close().then(open);
      else if (step.closed)
        assert.equal((await until(connection.status, (s) => s.state === "closed")).error?.code, step.closed);
      else assert.fail("a step is of no known kind");
    }
  });
}
