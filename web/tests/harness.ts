import { join } from "node:path";
import { type BrowserContext, type BrowserContextOptions, test as base, expect, type Page } from "@playwright/test";
import axe from "axe-core";
import { Server } from "./server.js";

export { expect };

interface Fixtures {
  /** More flags for `dunlin serve`. Set it with `test.use`. */
  serverFlags: { flags: string[] };
  server: Server;
  /** Console errors fail a test, unless they match one of these. A test that breaks something on purpose adds to it. */
  expectedErrors: RegExp[];
  /** Opens an empty page in a browser profile of its own. */
  newPage(options?: BrowserContextOptions): Promise<Page>;
  /** Opens such a page, and follows a user's sign-in link. */
  signIn(user: string, role?: string): Promise<Page>;
}

export const test = base.extend<Fixtures>({
  serverFlags: [{ flags: [] }, { option: true }],
  server: async ({ serverFlags }, use) => {
    const server = new Server(serverFlags.flags);
    await server.start();
    await use(server);
    await server.remove();
  },
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  expectedErrors: ({}, use) => use([]),
  newPage: async ({ browser, server, expectedErrors }, use) => {
    const contexts: BrowserContext[] = [];
    const errors: string[] = [];
    await use(async (options) => {
      const context = await browser.newContext({ baseURL: server.url, ...options });
      contexts.push(context);
      context.on(
        "console",
        (message) => message.type() === "error" && errors.push(`${message.text()} at ${message.location().url}`),
      );
      context.on("weberror", (error) => errors.push(`uncaught: ${error.error().stack}`));
      context.on("dialog", (dialog) => errors.push(`a script opened a dialog: ${dialog.message()}`));
      context.on(
        "request",
        (request) => /\/\/127\.0\.0\.1:\d{4}/.test(request.url()) || errors.push(`a request left for ${request.url()}`),
      );
      return context.newPage();
    });
    for (const context of contexts) await context.close();
    expect(errors.filter((error) => !expectedErrors.some((expected) => expected.test(error)))).toEqual([]);
  },
  signIn: ({ server, newPage }, use) =>
    use(async (user, role) => {
      const page = await newPage();
      await page.goto(server.link(user, role));
      await expect(page).not.toHaveURL(/sign-in/);
      return page;
    }),
});

/** What the browser itself logs when a request or a socket fails. */
export const networkErrors = /net::ERR_|WebSocket connection to|Failed to establish a connection/;

const looks = [
  { name: "wide-light", colorScheme: "light", viewport: { width: 1280, height: 720 } },
  { name: "narrow-dark", colorScheme: "dark", viewport: { width: 375, height: 720 } },
  { name: "wide-dark", colorScheme: "dark", viewport: { width: 1280, height: 720 } },
  { name: "narrow-light", colorScheme: "light", viewport: { width: 375, height: 720 } },
] as const;

/**
 * Checks a screen with axe and for sideways scrolling, wide and light and then narrow and dark. With SCREENSHOTS set it
 * takes the other two looks as well, and saves all four in _artifacts/screens.
 */
export async function review(page: Page, screen: string): Promise<void> {
  await page.evaluate(`window.axe || (() => { ${axe.source} })(); 0`);
  for (const { name, colorScheme, viewport } of process.env.SCREENSHOTS ? looks : looks.slice(0, 2)) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ resultTypes: ['violations'] })");
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: join(import.meta.dirname, `../_artifacts/screens/${screen}-${name}.png`) });
    expect
      .soft(
        violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`)),
        `${screen}, ${name}`,
      )
      .toEqual([]);
    expect
      .soft(await page.evaluate(() => document.documentElement.scrollWidth), `${screen}, ${name}`)
      .toBeLessThanOrEqual(viewport.width);
  }
  await page.setViewportSize(looks[0].viewport);
  await page.emulateMedia({ colorScheme: "light" });
}
