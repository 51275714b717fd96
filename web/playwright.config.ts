import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

const chromium = (process.env.PATH ?? "")
  .split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);
if (!chromium) throw new Error("there is no chromium on PATH: on Debian, apt-get install chromium");

export default defineConfig({
  testDir: "tests",
  outputDir: "_artifacts/results",
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  reporter: "list",
  // These only turn a hang into a failure.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: { launchOptions: { executablePath: chromium }, locale: "en-GB", timezoneId: "UTC", actionTimeout: 30_000 },
});
