// Loading compiled code takes time by its size, and a start calls less than half of Cellward's functions. So one run in
// a throw-away folder finds those, and leaves a smaller cache beside each part that it has used. V8 compiles any other
// function at its first call. A cache holds bytecode only, and nothing of the run.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import path from "node:path";
import { SYSTEM_FOLDER } from "../../policy/language/layers.js";
import { SYSTEM_PATH } from "../protocol/system-path.js";

const BUNDLE = `${import.meta.dirname}/bundle/run`;
const DRAFT = ".draft.cache";
const TIMEOUT_MS = 30_000;

const POLICY = `version = 1
[files]
ask = ["docs/**"]
hide = ["*.{a,b}"]
[network]
allow = ["example.test", "GET docs.example.test/v1"]
[programs]
ask = ["git push"]
`;
/** What many users have. Each brings a parser along. */
const FILES = {
  ".config/cellward/policy.toml": POLICY,
  ".config/gh/hosts.yml": "example.test:\n    user: nobody\n    git_protocol: https\n",
  ".gitconfig": "[user]\n\tname = Nobody\n\temail = nobody@example.test\n",
  ".npmrc": "fund=false\n",
  "project/.git/HEAD": "ref: refs/heads/main\n",
  "project/.git/config": "[core]\n\trepositoryformatversion = 0\n",
  "project/.git/objects/info/packs": "",
  "project/.git/refs/.keep": "",
  "project/.env":
    "# Settings\nPORT=3000\nAPI_KEY=made-up-for-a-training-run\nDB_URL=postgres://app:made-up@localhost/app\n",
};
const SCRIPT = "mkdir a && echo 1 > a/b && echo 2 > a/b && chmod +x a/b && touch a/b && mv a/b c && rm -r a";

/** Loaded before the program. It has each part compiled anew, and saves what has been compiled when the run is over. */
const RECORDER = `
const { writeFileSync } = require("node:fs");
const vm = require("node:vm");
vm.Script = class extends vm.Script {
  constructor(source, { filename }) {
    super(source, { filename: require("node:path").basename(filename) });
    process.on("exit", () => writeFileSync(filename + "${DRAFT}", this.createCachedData()));
  }
};`;

function runOnce(home: string): boolean {
  for (const [name, content] of Object.entries({ ...FILES, "recorder.cjs": RECORDER })) {
    mkdirSync(path.dirname(`${home}/${name}`), { recursive: true });
    writeFileSync(`${home}/${name}`, content);
  }
  const program = ["--require", `${home}/recorder.cjs`, `${import.meta.dirname}/start.cjs`];
  const { status } = spawnSync(process.execPath, [...program, "run", "--no-daemon", "--", "sh", "-c", SCRIPT], {
    cwd: `${home}/project`,
    env: { HOME: home, PATH: SYSTEM_PATH },
    timeout: TIMEOUT_MS,
  });
  return status === 0;
}

/** Where no cell can start, as in some containers, the full caches serve. */
export function train(): void {
  // An admin's policy would apply to this run too, and may send its records to a collector.
  if (existsSync(SYSTEM_FOLDER)) return;
  const home = mkdtempSync(`${tmpdir()}/cellward-training-`);
  try {
    const hasRun = runOnce(home);
    for (const draft of readdirSync(BUNDLE).filter((name) => name.endsWith(DRAFT))) {
      const cache = draft.replace(DRAFT, `.start.${process.versions.modules}.cache`);
      if (hasRun) renameSync(`${BUNDLE}/${draft}`, `${BUNDLE}/${cache}`);
      else rmSync(`${BUNDLE}/${draft}`);
    }
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
