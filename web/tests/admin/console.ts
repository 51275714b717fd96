import type { Locator, Page } from "@playwright/test";
import { test as base, expect, review } from "../harness.js";
import type { Server } from "../server.js";

export { expect };

/** The scenes are set faster than one user may call, and the webhook tests post to a receiver of their own. */
const flags = ["--rate-limit", "0", "--webhook-allow-network", "127.0.0.1/32"];

export const test = base.extend<{ openConsole(user: string, role: string, screen?: string): Promise<Page> }>({
  serverFlags: { flags },
  openConsole: ({ server, newPage }, use) =>
    use(async (user, role, screen = "") => {
      const page = await newPage();
      await page.goto(server.link(user, role).replace(/\/(admin\/)?#/, "/admin/#"));
      await expect(page.getByRole("navigation", { name: "Console" })).toBeVisible();
      if (screen) await go(page, screen);
      return page;
    }),
});

export async function go(page: Page, screen: string): Promise<void> {
  await page.getByRole("navigation", { name: "Console" }).getByRole("link", { name: screen }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(screen);
}

export const press = (within: Page | Locator, name: string) =>
  within.getByRole("button", { name, exact: true }).click();

export const row = (page: Page, text: string) => page.getByRole("row").filter({ hasText: text });

/** Submits the open dialog by this button, and waits for it to succeed. */
export async function submit(page: Page, name: string): Promise<void> {
  const dialog = page.getByRole("dialog");
  const title = await dialog.getByRole("heading").first().innerText();
  await press(dialog, name);
  await expect(page.getByRole("dialog", { name: title, exact: true })).toBeHidden();
}

/** Reviews a screen once it has loaded. */
export async function look(page: Page, screen: string): Promise<void> {
  await expect(page.locator(".spinner")).toHaveCount(0);
  await review(page, `admin-${screen}`);
}

/** Makes the public channel `deals`, in which Alice and Bob have each said something. */
export async function seedDeals(server: Server) {
  const backend = server.client("backend", "server");
  const body = { kind: "public" as const, id: "deals", name: "deals", members: ["alice", "bob"] };
  await backend.call("POST /v1/channels", { body });
  await backend.call("PUT /v1/users/{id}", {
    path: { id: "alice" },
    body: { name: "Alice Okafor", email: "alice@example.com" },
  });
  const say = (as_user: string, text: string) => backend.send({ channel_id: "deals", as_user, text });
  return { backend, say, offer: await say("alice", "The offer is 40."), answer: await say("bob", "Make it 45.") };
}

/** Opens a session from a page, since Node 20 has no WebSocket. It lasts as long as the page. */
export async function connect(page: Page, server: Server, user: string, device: string): Promise<void> {
  const hello = { type: "hello", token: server.run("token", user), device };
  await page.evaluate((hello) => {
    const socket = new WebSocket(`ws://${location.host}/connect`);
    socket.onopen = () => socket.send(JSON.stringify(hello));
    return new Promise<void>((ready) => socket.addEventListener("message", () => ready()));
  }, hello);
}
