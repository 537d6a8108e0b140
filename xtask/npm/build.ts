// Builds the npm package into lib/:
//
//   <entry>.js, chunk-*.js     ES modules
//   wasm/<protocol>.js         the wasm as text, which an entry imports on demand
//   <protocol>.workerd.js      the same entry on wasm/<protocol>.wasm, as Workers compile no bytes
//   <protocol>.worker.js       the same with the text imported at once, as a service worker may not use import()
//   <protocol>.vite.js         the same with the text as an asset, as Vite 7 cannot split a worker's code
//   types/                     declarations
//   cjs/                       modules and declarations again, for what cannot require() ES modules

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { build, type Plugin, transform } from "esbuild";
import { writeLoader } from "./loader.ts";
import { buildWasm, GENERATED, PROTOCOLS, run, sourceDigest } from "./wasm.ts";

const ENTRIES = [
  "index",
  "sqlite",
  "postgres",
  "indexeddb",
  "react",
  "protocols",
  "nostr/websocket",
  ...PROTOCOLS,
];
const STAGE = "target/npm/next";
const PREVIOUS = "target/npm/previous";

const read = (file: string): string => fs.readFileSync(file, "utf8");

function stage(file: string, content: string | Buffer): void {
  fs.mkdirSync(dirname(join(STAGE, file)), { recursive: true });
  fs.writeFileSync(join(STAGE, file), content);
}

function scripts(): string[] {
  const files = fs.readdirSync(STAGE, { recursive: true, encoding: "utf8" });
  return files.filter((name) => name.endsWith(".js"));
}

/** As typed functions, so that each call makes a copy, an app bundles only its own, and tsc checks them. */
function generatePresets(): void {
  const lines = ['import type { ProtocolDescription } from "../custom/description.ts";'];
  for (const file of fs.readdirSync("protocols").filter((name) => name.endsWith(".json"))) {
    const name = basename(file, ".json").replace(/-(.)/g, (_, first) => first.toUpperCase());
    const json = read(join("protocols", file)).trim();
    lines.push(`export const ${name} = (): ProtocolDescription => (${json});`);
  }
  fs.writeFileSync(join(GENERATED, "presets.ts"), `${lines.join("\n")}\n`);
}

const keepWasmApart: Plugin = {
  name: "keep-wasm-apart",
  setup(bundler) {
    bundler.onResolve({ filter: /\/embedded\.ts$/ }, ({ resolveDir }) => ({
      path: `./wasm/${basename(resolveDir)}.js`,
      external: true,
    }));
  },
};

async function writeModules(): Promise<void> {
  await build({
    entryPoints: ENTRIES.map((entry) => `bindings-wasm/ts/${entry}.ts`),
    outdir: STAGE,
    bundle: true,
    // Shared chunks, so that every entry throws the same RestitchError class.
    splitting: true,
    format: "esm",
    platform: "neutral",
    target: "es2022",
    external: ["node:*", "bun:*", "react"],
    plugins: [keepWasmApart],
  });
  for (const file of scripts()) {
    // Bundlers warn of a bare import from a package without side effects.
    stage(file, read(join(STAGE, file)).replace(/^import "\.\.?\/chunk-\w+\.js";\n/gm, ""));
  }
  for (const protocol of PROTOCOLS) {
    const embedded = read(join(GENERATED, protocol, "embedded.ts"));
    // Its value stays JSON, which a service worker reads as such.
    stage(`wasm/${protocol}.js`, embedded.replace(/ as \[[^"]+$/, ";\n"));
  }
}

/** Jest's jsdom has neither codec. */
const TEXT_CODECS =
  'const { TextDecoder, TextEncoder } = globalThis.TextDecoder && globalThis.TextEncoder ? globalThis : require("node:util");\n';

async function writeCommonJs(): Promise<void> {
  for (const file of scripts()) {
    const source = read(join(STAGE, file));
    const codecs = /new Text(De|En)coder/.test(source) ? TEXT_CODECS : "";
    // Jest refuses `import()`.
    const supported = { "dynamic-import": false };
    const { code } = await transform(codecs + source, { format: "cjs", supported });
    stage(join("cjs", file), `"use strict";\n${code}`);
  }
  stage("cjs/package.json", '{ "type": "commonjs", "sideEffects": false }\n');
}

/** Vite puts in the condition's value, and then sees no `import()` that it would have to split. */
const viteImport = (file: string): string =>
  `(import.meta.env?.PROD === true
    ? importAsset(new URL("${file}", import.meta.url).href)
    : import("${file}"))`;

/** Writes each protocol's entry again for the tools that must get its wasm in another way. */
async function writeVariants(): Promise<void> {
  const asset = await transform(read("bindings-wasm/ts/import-asset.ts"), { loader: "ts" });
  stage("import-asset.js", asset.code);
  for (const protocol of PROTOCOLS) {
    const entry = read(join(STAGE, `${protocol}.js`));
    const [text, compiled] = [`./wasm/${protocol}.js`, `./wasm/${protocol}.wasm`];
    const write = (variant: string, imported: string, source: string) =>
      stage(
        `${protocol}.${variant}.js`,
        `import ${imported};\n${entry.replace(`import("${text}")`, source)}`,
      );
    // The entry's own code has a variable named `wasm`, so the import needs another name.
    const atOnce = "Promise.resolve({ default: importedWasm })";
    write("workerd", `importedWasm from "${compiled}"`, atOnce);
    write("worker", `importedWasm from "${text}"`, atOnce);
    write("vite", '{ importAsset } from "./import-asset.js"', viteImport(text));
    stage(compiled, fs.readFileSync(join(GENERATED, protocol, "core_bg.wasm")));
  }
}

function writeTypes(): void {
  const types = join(STAGE, "types");
  run("tsc", "--project", "bindings-wasm/tsconfig.json", "--outDir", types);
  fs.rmSync(join(types, "generated"), { recursive: true });
  fs.cpSync(types, join(STAGE, "cjs/types"), { recursive: true });
}

const digest = sourceDigest();
const { version } = JSON.parse(read("package.json")) as { version: string };
for (const protocol of PROTOCOLS) {
  buildWasm(protocol, digest);
  writeLoader(join(GENERATED, protocol), `${version}+${digest.slice(0, 8)}`);
}
generatePresets();

fs.rmSync("target/npm", { recursive: true, force: true });
await writeModules();
await writeCommonJs();
await writeVariants();
writeTypes();

// Tests may be running against lib/, so it is never left half written.
if (fs.existsSync("lib")) fs.renameSync("lib", PREVIOUS);
fs.renameSync(STAGE, "lib");
