import type { Page } from "@playwright/test";
import { expect, go, look, press, row, seedDeals, submit, test } from "./console.js";

async function choose(page: Page, setting: string, unit: string, count?: number) {
  const group = page.getByRole("group", { name: setting });
  await group.getByLabel("Unit").selectOption(unit);
  if (count) await group.getByLabel("Amount").fill(String(count));
}

test("an admin sets retention, and only compliance lowers the minimum", async ({ server, openConsole }) => {
  const admin = server.client("root", "admin");
  const page = await openConsole("root", "admin", "Retention");
  const timeline = page.getByRole("img", { name: "Timeline" });
  await expect(timeline).toHaveAccessibleName("Timeline: Hot until 30 days. Cold for ever.");

  await choose(page, "Move to cold storage after", "d", 90);
  await choose(page, "Keep at least", "y", 3);
  await choose(page, "Delete after", "y", 2);
  await expect(page.getByRole("button", { name: "Preview the change" })).toBeDisabled();
  await choose(page, "Delete after", "y", 7);
  await expect(timeline).toHaveAccessibleName(
    "Timeline: Hot until 90 days. Cold until 7 years. Deleted for ever. Kept at least 3 years.",
  );
  await look(page, "retention");
  await press(page, "Preview the change");
  await expect(page.getByRole("img", { name: "After the change" })).toBeVisible();
  expect((await admin.call("GET /v1/admin/retention")).workspace).toEqual({});
  await submit(page, "Apply");
  const set = { cold_after: "90d", keep_at_least: "1095d", delete_after: "2555d" };
  expect((await admin.call("GET /v1/admin/retention")).workspace).toEqual(set);

  await page.getByRole("link", { name: "Direct messages" }).click();
  await expect(page.getByRole("option", { name: "Inherit: 7 years", selected: true })).toBeAttached();
  await choose(page, "Delete after", "never");
  await press(page, "Preview the change");
  await submit(page, "Apply");
  await expect(row(page, "Direct messages").getByRole("cell")).toHaveText(["Inherited", "Inherited", "Never"]);

  await page.getByRole("link", { name: "Workspace", exact: true }).click();
  const lawyer = await openConsole("carol", "compliance", "Retention");
  for (const each of [page, lawyer]) {
    await choose(each, "Keep at least", "y", 1);
    await press(each, "Preview the change");
  }
  await expect(page.getByRole("alert")).toContainText("Only the compliance role");
  await submit(lawyer, "Apply");
  expect((await admin.call("GET /v1/admin/retention")).workspace).toEqual({ ...set, keep_at_least: "365d" });
});

test("a pass moves what is due, and a change that destroys must be accepted", async ({ server, openConsole }) => {
  const { backend } = await seedDeals(server);
  const admin = server.client("root", "admin");
  const history = async () =>
    (await backend.call("GET /v1/channels/{id}/messages", { path: { id: "deals" } })).messages;
  await admin.call("PATCH /v1/admin/retention", { body: { cold_after: "1ms" } });
  const page = await openConsole("root", "admin", "Storage");
  await press(page, "Run a pass now");
  await submit(page, "Run the pass");
  await expect(row(page, "by root")).toContainText("Done");
  await expect(page.locator(".tiers strong")).toHaveText(["0 messages", "2 messages"]);
  await look(page, "storage");

  await go(page, "Retention");
  await page.getByRole("link", { name: "One channel" }).click();
  await page.getByLabel("Or a public channel").selectOption("deals");
  await choose(page, "Delete after", "s", 1);
  const dialog = page.getByRole("dialog");
  await expect
    .poll(() => admin.call("POST /v1/admin/retention/preview", { body: { delete_after: "1s" } }))
    .toMatchObject({ destroy: { messages: 2 } });
  await press(page, "Preview the change");
  await expect(dialog).toContainText("Destroyed now2 messages in 1 channel");
  await look(page, "retention-preview");
  await press(dialog, "Apply and destroy messages");
  await expect(dialog.getByRole("alert")).toContainText("Tick the box");
  expect(await history()).toHaveLength(2);
  await dialog.getByLabel("I understand").check();
  await submit(page, "Apply and destroy messages");
  expect(await history()).toEqual([]);
});
