import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { strToU8, zipSync } from "fflate";
import { connect, expect, go, look, press, row, seedDeals, submit, test } from "./console.js";

test("an admin changes settings, resolves a report and shuts a user out", async ({ server, openConsole }) => {
  const { backend, answer } = await seedDeals(server);
  const bob = server.client("bob");
  const report = { channel_id: "deals", ts: answer.ts, reason: "Haggling in public" };
  await server.client("alice").call("POST /v1/reports", { body: report });

  const page = await openConsole("root", "admin", "Settings");
  await connect(page, server, "bob", "phone");
  await page.getByLabel("Create groups").uncheck();
  await look(page, "settings");
  await press(page, "Save");
  await expect(page.getByRole("status")).toHaveText("The settings are saved.");
  await expect(bob.call("POST /v1/channels", { body: { kind: "group", members: ["alice"] } })).rejects.toThrow(
    /settings/,
  );

  await go(page, "Reports");
  await look(page, "reports");
  await press(page, "Review");
  await expect(page.getByRole("blockquote")).toHaveText("Make it 45.");
  await page.getByLabel("Delete this message").check();
  await look(page, "report-review");
  await submit(page, "Delete and resolve");
  await expect(page.getByText("No open reports")).toBeVisible();
  expect((await backend.call("GET /v1/channels/{id}/messages", { path: { id: "deals" } })).messages).toHaveLength(1);

  await go(page, "Sessions");
  await expect(row(page, "bob")).toContainText("phone");
  await look(page, "sessions");
  await page.getByRole("link", { name: "bob" }).click();
  await look(page, "user");
  await press(page, "Disable");
  await submit(page, "Disable");
  await expect(page.getByText("No device is connected")).toBeVisible();
  await expect(bob.call("GET /v1/channels")).rejects.toMatchObject({ code: "user_disabled" });
  await go(page, "Users");
  await look(page, "users");
  await row(page, "bob").getByRole("link").click();
  await press(page, "Enable");
  await expect(page.getByText("Allowed")).toBeVisible();
});

test("an admin adds a webhook that delivers, and a before-send hook", async ({ server, openConsole }) => {
  const { say } = await seedDeals(server);
  const received: string[] = [];
  const receiver = createServer(async (request, response) => {
    received.push(await text(request));
    response.end('{"action":"refuse","reason":"Not today."}');
  }).unref();
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/events`;

  const page = await openConsole("root", "admin", "Webhooks");
  const dialog = page.getByRole("dialog");
  await press(page, "Add a webhook");
  await dialog.getByLabel("URL").fill(url);
  await dialog.getByLabel("Send every type of event").uncheck();
  await look(page, "webhook-form");
  await submit(page, "Save");
  await expect(dialog.locator("pre")).toHaveText(/^whsec_/);
  await submit(page, "Done");
  await say("alice", "Deal.");
  const deliveries = () => received.filter((body) => body.includes("Deal.")).length;
  await expect.poll(deliveries).toBe(1);
  await press(page, "Replay");
  await dialog.getByLabel("From").fill(new Date(Date.now() - 3_600_000).toISOString().slice(0, 16));
  await submit(page, "Replay");
  await expect.poll(deliveries).toBe(2);
  await press(page, "Pause");
  await expect(page.getByText("Paused")).toBeVisible();

  await press(page, "Set it up");
  await dialog.getByLabel("URL").fill(url);
  await submit(page, "Save");
  await submit(page, "Done");
  await expect(say("alice", "Again?")).rejects.toThrow(/Not today/);
  await look(page, "webhooks");
  await press(page, "Remove");
  await submit(page, "Remove");
  await press(page, "Delete");
  await submit(page, "Delete");
  await expect(page.getByText("No webhooks")).toBeVisible();
  expect(await server.client("root", "admin").call("GET /v1/admin/webhooks")).toEqual({ webhooks: [] });
  receiver.close();
});

test("an admin uploads a Slack export of several parts, and reads its report", async ({
  server,
  openConsole,
}, info) => {
  const json = (value: unknown) => strToU8(JSON.stringify(value));
  const archive = zipSync(
    {
      "<b>padding.bin": new Uint8Array(9 << 20),
      "users.json": json([{ id: "U1", name: "ann" }]),
      "channels.json": json([{ id: "C1", name: "general", created: 1700000000, members: ["U1"] }]),
      "general/2023-11-15.json": json([
        { type: "message", user: "U1", text: "Hello from Slack", ts: "1700040000.000100" },
        { type: "message", user: "U1", text: "An orphan", ts: "1700040001.000100", thread_ts: "1600000000.000100" },
      ]),
    },
    { level: 0 },
  );
  await writeFile(info.outputPath("slack.zip"), archive);
  const page = await openConsole("root", "admin", "Imports");
  await look(page, "imports-empty");
  await press(page, "Import from Slack");
  await page.getByLabel("Slack export").setInputFiles(info.outputPath("slack.zip"));
  await page.getByLabel("User map").setInputFiles({ name: "map.csv", mimeType: "", buffer: Buffer.from("U1;ann\n") });

  let resume = () => {};
  const held = new Promise<void>((resolve) => {
    resume = resolve;
  });
  await page.route("**/parts/1", (route) => held.then(() => route.continue()));
  await press(page, "Upload and import");
  await expect(page.getByRole("dialog")).toContainText("8.39 MB of 9.44 MB sent");
  await look(page, "import-upload");
  resume();
  await expect(row(page, "Done")).toContainText("2 messages, 1 conversation");
  const { messages } = await server.client("ann").call("GET /v1/channels/{id}/messages", { path: { id: "C1" } });
  expect(messages.at(-1)).toMatchObject({ user_id: "ann", text: "Hello from Slack" });
  await press(page, "Report");
  await page.getByRole("dialog").locator("summary").first().click();
  await expect(page.getByRole("dialog").getByText("<b>padding.bin")).toBeVisible();
  await look(page, "import-report");
});
