import { composer, connectionSign, openDM, row, say, sidebar, storedTexts, submit, texts } from "./chatting.js";
import { expect, networkErrors, review, test } from "./harness.js";
import { firewallBefore } from "./network.js";

test("two people chat over WebTransport, with typing, ticks and presence", async ({ signIn }) => {
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  for (const page of [alice, bob]) {
    // On a busy machine WebTransport can lose its race, so here no WebSocket ever opens.
    await page.addInitScript(() =>
      Object.assign(window, {
        WebSocket: class extends EventTarget {
          close() {}
        },
      }),
    );
    await page.reload();
    await expect(connectionSign(page)).toContainText("Connected · WebTransport");
  }
  await review(alice, "home");
  await bob.goto("/#/threads");

  await sidebar(alice).getByRole("button", { name: "New conversation" }).click();
  await alice.getByLabel("To", { exact: true }).fill("@bob ");
  await review(alice, "create");
  await submit(alice, "Open");
  await say(alice, "Are you there?");
  await expect(row(alice, "Are you there?").getByRole("img", { name: "Delivered" })).toBeVisible();
  await expect(bob).toHaveTitle("(1) Dunlin");

  await sidebar(bob)
    .getByRole("link", { name: /alice.*1 unread/ })
    .click();
  await expect(row(alice, "Are you there?").getByRole("img", { name: "Read" })).toBeVisible();
  await expect(bob).toHaveTitle("Dunlin");
  await composer(bob).pressSequentially("Yes");
  await expect(alice.getByText("bob is typing…")).toBeVisible();
  await expect(alice.getByRole("main").getByText("Online")).toBeVisible();
  await composer(bob).press("Enter");
  await expect(texts(alice)).toHaveText(["Are you there?", "Yes"]);
  await expect(alice.getByText("bob is typing…")).toBeHidden();
});

test("with UDP unreachable, chat goes over WebSocket, and through being offline and a reload", async ({
  server,
  signIn,
  newPage,
  expectedErrors,
}) => {
  expectedErrors.push(networkErrors);
  const firewall = await firewallBefore(server);
  try {
    const dm = await openDM(server.client("alice"), "bob");
    const [alice, bob] = [await newPage(), await signIn("bob")];
    await alice.goto(firewall.link("alice"));
    await expect(connectionSign(alice)).toContainText("Connected · WebSocket");
    expect(firewall.state.udpPackets).toBeGreaterThan(0);
    await say(alice, "before");
    await expect(row(alice, "before").getByRole("img", { name: "Read" })).toBeVisible();
    await alice.evaluate(() => navigator.serviceWorker.ready);

    // The server stores this one, but its answer is lost.
    firewall.state.answers = false;
    await say(alice, "unanswered");
    await expect(row(bob, "unanswered")).toBeVisible();
    firewall.cut();
    await alice.context().setOffline(true);
    await expect(alice.getByText("You are offline.")).toBeVisible();
    await say(alice, "offline 1");
    await say(alice, "offline 2");
    await expect(alice.getByRole("img", { name: "Waiting to be sent" })).toHaveCount(3);
    await review(alice, "offline");

    await alice.reload();
    await expect(texts(alice)).toHaveText(["unanswered", "offline 1", "offline 2"]);
    await say(bob, "meanwhile");
    await expect(row(bob, "meanwhile").getByRole("img", { name: "Sent", exact: true })).toBeVisible();
    firewall.mend();
    await alice.context().setOffline(false);

    const all = ["before", "unanswered", "meanwhile", "offline 1", "offline 2"];
    for (const page of [alice, bob]) await expect(texts(page)).toHaveText(all);
    expect(await storedTexts(server.client("bob"), dm)).toEqual(all);
  } finally {
    firewall.close();
  }
});

test("a server that is killed mid-conversation loses and doubles nothing", async ({
  server,
  signIn,
  expectedErrors,
}) => {
  expectedErrors.push(networkErrors);
  const dm = await openDM(server.client("alice"), "bob");
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  const all = ["one", "two", "three", "four", "five"];
  await say(alice, "one");
  await expect(row(bob, "one")).toBeVisible();
  await say(alice, "two");
  await Promise.all([say(alice, "three"), server.kill()]);
  await say(alice, "four");
  await expect(connectionSign(alice)).toContainText("Offline");
  await server.start();
  await expect(row(bob, "four")).toBeVisible();
  await say(bob, "five");
  for (const page of [alice, bob]) await expect(texts(page)).toHaveText(all);
  expect(await storedTexts(server.client("bob"), dm)).toEqual(all);
});

test("signing out, or being disabled, ends the session", async ({ server, signIn, expectedErrors }) => {
  const [alice, bob] = [await signIn("alice"), await signIn("bob")];
  const secondTab = await alice.context().newPage();
  await secondTab.goto("/");
  await expect(connectionSign(secondTab)).toContainText("Connected");
  await connectionSign(alice).click();
  await review(alice, "account");
  await alice.getByRole("button", { name: "Sign out" }).click();
  await submit(alice, "Sign out");
  await alice.reload();
  for (const tab of [alice, secondTab])
    await expect(tab.getByRole("heading", { name: "Sign in to Dunlin" })).toBeVisible();

  await expect(connectionSign(bob)).toContainText("Connected");
  expectedErrors.push(/status of 403/); // for a call that was on its way
  await server.client("root", "admin").call("POST /v1/admin/users/{id}/disable", { path: { id: "bob" } });
  await expect(bob.getByRole("alert")).toContainText("disabled");
});
