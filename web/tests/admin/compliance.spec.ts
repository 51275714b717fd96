import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Page } from "@playwright/test";
import { unzipSync } from "fflate";
import { formatIds, parseChannelIds, parseIds } from "../../src/admin/kit/ids.js";
import { binary } from "../server.js";
import { expect, go, look, press, row, seedDeals, submit, test } from "./console.js";

async function download(page: Page, button: string): Promise<Buffer> {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, button)]);
  return readFileSync(await file.path());
}

test("a compliance user places a hold, and downloads an export that verifies", async ({
  server,
  openConsole,
}, info) => {
  const { backend, offer } = await seedDeals(server);
  const page = await openConsole("carol", "compliance");
  const dialog = page.getByRole("dialog");
  await expect(page.getByText("No legal holds")).toBeVisible();
  await press(page, "Place a hold");
  await dialog.getByLabel("Matter").fill("acme-v-jones");
  await dialog.getByLabel("Users", { exact: true }).fill("alice; alcie");
  await expect(dialog.getByRole("listitem")).toHaveText(["alice (Alice Okafor)", /alcie .no profile name/]);
  await dialog.getByLabel("Add a public channel").selectOption("deals");
  await dialog.getByLabel("From (UTC)").fill("2020-03-01");
  await dialog.getByLabel("To (UTC)").fill("2099-12-31");
  await look(page, "hold-form");
  await submit(page, "Place the hold");
  await expect(row(page, "acme-v-jones")).toContainText("1 Mar 2020 to 31 Dec 2099");

  await press(page, "Amend");
  await dialog.getByLabel("Users", { exact: true }).fill("alice\nbob");
  await expect(dialog).toContainText("will no longer cover alcie.");
  await dialog.getByLabel("I understand").check();
  await submit(page, "Amend the hold");
  const lawyer = server.client("carol", "compliance");
  expect((await lawyer.call("GET /v1/admin/holds")).holds).toMatchObject([
    { users: ["alice", "bob"], channels: ["deals"], from: "1583020800.000000", to: "4102444799.999999" },
  ]);
  await look(page, "holds");

  await backend.delete(offer);
  await press(page, "Export");
  await dialog.getByLabel("Format").selectOption("jsonl");
  await look(page, "export-form");
  await submit(page, "Start the export");
  await expect(row(page, "acme-v-jones")).toContainText("2 messages");
  const folder = info.outputPath("export");
  const files = Object.entries(unzipSync(await download(page, "Download")));
  for (const [name, bytes] of files) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), bytes);
  }
  const events = join(folder, files.find(([name]) => name.endsWith("events.jsonl"))?.[0] ?? "");
  expect(readFileSync(events, "utf8")).toContain("The offer is 40.");
  const [, ...command] = (await page.locator("pre").innerText()).split(" ");
  const verify = () => execFileSync(binary, command.with(1, folder), { stdio: "pipe" });
  verify();
  appendFileSync(events, "\n");
  expect(verify).toThrow(/events\.jsonl/);
  await look(page, "exports");
  await press(page, "Delete");
  await submit(page, "Delete the export");
  await expect(page.getByText("No exports")).toBeVisible();

  await go(page, "Legal holds");
  await press(page, "Release");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("button", { name: "Release" })).toBeFocused();
  await press(page, "Release");
  await submit(page, "Release the hold");
  await expect(row(page, "acme-v-jones")).toContainText("Released");

  await go(page, "Audit log");
  await page.getByText("Filter").click();
  await page.getByLabel("Mentions").fill("acme-v-jones");
  await page.getByLabel("Outcome").selectOption("Done");
  await press(page, "Search");
  await expect(page.getByRole("rowheader").first()).toContainText("Release a hold");
  await look(page, "audit");
  await press(row(page, "Place a legal hold"), "Details");
  await expect(dialog).toContainText("POST /v1/admin/holds");
  await press(dialog, "Close");
  expect(String(await download(page, "Download all"))).toContain('"action":"createHold"');
});

test("an erasure is counted first, and says what a hold keeps", async ({ server, openConsole }) => {
  const { backend, say, offer } = await seedDeals(server);
  const body = { matter: "acme-v-jones", users: ["alice"], to: offer.ts };
  await server.client("carol", "compliance").call("POST /v1/admin/holds", { body });
  await say("alice", "Forget me.");
  const texts = async () =>
    (await backend.call("GET /v1/channels/{id}/messages", { path: { id: "deals" } })).messages.map(({ text }) => text);

  const page = await openConsole("carol", "compliance", "Erasures");
  const dialog = page.getByRole("dialog");
  await press(page, "Erase a user");
  await dialog.getByLabel("User id").fill("alice");
  await submit(page, "Count what would be erased");
  await press(page, "Review and erase");
  await expect(dialog).toContainText("kept by the hold acme-v-jones");
  await look(page, "erasure-confirm");
  await dialog.getByLabel("to confirm").fill("bob");
  await press(dialog, "Erase for good");
  await expect(dialog.getByRole("alert")).toContainText("nothing was erased");
  expect(await texts()).toHaveLength(3);

  await dialog.getByLabel("to confirm").fill("alice");
  await submit(page, "Erase for good");
  await expect(row(page, "1 message destroyed")).toContainText("1 message kept for now");
  expect(await texts()).toEqual(["Make it 45."]);
  await expect(page.getByRole("button", { name: "Review and erase" })).toBeHidden();
  await look(page, "erasures");
});

test("ids are read as people paste them", () => {
  expect(parseIds(" ann,bob ;\tcy d\r\n\nann,")).toEqual(["ann", "bob", "cy d"]);
  expect(parseChannelIds("#deals #board,\nops")).toEqual(["deals", "board", "ops"]);
  const awkward = ["cn=ann,dc=example", 'say "hi"', " padded ", "plain"];
  expect(parseIds(formatIds(awkward))).toEqual(awkward);
});
