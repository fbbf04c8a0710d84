#!/usr/bin/env node
// The `cellward` program. It runs main.ts from a few bundled parts with V8's compiled code beside them, since finding
// and compiling 200 modules would take longer than all the rest of a start. V8 compiles anew if its version differs.
import fs = require("node:fs");
import vm = require("node:vm");

type Part = (module: { exports: unknown }, load: (name: string) => unknown, folder: string) => void;
const [, , command = ""] = process.argv;
const bundle = `${__dirname}/bundle/${["run", "agent", "--monitor"].includes(command) ? "run" : "all"}`;
const loaded = new Map<string, { exports: unknown }>();
const CACHE = `.${process.versions.modules}.cache`;

// This is the last file that an installation makes, and it is named for the version of Node that the addons suit.
if (!fs.existsSync(`${bundle}/main.js${CACHE}`)) {
  const finish = fs.realpathSync(`${__dirname}/../../../native/finish-install.sh`);
  console.error(`cellward: this installation is not yet built for Node ${process.version}. Run: sh "${finish}"`);
  process.exit(125);
}

function load(name: string): unknown {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- packages and Node's own modules
  if (!name.startsWith("./")) return require(name);
  const known = loaded.get(name);
  if (known) return known.exports;
  const filename = `${bundle}/${name.slice(2)}`;
  // An agent's run uses most of the code, and a monitor is loaded ahead of its run. So they take the full cache.
  const isTrained = command === "run" && fs.existsSync(`${filename}.start${CACHE}`);
  const cachedData = fs.readFileSync(`${filename}${isTrained ? ".start" : ""}${CACHE}`);
  const part = { exports: {} };
  // A part is ASCII, and copying bytes is faster than decoding them.
  const script = new vm.Script(fs.readFileSync(filename, "latin1"), { filename, cachedData });
  (script.runInThisContext() as Part)(part, load, __dirname);
  loaded.set(name, part);
  return part.exports;
}

// With nothing left to do, Node would still take its heap apart.
process.once("beforeExit", () => process.exit());
load("./main.js");
