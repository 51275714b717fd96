import { createECDH, randomBytes } from "node:crypto";
import { connectionSign, openDM, submit } from "./chatting.js";
import { expect, test } from "./harness.js";

test.use({ serverFlags: { flags: ["--webpush-allow-network", "127.0.0.1/32"] } });

// Chromium has no push service here, so the subscription is a stand-in, and the push is handed straight to the worker.
test("turning on notifications registers the browser, whose worker shows a push", async ({ server, newPage }) => {
  const keys = {
    p256dh: createECDH("prime256v1").generateKeys("base64url"),
    auth: randomBytes(16).toString("base64url"),
  };
  const page = await newPage({ permissions: ["notifications"] });
  await page.addInitScript(
    (subscription) => {
      PushManager.prototype.subscribe = async () => ({ toJSON: () => subscription }) as unknown as PushSubscription;
    },
    { endpoint: `${server.url.replace("http", "https")}/push`, keys },
  );
  const devTools = await page.context().newCDPSession(page);
  const registered = new Promise<string>((resolve) => {
    devTools.on(
      "ServiceWorker.workerRegistrationUpdated",
      ({ registrations: [first] }) => first && resolve(first.registrationId),
    );
  });
  await devTools.send("ServiceWorker.enable");
  await page.goto(server.link("alice"));
  const alice = server.client("alice");
  const setNotifications = async (on: boolean) => {
    await connectionSign(page).click();
    await page.getByLabel("Notify me").setChecked(on);
    await submit(page, "Save");
    return (await alice.call("GET /v1/devices")).devices.map((device) => device.provider);
  };
  expect(await setNotifications(true)).toEqual(["webpush"]);

  const channel_id = await openDM(alice, "bob");
  const data = JSON.stringify({
    title: "Bob",
    body: "<b>lunch?</b>",
    badge: 1,
    data: { channel_id, ts: "1798873457.000100" },
  });
  await devTools.send("ServiceWorker.deliverPushMessage", {
    origin: server.url,
    registrationId: await registered,
    data,
  });
  const shown = () =>
    page.evaluate(async () =>
      (await (await navigator.serviceWorker.ready).getNotifications()).map(({ title, body, data }) => [
        title,
        body,
        data,
      ]),
    );
  await expect.poll(shown).toEqual([["Bob", "<b>lunch?</b>", `/#/channels/${channel_id}/messages/1798873457.000100`]]);
  expect(await setNotifications(false)).toEqual([]);
});
