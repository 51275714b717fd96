import { memoryStorage } from "@dunlin-im/client";
import type { Page } from "@playwright/test";
import { row, rows, sidebar, texts } from "./chatting.js";
import { expect, review, test } from "./harness.js";

test.use({ serverFlags: { flags: ["--rate-limit", "0", "--no-search"] } });

const total = 100_000;
const numbered = (page: Page, n: number) => rows(page).filter({ has: page.getByText(`number ${n}`, { exact: true }) });

/** Scrolls by half a screen a frame until a message is in view. Gives how far the rows ever moved by themselves, and the most there were. */
function scrollTo(page: Page, n: number, direction: 1 | -1) {
  return page.getByRole("region", { name: "Messages" }).evaluate(
    async (box, { n, direction }) => {
      const seen = { jump: 0, rows: 0 };
      for (;;) {
        box.scrollTop += (direction * box.clientHeight) / 2;
        const all = [...box.querySelectorAll(".markdown")];
        const mark = all.find((row) => row.getBoundingClientRect().top > 100);
        const before = mark?.getBoundingClientRect().top ?? 0;
        await new Promise(requestAnimationFrame);
        seen.jump = Math.max(seen.jump, Math.abs((mark?.getBoundingClientRect().top ?? Infinity) - before));
        seen.rows = Math.max(seen.rows, all.length);
        if ((Number(mark?.textContent?.split(" ")[1]) - n) * direction >= 0) return seen;
      }
    },
    { n, direction },
  );
}

test("a history of 100,000 opens at the first unread, scrolls both ways without a jolt, and jumps", async ({
  server,
  signIn,
}) => {
  test.slow();
  const bob = server.client("bob");
  const { id } = await bob.call("POST /v1/channels", { body: { kind: "private", name: "long", members: ["alice"] } });
  const connection = bob.connect({ storage: memoryStorage() });
  const sent = [];
  for (let from = 0; from < total; from += 50) {
    sent.push(
      ...(await Promise.all(
        Array.from({ length: 50 }, (_, i) => connection.send({ channel_id: id, text: `number ${from + i}` })),
      )),
    );
  }
  await connection.close();
  await server
    .client("alice")
    .call("POST /v1/channels/{id}/receipts", { path: { id }, body: { seq: sent[59_999]?.seq ?? 0, status: "read" } });

  const alice = await signIn("alice");
  await expect(alice.getByText("New", { exact: true })).toBeInViewport();
  await expect(numbered(alice, 60_000)).toBeInViewport();
  await review(alice, "unread");
  for (const [n, direction] of [
    [59_400, -1],
    [60_200, 1],
  ] as const) {
    const seen = await scrollTo(alice, n, direction);
    expect(seen.jump).toBeLessThan(2);
    expect(seen.rows).toBeLessThanOrEqual(250);
  }
  const numbers = (await texts(alice).allTextContents()).map((text) => Number(text.split(" ")[1]));
  expect(numbers).toEqual(numbers.map((_, i) => (numbers[0] ?? 0) + i));
  await expect(sidebar(alice).getByRole("link", { name: "long unread" })).toBeVisible();

  await alice.goto(`/#/channels/${id}/messages/${sent[7]?.ts}`);
  await expect(numbered(alice, 7)).toBeInViewport();
  await alice.reload();
  await expect(numbered(alice, 7)).toHaveClass(/aimed/);
  await alice.getByRole("button", { name: "Jump to latest" }).click();
  await expect(numbered(alice, total - 1)).toBeInViewport();
  await expect(sidebar(alice).getByRole("link", { name: "long", exact: true })).toBeVisible();
  await bob.send({ channel_id: id, text: "the newest" });
  await expect(row(alice, "the newest")).toBeInViewport();
});

test("a long list of channels is shown whole, and a row follows its own channel", async ({ server, signIn }) => {
  const bob = server.client("bob", "admin");
  const ids = Array.from({ length: 130 }, (_, i) => `room-${100 + i}`);
  for (const id of ids)
    await bob.call("POST /v1/channels", { body: { kind: "private", id, name: id, members: ["alice", "bob"] } });
  const alice = await signIn("alice");
  const rooms = sidebar(alice).getByRole("link", { name: /^room-/ });
  await expect(rooms).toHaveCount(ids.length);
  await bob.send({ channel_id: "room-228", text: "Look here, <@alice>" });
  await expect(rooms.filter({ hasText: "unread" })).toHaveText(["room-2281 unread"]);
});
