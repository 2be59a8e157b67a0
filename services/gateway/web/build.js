// Builds the pages into the gateway's package, so that running them needs no Node.
// With --check it writes nothing, and fails if the files there are not what it would write.

import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { build } from "esbuild";

const here = import.meta.dirname;
const outdir = join(here, "../cashout_gateway/static");
const preact = dirname(createRequire(import.meta.url).resolve("preact/package.json"));

const { outputFiles } = await build({
  absWorkingDir: here,
  entryPoints: [
    { in: "src/main.tsx", out: "page" },
    { in: "styles/page.css", out: "page" },
    { in: "src/console/main.tsx", out: "console" },
    { in: "styles/console.css", out: "console" },
    { in: "public/console.html", out: "console" },
    { in: "public/index.html", out: "index" },
    { in: "public/icon.svg", out: "icon" },
  ],
  loader: { ".html": "copy", ".svg": "copy" },
  banner: { js: `/*! Includes Preact.\n${readFileSync(join(preact, "LICENSE"), "utf8")}*/` },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  outdir,
  write: false,
});

if (process.argv.includes("--check")) {
  const current = ({ path, text }) => existsSync(path) && readFileSync(path, "utf8") === text;
  const wanted = outputFiles.map(({ path }) => basename(path)).sort();
  if (!outputFiles.every(current) || `${readdirSync(outdir).sort()}` !== `${wanted}`) {
    console.error("The built page is out of date: run `make generate`.");
    process.exit(1);
  }
} else {
  rmSync(outdir, { recursive: true, force: true });
  mkdirSync(outdir, { recursive: true });
  for (const { path, contents } of outputFiles) writeFileSync(path, contents);
}
