// Builds dist/, which is committed. The same sources and lockfile give the same bytes.
// With --trial it builds elsewhere, for comparing.
import { cp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const outdir = process.argv.includes("--trial") ? "_artifacts/dist" : "dist";

process.chdir(import.meta.dirname);
await rm(outdir, { recursive: true, force: true });
await cp("public", outdir, { recursive: true });

const options = {
  absWorkingDir: import.meta.dirname,
  bundle: true,
  minify: true,
  target: "es2022",
  legalComments: "none",
  outdir,
  logLevel: "warning",
};
await build({
  ...options,
  format: "esm",
  entryPoints: { "assets/chat": "src/chat/main.tsx", "assets/admin": "src/admin/main.tsx" },
});
await build({ ...options, format: "iife", entryPoints: { sw: "src/worker/sw.ts" } });

const { dependencies } = JSON.parse(await readFile("package.json", "utf8"));
const notices = Object.keys(dependencies).map(async (name) => {
  const licence = (await readdir(`node_modules/${name}`)).sort().find((file) => /^licen[cs]e/i.test(file));
  return `== ${name} ==\n\n${await readFile(`node_modules/${name}/${licence}`, "utf8")}`;
});
await writeFile(
  `${outdir}/licenses.txt`,
  `These pages include the following libraries.\n\n${(await Promise.all(notices)).join("\n")}`,
);
