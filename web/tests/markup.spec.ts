import type { Page } from "@playwright/test";
import { act, composer, connectionSign, row, sidebar } from "./chatting.js";
import { expect, test } from "./harness.js";

const markup = (field: string) => `<img src=x onerror=alert(1) class=planted><b class=planted>${field}`;

async function expectText(page: Page, ...fields: string[]) {
  for (const field of fields)
    await expect(page.getByText(markup(field)).filter({ visible: true }).first()).toBeVisible();
  await expect(page.locator(".planted")).toHaveCount(0);
}

test("markup in every field that users control stays text", async ({ server, signIn }) => {
  const id = markup("id");
  const [mallory, plain] = [server.client("mallory"), server.client(id)];
  await mallory.call("PUT /v1/users/{id}", {
    path: { id: "mallory" },
    body: { name: markup("name"), avatar: "http://127.0.0.1:9/avatar.png" },
  });
  const channel = await mallory.call("POST /v1/channels", {
    body: { kind: "public", name: markup("channel"), topic: markup("topic"), members: ["alice", id] },
  });
  const file = await mallory.upload(new Blob(["<script>alert(1)</script>"]), { name: markup("file") });
  const sent = await mallory.send({ channel_id: channel.id, text: `findable ${markup("text")}`, files: [file.id] });
  await mallory.react(sent, markup("reaction"));
  await mallory.pin(sent);
  await plain.send({ channel_id: channel.id, thread_ts: sent.ts, text: `<@alice> ${markup("reply")}` });
  const links = [
    "[a](javascript:alert(1)) [b](JaVaScRiPt:alert(1)) [c](data:text/html,x) <javascript:alert(1)> [d](java&#115;cript:alert(1))",
    '![picture](http://127.0.0.1:9/x.png) [fine](http://127.0.0.1:9/"onmouseover="alert(1))',
    "<script>alert(1)</script>",
    "**bold** `<i>`",
  ];
  await mallory.send({ channel_id: channel.id, text: links.join("\n\n") });
  await mallory.send({ channel_id: channel.id, text: `${"- ".repeat(600)}${"a\n".repeat(19_000)}costly` });

  const alice = await signIn("alice");
  await expect(row(alice, "costly").getByRole("list")).toHaveCount(0);
  await expectText(alice, "name", "channel", "topic", "text", "file", "reaction");
  const linked = row(alice, "<script>alert(1)</script>");
  await expect(linked.getByRole("link")).toHaveText(["picture", "fine"]);
  await expect(linked.locator(".markdown :is(img, script, i)")).toHaveCount(0);
  await expect(linked.locator(".markdown :is(strong, code)")).toHaveText(["bold", "<i>"]);

  await composer(alice).pressSequentially("@");
  await expect(alice.getByRole("option")).toHaveCount(2);
  await expectText(alice, "id");
  await act(row(alice, "findable"), "Reply in thread");
  await expectText(alice, "reply", "id");
  for (const [link, fields] of [
    ["Pinned messages", ["text", "file"]],
    ["Members and settings", ["id", "topic"]],
    ["Browse channels", ["topic"]],
    ["Threads", ["text"]],
  ] as const) {
    await alice.getByRole("link", { name: link }).click();
    await expectText(alice, ...fields);
  }
  await expect.poll(async () => (await mallory.call("POST /v1/search", { body: { query: "findable" } })).total).toBe(1);
  await alice.goto(`/#/search/${encodeURIComponent("findable")}`);
  await expectText(alice, "text", "file", "name");
  await connectionSign(alice).click();
  await alice.getByLabel("Your name").fill(markup("own name"));
  await alice.keyboard.press("Enter");
  await expect(sidebar(alice)).toContainText(markup("own name"));
  await expectText(alice);
});
