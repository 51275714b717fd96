import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { realServer } from "./server.js";

const run = promisify(execFile);

async function examplesOf(page: string) {
  const text = await readFile(join("../../docs", page), "utf8");
  return [...text.matchAll(/```js\n(.*?)```/gs)].map((block) => block[1]);
}

test("the whole SDK is under 15 KB, minified and gzipped", async (t) => {
  const { outputFiles } = await build({
    entryPoints: ["src/index.ts"],
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
  });
  const size = gzipSync(outputFiles[0]?.contents ?? assert.fail("no bundle"), { level: 9 }).length;
  t.diagnostic(`${size} bytes`);
  assert.ok(size < 15_000, `it is ${size} bytes`);
});

test("the package, installed in an empty project, runs the examples in the docs", { timeout: 180_000 }, async (t) => {
  const project = await mkdtemp(join(tmpdir(), "dunlin-project-"));
  t.after(() => rm(project, { recursive: true }));
  const server = await realServer();
  t.after(server.stop);

  await run("npm", ["pack", "--pack-destination", project]);
  const [tarball] = await readdir(project);
  await writeFile(join(project, "package.json"), "{}");
  await run("npm", ["install", "--offline", `./${tarball}`], { cwd: project });
  assert.deepEqual(
    (await readdir(join(project, "node_modules"))).filter((name) => name[0] !== "."),
    ["@dunlin-im"],
  );

  const start = (example: string, token: string, argument = "") => {
    const source = example.replace("http://127.0.0.1:7420", server.url).replace("dunlin-data", server.data);
    writeFileSync(join(project, "example.mjs"), source);
    const options = { cwd: project, env: { PATH: process.env.PATH, DUNLIN_TOKEN: token } };
    return run(process.execPath, ["--experimental-websocket", "example.mjs", argument], options);
  };

  const [hello = assert.fail("no example")] = await examplesOf("ts-sdk.md");
  assert.ok(hello.trim().split("\n").length <= 10);
  assert.equal((await start(hello, server.token("alice"))).stdout, "alice: Hello, Bob\n");

  const [backend = assert.fail("no backend"), app = assert.fail("no app")] = await examplesOf("first-app.md");
  const signed = await start(backend, "", "carol");
  const ended = start(app, signed.stdout.trim());
  ended.child.stdout?.once("data", () => ended.child.stdin?.end());
  ended.child.stdin?.write("Hello, team\n");
  assert.equal((await ended).stdout, "carol: Hello, team\n");

  await writeFile(
    join(project, "typed.mts"),
    `import { Client } from "@dunlin-im/client";
    const client = new Client({ url: "" });
    export const unread: number = (await client.call("GET /v1/channels/{id}", { path: { id: "a" } })).unread_count;
    // @ts-expect-error: the path's id is required
    await client.call("GET /v1/channels/{id}");
    // @ts-expect-error: there is no such route
    await client.call("PUT /v1/channels");
    // @ts-expect-error: there is no such kind
    await client.call("POST /v1/channels", { body: { kind: "room" } });`,
  );
  await run(resolve("node_modules/.bin/tsc"), ["--strict", "--noEmit", "--module", "nodenext", "typed.mts"], {
    cwd: project,
  });
});
