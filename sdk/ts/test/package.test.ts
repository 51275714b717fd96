import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";
import { realServer } from "./server.js";

const run = promisify(execFile);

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

test("the package, installed in an empty project, runs the example in the docs", { timeout: 180_000 }, async (t) => {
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

  const example =
    /```js\n(.*?)```/s.exec(await readFile("../../docs/ts-sdk.md", "utf8"))?.[1] ?? assert.fail("no example");
  assert.ok(example.trim().split("\n").length <= 10);
  await writeFile(join(project, "hello.mjs"), example.replace("http://127.0.0.1:7420", server.url));
  const env = { PATH: process.env.PATH, DUNLIN_TOKEN: server.token("alice") };
  const { stdout } = await run(process.execPath, ["--experimental-websocket", "hello.mjs"], { cwd: project, env });
  assert.equal(stdout, "alice: Hello, Bob\n");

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
