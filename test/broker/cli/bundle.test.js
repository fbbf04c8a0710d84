import assert from "node:assert/strict";
import fs from "node:fs";
import { createRequire } from "node:module";
import { test } from "node:test";
import { runInThisContext, Script } from "node:vm";
import { partOf } from "../../../dist/broker/cli/build-part.js";
import { ROOT } from "../../support/world.js";

const BUNDLE = `${ROOT}/dist/broker/cli/bundle/run`;

test("a part imports and exports what its module does, and is ASCII", async () => {
  const text = `
    import path, { sep as separator } from "node:path";
    import * as os from "node:os";
    import $other from "./other.js";
    import "./effect.js";
    const found = /^пароль😀$/u.test("пароль😀"), joined = path.join("é", separator, os.EOL, $other);
    export { found, joined as $name };`;
  const source = await partOf(text, 4);
  assert.match(source, /^\p{ASCII}*$/u);
  const required = [];
  const part = {};
  runInThisContext(source)(part, (name) => {
    required.push(name);
    return name.startsWith(".") ? { __esModule: true, default: "x" } : createRequire(import.meta.url)(name);
  });
  assert.deepEqual(part.exports, { __esModule: true, found: true, $name: "é/\n/x" });
  assert.equal(required.at(-1), "./effect.js");
});

test("a text that looks like an import stops the build, and is not rewritten", async () => {
  await assert.rejects(partOf('console.log(`\nimport a from "b";\n`);', 0), /looks like an import/);
});

test("the caches for a start suit their parts, and hold nothing of the run that made them", (t) => {
  const caches = fs.readdirSync(BUNDLE).filter((name) => name.includes(".start."));
  if (caches.length === 0) return t.skip("no cell could start when this was built");
  for (const name of caches) {
    const cachedData = fs.readFileSync(`${BUNDLE}/${name}`);
    const source = fs.readFileSync(`${BUNDLE}/${name.replace(/\.start\..*/, "")}`, "latin1");
    assert.equal(new Script(source, { cachedData }).cachedDataRejected, false, name);
    for (const text of ["made-up-for-a-training-run", "cellward-training-"])
      assert.ok(!cachedData.includes(text), name);
  }
});
