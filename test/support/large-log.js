// Writes many rows into a log at once, as a release without totals would have written them one by one.
import fs from "node:fs";
import path from "node:path";
import Database from "better-sqlite3";
import { hashOf } from "../../dist/broker/monitor/audit/row.js";
import { GENESIS, writeHead } from "../../dist/broker/monitor/audit/head.js";
import { sha256 } from "../../dist/broker/protocol/digest.js";
import { ROOT } from "./world.js";

const RULE = { layer: "defaults", name: "workspace", reason: "The workspace is open to its cells." };
const DEAD_OWNER = "1 1 00000000-0000-0000-0000-000000000000";

function* rowsOf({ runs, rows, workspace, time }) {
  for (let number = 0; number < runs; number++) {
    const run = sha256(`${time} ${number}`).slice(0, 12);
    const command = ["run", "--", "npm", "test", `--shard=${number}`];
    yield [run, "start", { workspace: workspace(number), command, policy: "738171ab9501f705", owner: DEAD_OWNER }];
    const isKilled = number % 10 === 9;
    for (let index = isKilled ? 1 : 2; index < rows / runs; index++) {
      const object = `${workspace(number)}/src/module${number}/file${index}.ts`;
      const subject = { kind: "file", verb: "write", object, facts: { path: object, access: "write" } };
      const event = { time, cell: "run npm", outcome: index % 50 === 7 ? "refused" : "allowed", subject, rule: 0 };
      yield [run, "events", { rules: [RULE], events: [event] }];
    }
    if (!isKilled) yield [run, "end", { exit: { code: 0 }, omitted: { routine: 0, refused: 0 } }];
  }
}

/** Makes the database that the first release made, with no rows. */
export function makeFirstReleaseLog(state) {
  const sample = fs.readFileSync(path.join(ROOT, "test/formats/fixtures/1/state/state.sql"), "utf8");
  fs.mkdirSync(state, { recursive: true, mode: 0o700 });
  const database = new Database(`${state}/state.db`);
  database.pragma("journal_mode = WAL");
  database.exec(sample.slice(0, sample.indexOf("INSERT"))).close();
  fs.writeFileSync(`${state}/audit.head`, `${"0".repeat(15)} ${GENESIS.hash}\n`);
}

export function addRows(
  state,
  { runs, rows, workspace = (number) => `/srv/project${number % 40}`, time = Date.now() },
) {
  const database = new Database(`${state}/state.db`);
  const insert = database.prepare("INSERT INTO records VALUES (@seq, @time, @run, @kind, @body, @hash)");
  const head = fs.openSync(`${state}/audit.head`, "r+");
  const add = database.transaction(() => {
    let last = database.prepare("SELECT seq, hash FROM records ORDER BY seq DESC LIMIT 1").get() ?? GENESIS;
    for (const [run, kind, content] of rowsOf({ runs, rows, workspace, time })) {
      const row = { seq: last.seq + 1, time, run, kind, body: JSON.stringify(content) };
      last = { ...row, hash: hashOf(last.hash, row) };
      insert.run(last);
    }
    return last;
  });
  writeHead(head, add.immediate());
  fs.closeSync(head);
  database.close();
}

/** What the database and its write-ahead log take on the disk. */
export function diskBytes(state) {
  const blocksOf = (name) => fs.statSync(`${state}/${name}`, { throwIfNoEntry: false })?.blocks ?? 0;
  return (blocksOf("state.db") + blocksOf("state.db-wal")) * 512;
}

/** The ids of the housekeepers of a state folder, and of their rewrites. */
export function housekeepersOf(state) {
  const isOne = (pid) => {
    try {
      const [, program, folder] = fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
      return folder === state && program.includes("/retention/");
    } catch {
      return false;
    }
  };
  return fs.readdirSync("/proc").map(Number).filter(isOne);
}
