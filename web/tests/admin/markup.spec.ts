import { connect, expect, go, press, test } from "./console.js";

const markup = `<img src=x class=injected onerror=alert(1)>"'&amp;`;

test("markup in every field that users control stays text", async ({ server, openConsole }) => {
  const [user, admin, lawyer] = [
    server.client(markup),
    server.client(markup, "admin"),
    server.client(markup, "compliance"),
  ];
  const marked = (field: string) => `${field}${markup}`;
  await user.call("PUT /v1/users/{id}", { path: { id: markup }, body: { name: marked("name") } });
  const body = { kind: "public" as const, name: marked("channel"), members: ["bob"] };
  const { id } = await user.call("POST /v1/channels", { body });
  const file = await user.upload(new Blob(["x"]), { name: marked("file") });
  const { ts } = await user.send({ channel_id: id, text: marked("text"), files: [file.id] });
  await server.client("bob").call("POST /v1/reports", { body: { channel_id: id, ts, reason: marked("reason") } });
  const own = await user.call("POST /v1/reports", { body: { user_id: "bob" } });
  await admin.call("POST /v1/admin/reports/{id}/resolve", {
    path: { id: own.id },
    body: { resolution: marked("note") },
  });
  // It is paused, so nothing is posted.
  await admin.call("POST /v1/admin/webhooks", { body: { url: `${server.url}/${marked("url")}`, paused: true } });
  await lawyer.call("POST /v1/admin/holds", { body: { matter: marked("matter"), users: [markup] } });
  await lawyer.call("POST /v1/admin/exports", { body: { format: "csv", hold: marked("matter") } });
  await lawyer.call("POST /v1/admin/erasures", { body: { user_id: markup, dry_run: true } });

  let page = await openConsole(markup, "admin");
  await connect(page, server, markup, marked("device"));
  await go(page, "Sessions");
  const shows = async (...fields: string[]) => {
    for (const field of fields) await expect(page.getByRole("main")).toContainText(marked(field));
    await expect(page.locator(".injected")).toHaveCount(0);
  };
  const inDialog = async (button: string, ...fields: string[]) => {
    await press(page, button);
    await shows(...fields);
    await page.keyboard.press("Escape");
  };
  await expect(page.getByRole("banner")).toContainText(markup);
  await shows("device");
  await page.getByRole("link", { name: markup }).click();
  await shows("name", "Id");
  await inDialog("Disable", "Disable ");
  await go(page, "Reports");
  await inDialog("Review", "reason", "text", "file");
  await page.getByRole("link", { name: "Resolved" }).click();
  await shows("note", "by ");
  await go(page, "Webhooks");
  await shows("url");
  await go(page, "Retention");
  await page.getByRole("link", { name: "One channel" }).click();
  await shows("channel");

  page = await openConsole(markup, "compliance");
  await shows("matter");
  await inDialog("Amend", "Amend matter", "name");
  await inDialog("Release", "Release matter");
  await go(page, "Exports");
  await shows("matter", "by ");
  await go(page, "Erasures");
  await inDialog("Review and erase", "Erase ", "the hold matter");
  await go(page, "Audit log");
  await press(page.getByRole("row").filter({ hasText: "Place a legal hold" }).last(), "Details");
  await expect(page.getByRole("dialog")).toContainText(JSON.stringify(marked("matter")));
  await shows("Who");
});
