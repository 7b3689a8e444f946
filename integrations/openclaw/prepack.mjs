// `prepack`: OpenClaw installs no tarball of TypeScript alone, and takes dist/index.js in place of src/index.ts.
// Node strips the types, so packing needs no dependency.

import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { stripTypeScriptTypes } from "node:module";
import { join } from "node:path";

const [src, dist] = ["src", "dist"].map((name) => join(import.meta.dirname, name));

rmSync(dist, { recursive: true, force: true });
mkdirSync(dist);
for (const name of readdirSync(src).filter((each) => each.endsWith(".ts"))) {
  const code = stripTypeScriptTypes(readFileSync(join(src, name), "utf8"));
  writeFileSync(join(dist, name.replace(/\.ts$/, ".js")), code.replace(/( from "\.\/[^"]+)\.ts"/g, '$1.js"'));
}
