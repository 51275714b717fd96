import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

/** `make build` makes it. Tests run in sdk/ts. */
const binary = resolve("../../bin/dunlin");

/** Starts a real server on loopback. */
export async function realServer() {
  const data = await mkdtemp(join(tmpdir(), "dunlin-sdk-"));
  const flags = ["--data", data, "--listen", "127.0.0.1:0", "--rate-limit", "0", "--log-level", "error"];
  const child = spawn(binary, ["serve", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
  const [welcome] = await Promise.race([once(child.stdout, "data"), once(child, "exit")]);
  const url = /http:\/\/[\d.:]+/.exec(String(welcome))?.[0];
  if (!url) throw new Error(`${binary} did not start`);
  return {
    url,
    data,
    token: (user: string) => execFileSync(binary, ["token", user, "--data", data], { encoding: "utf8" }).trim(),
    async stop() {
      child.kill("SIGKILL");
      await once(child, "exit");
      await rm(data, { recursive: true });
    },
  };
}
