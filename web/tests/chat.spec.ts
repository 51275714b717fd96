import { act, composer, connectionSign, openDM, row, say, sidebar, storedTexts, submit, texts } from "./chatting.js";
import { expect, review, test } from "./harness.js";

test.use({ serverFlags: { flags: ["--sample"] } });

test("a newcomer joins the sample, and edits, reacts, pins, mentions, replies and searches", async ({
  server,
  signIn,
  newPage,
}) => {
  const owner = await newPage();
  await owner.goto(server.printedLink);
  await expect(row(owner, "sample conversation")).toContainText("Robin (sample)");

  const bob = await signIn("bob");
  await sidebar(bob).getByRole("link", { name: "Browse channels" }).click();
  await expect(bob.getByRole("button", { name: "Join sample" })).toBeVisible();
  await review(bob, "browse");
  await bob.getByRole("button", { name: "Join sample" }).click();
  await connectionSign(bob).click();
  await bob.getByLabel("Your name").fill("Bob Stone");
  await submit(bob, "Save");

  await expect(owner.getByText("4 members")).toBeVisible();
  await composer(owner).pressSequentially("Helo @bo");
  await expect(owner.getByRole("option")).toHaveCount(1);
  await review(owner, "mention");
  await composer(owner).press("Enter");
  await composer(owner).press("Enter");
  await expect(row(bob, "Helo")).toContainText("Helo @Bob Stone");
  await act(row(owner, "Helo"), "Edit");
  const editor = owner.getByRole("textbox", { name: "Edit message" });
  await editor.fill(`${(await editor.inputValue()).replace("Helo", "Hello")}!`);
  await editor.press("Enter");
  await expect(row(bob, "Hello")).toContainText("edited");
  expect((await storedTexts(server.client("bob"), "sample")).at(-1)).toBe("Hello <@bob>!");

  await act(row(bob, "Hello"), "React");
  await review(bob, "react");
  await bob.getByRole("dialog").getByRole("button", { name: "🚀" }).click();
  await row(owner, "Hello").getByRole("button", { name: "🚀 1" }).click();
  await expect(row(bob, "Hello").getByRole("button", { name: "🚀 2", pressed: true })).toBeVisible();
  await act(row(bob, "Hello"), "Pin");
  await owner.getByRole("link", { name: "Pinned messages" }).click();
  await expect(
    owner.getByRole("region", { name: "Pinned messages" }).getByRole("link", { name: /Hello/ }),
  ).toBeVisible();
  await review(owner, "pins");

  await row(bob, "on a train").getByRole("link", { name: "2 replies" }).click();
  await bob.getByRole("textbox", { name: "Reply" }).fill("It came through the tunnel.");
  await bob.keyboard.press("Enter");
  await expect(row(owner, "on a train")).toContainText("3 replies");
  await review(bob, "thread");
  await sidebar(bob).getByRole("link", { name: "Threads" }).click();
  await expect(bob.getByRole("link", { name: /on a train/ })).toBeVisible();
  await review(bob, "threads");

  await expect
    .poll(async () => (await server.client("bob").call("POST /v1/search", { body: { query: "tunnel" } })).total)
    .toBe(1);
  await sidebar(owner).getByRole("link", { name: "Search" }).click();
  await owner.getByRole("searchbox").fill("TUNNEL");
  await owner.keyboard.press("Enter");
  await expect(owner.locator("mark")).toHaveText("tunnel");
  await review(owner, "search");
  await owner.locator("mark").click();
  await expect(owner.getByRole("region", { name: "Replies" }).locator(".aimed")).toContainText("tunnel");

  await sidebar(bob).getByRole("link", { name: "sample" }).click();
  await act(row(owner, "Hello"), "Delete");
  await submit(owner, "Delete");
  await expect(row(bob, "Some things to try")).toBeVisible();
  await expect(row(bob, "Hello")).toHaveCount(0);
});

test("a private channel's members come and go, and its messages can disappear", async ({ signIn, expectedErrors }) => {
  expectedErrors.push(/404.*v1\/channels/); // a page asks after the channel that it has lost
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  await sidebar(alice).getByRole("button", { name: "New conversation" }).click();
  await alice.getByRole("radio", { name: "Channel" }).check();
  await alice.getByLabel("Name").fill("plans");
  await alice.getByLabel("Private").check();
  await alice.getByLabel("Messages disappear after").selectOption("1 day");
  await submit(alice, "Create");
  await say(alice, "for members only");
  await expect(row(alice, "members only").getByRole("img", { name: /^Disappears/ })).toBeVisible();

  await alice.getByRole("link", { name: "Members and settings" }).click();
  await alice.getByRole("button", { name: "Add people" }).click();
  await alice.getByLabel("People", { exact: true }).fill("bob; carol,");
  await submit(alice, "Add");
  await expect(row(bob, "members only")).toBeVisible();
  await expect(alice.getByRole("heading", { name: "3 members" })).toBeVisible();
  await review(alice, "details");
  await alice.getByRole("button", { name: "Settings", exact: true }).click();
  await expect(alice.getByLabel("Messages disappear after").locator(":checked")).toHaveText("1 day");
  await alice.getByLabel("Topic").fill("Next year");
  await submit(alice, "Save");
  await expect(bob.getByText("Next year")).toBeVisible();

  await alice.getByRole("button", { name: "Remove bob" }).click();
  await submit(alice, "Remove");
  await expect(bob.getByRole("heading", { name: "This conversation is not available" })).toBeVisible();
  await expect(bob.locator("body")).not.toContainText(/members only|plans/);
});

test("a temporary chat stays on the device after the server has forgotten it", async ({ server, signIn }) => {
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  await sidebar(alice).getByRole("button", { name: "New conversation" }).click();
  await alice.getByLabel("To", { exact: true }).fill("bob");
  await alice.getByLabel("Temporary").check();
  await submit(alice, "Open");
  await say(alice, "between us");
  await expect(row(bob, "between us")).toBeVisible();
  const client = server.client("bob");
  await expect.poll(async () => storedTexts(client, await openDM(client, "alice"))).toEqual([]);
  await bob.reload();
  await expect(texts(bob)).toHaveText(["between us"]);
  await review(bob, "temporary");
});

test("writing by keyboard and input method, right to left, and a message that is refused", async ({
  server,
  signIn,
}) => {
  const bob = server.client("bob");
  await openDM(bob, "alice");
  const alice = await signIn("alice");
  await expect(composer(alice)).toBeFocused();
  const devTools = await alice.context().newCDPSession(alice);
  await devTools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await devTools.send("Input.dispatchKeyEvent", {
    type: "rawKeyDown",
    key: "Enter",
    code: "Enter",
    windowsVirtualKeyCode: 13,
  });
  await devTools.send("Input.insertText", { text: "日本" });
  await alice.keyboard.press("Shift+Enter");
  await alice.keyboard.type("ok");
  await expect(composer(alice)).toHaveValue("日本\nok");
  await alice.keyboard.press("Enter");
  await say(alice, "مرحبا، كيف حالك؟");
  await expect(texts(alice)).toHaveText(["日本ok", "مرحبا، كيف حالك؟"]);
  await expect(texts(alice).last().locator("p")).toHaveCSS("direction", "rtl");
  await expect(alice.getByRole("img", { name: "Sent", exact: true })).toHaveCount(2);

  for (const key of ["Shift+Tab", "Shift+Tab", "ArrowUp", "ArrowUp", "Tab", "Enter"]) await alice.keyboard.press(key);
  await expect(alice.getByRole("dialog", { name: "React" })).toBeVisible();
  for (const key of ["Tab", "Enter"]) await alice.keyboard.press(key);
  await expect(row(alice, "日本").getByRole("button", { name: "👍 1" })).toBeVisible();

  await bob.call("PUT /v1/blocks/{user_id}", { path: { user_id: "alice" } });
  await say(alice, "refused at first");
  await expect(alice.getByRole("alert")).toContainText("Not sent.");
  await review(alice, "refused");
  await bob.call("DELETE /v1/blocks/{user_id}", { path: { user_id: "alice" } });
  await alice.reload();
  await alice.getByRole("button", { name: "Try again" }).click();
  await expect(row(alice, "refused at first").getByRole("img", { name: "Sent", exact: true })).toBeVisible();
});
