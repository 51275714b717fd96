import { openDM, say, sidebar, texts } from "./chatting.js";
import { expect, networkErrors, test } from "./harness.js";

test("open pages recover from a restore, which gives old seqs to new messages", async ({
  server,
  signIn,
  expectedErrors,
}) => {
  expectedErrors.push(networkErrors);
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  const carol = server.client("carol");
  const lasting = await openDM(carol, "alice");
  const body = { kind: "dm" as const, members: ["bob"], temporary: true };
  const temporary = (await carol.call("POST /v1/channels", { body })).id;
  const tell = async (...all: string[]) => {
    for (const text of all) for (const channel_id of [lasting, temporary]) await carol.send({ channel_id, text });
  };
  await tell("before");
  for (const page of [alice, bob]) await sidebar(page).getByRole("link", { name: /carol/ }).click();
  server.backUp();
  await tell("lost 1", "lost 2", "lost 3");
  for (const page of [alice, bob]) await expect(texts(page)).toHaveText(["before", "lost 1", "lost 2", "lost 3"]);

  await server.restore();
  await tell("after");
  await expect(texts(alice)).toHaveText(["before", "after"]);
  // A temporary chat's only copy is the device's.
  const kept = ["before", "lost 1", "lost 2", "lost 3", "after"];
  await expect(texts(bob)).toHaveText(kept);
  for (const page of [alice, bob]) {
    await expect(page).toHaveTitle("Dunlin");
    await say(page, "reply");
    await expect(page.getByRole("img", { name: "Sent", exact: true })).toBeVisible();
    await page.reload();
  }
  await expect(texts(alice)).toHaveText(["before", "after", "reply"]);
  await expect(texts(bob)).toHaveText([...kept, "reply"]);
});
