import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "@dunlin-im/client";

/** `make build` makes it. */
export const binary = join(import.meta.dirname, "../../bin/dunlin");

/** A real `dunlin serve` on loopback, with a data folder of its own. */
export class Server {
  readonly data = mkdtempSync(join(tmpdir(), "dunlin-web-"));
  url = "";
  /** The sign-in link that it printed. */
  printedLink = "";
  #process?: ChildProcess;

  constructor(private readonly flags: string[]) {}

  /** Starts it, on the same port as before if it has run. */
  async start(): Promise<void> {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const flags = ["--data", this.data, "--listen", listen, "--log-level", "error", ...this.flags];
    const child = spawn(binary, ["serve", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
    this.#process = child;
    const [welcome] = await Promise.race([once(child.stdout, "data"), once(child, "exit")]);
    const link = /(http:\S+)\/#\/sign-in\/\S+/.exec(String(welcome));
    if (!link?.[1]) throw new Error(`${binary} printed no link`);
    [this.printedLink, this.url] = [link[0], link[1]];
  }

  async kill(): Promise<void> {
    if (this.#process?.kill("SIGKILL")) await once(this.#process, "exit");
  }

  async remove(): Promise<void> {
    await this.kill();
    for (const suffix of ["", "-backup", "-ledger"]) rmSync(this.data + suffix, { recursive: true, force: true });
  }

  backUp(): void {
    this.run("backup", "--out", `${this.data}-backup`);
  }

  /** Loses its data folder, and starts again from the backup. */
  async restore(): Promise<void> {
    await this.kill();
    rmSync(this.data, { recursive: true });
    this.run("restore", `${this.data}-backup`);
    await this.start();
  }

  /** Runs a command beside it, and gives what that printed. */
  run(...args: string[]): string {
    return execFileSync(binary, [...args, "--data", this.data], { encoding: "utf8" }).trim();
  }

  link(user: string, role = "member"): string {
    return this.run("token", user, "--role", role, "--link");
  }

  /** A client for setting the scene, and for checking what the server holds. */
  client(user: string, role = "member"): Client {
    return new Client({ url: this.url, token: this.run("token", user, "--role", role) });
  }
}
