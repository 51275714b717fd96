import type { Client } from "@dunlin-im/client";
import type { Locator, Page } from "@playwright/test";
import { expect } from "./harness.js";

export const composer = (page: Page) => page.getByRole("textbox", { name: /^Message / });
export const rows = (page: Page) => page.getByRole("region", { name: "Messages", exact: true }).getByRole("article");
export const row = (page: Page, text: string) => rows(page).filter({ hasText: text });
export const texts = (page: Page) => rows(page).locator(".markdown");
export const sidebar = (page: Page) => page.getByRole("navigation");
export const connectionSign = (page: Page) => page.getByRole("button", { name: /^Your account/ });

export async function say(page: Page, text: string): Promise<void> {
  await composer(page).fill(text);
  await composer(page).press("Enter");
}

/** Presses one of the buttons that appear over a message. */
export async function act(message: Locator, action: string): Promise<void> {
  await message.hover();
  await message.getByRole("button", { name: action, exact: true }).click();
}

export async function submit(page: Page, action: string): Promise<void> {
  await page.getByRole("dialog").getByRole("button", { name: action, exact: true }).click();
  await expect(page.getByRole("dialog")).toHaveCount(0);
}

export async function openDM(client: Client, peer: string): Promise<string> {
  return (await client.call("POST /v1/channels", { body: { kind: "dm", members: [peer] } })).id;
}

/** What the server holds, oldest first. */
export async function storedTexts(client: Client, id: string): Promise<(string | undefined)[]> {
  const { messages } = await client.call("GET /v1/channels/{id}/messages", { path: { id } });
  return messages.reverse().map((message) => message.text);
}
