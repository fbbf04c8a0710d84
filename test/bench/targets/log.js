// Reading a log of a million rows, and what pruning it or a large journal costs the runs meanwhile.
import assert from "node:assert/strict";
import fs from "node:fs";
import Database from "better-sqlite3";
import { startScript } from "../../support/daemon.js";
import { addRows, diskBytes, housekeepersOf, makeFirstReleaseLog } from "../../support/large-log.js";
import { until } from "../../support/world.js";
import { cellward, compare, execute, quantile, timed, wholeTime } from "../measure.js";

const DAY_MS = 86_400_000;
const number = (count) => count.toLocaleString("en");
const once = (median) => ({ median, spread: 0 });

/** Each refusal is a row that is committed at once. It prints the microseconds of the slowest. */
const WRITER = `echo up; worst=0
  while read -t 0.02; (($? > 128 && SECONDS < 900)); do
    start=\${EPOCHREALTIME/./}; ln -s x .git/hooks/pre-commit 2> /dev/null && exit 1
    took=$((\${EPOCHREALTIME/./} - start)); ((took > worst)) && worst=$took
  done; echo $worst`;

function oldestRow(state) {
  const database = new Database(`${state}/state.db`);
  const oldest = database.prepare("SELECT min(seq) FROM records").pluck().get();
  database.close();
  return oldest;
}

export default async function* ({ newWorld, rounds, scaled }) {
  const rows = scaled(1_000_000);

  async function worldWithLog(...batches) {
    const world = await newWorld();
    const state = `${world.home}/.local/state/cellward`;
    makeFirstReleaseLog(state);
    for (const batch of batches) addRows(state, batch);
    await world.host(`sync ${state}/state.db`);
    return { ...world, state };
  }

  for (const runs of [100, scaled(20_000), scaled(50_000)]) {
    const world = await worldWithLog({ runs, rows });
    const first = await wholeTime(world, cellward("metrics"))();
    assert.match(execute(world, cellward("metrics")), new RegExp(`runs_started_total ${runs}\n`));
    const listed = execute(world, cellward("log", "--runs")).trimEnd().split("\n");
    assert.equal(listed.length, runs);
    // The worst case for choosing the latest run, as `diff` and `undo` do too.
    const nowhere = () => timed(async () => assert.match((await world.cellward(["log"])).stderr, /nothing has run/));
    const figures = await compare(rounds(7), {
      "`log --runs`": wholeTime(world, cellward("log", "--runs")),
      "`log --runs --json`": wholeTime(world, cellward("log", "--runs", "--json")),
      "`metrics`": wholeTime(world, cellward("metrics")),
      "`health`": wholeTime(world, cellward("health")),
      "`log` where nothing has run": nowhere,
    });
    const size = `${number(rows)} rows in ${number(runs)} runs`;
    for (const [work, ours] of Object.entries(figures)) yield { work: `${work}, ${size}`, ours, most: 500 };
    yield { work: `The first \`metrics\` after an upgrade, ${size}`, ours: once(first) };
    fs.rmSync(world.state, { recursive: true });
  }

  const start = (world) => wholeTime(world, cellward("run", "--", "true"));
  const isIdle = ({ state }) => housekeepersOf(state).length === 0;
  async function worstWriteDuring(world, work) {
    const writer = await startScript(world, WRITER, { keepInput: true });
    await work();
    writer.child.stdin.end();
    const worst = Number((await writer.done).stdout.split("\n")[1]);
    assert.ok(worst > 0, writer.output.stderr);
    return once(worst / 1000);
  }

  const empty = await worldWithLog();
  const { usual } = await compare(rounds(10), { usual: start(empty) });
  const idle = await worstWriteDuring(empty, () => empty.host(`sleep ${rounds(20)}`));
  const old = { runs: 1_000, rows: rows * 0.9, time: Date.now() - 100 * DAY_MS };
  const recent = { runs: 100, rows: rows * 0.1 };

  for (const maker of ["an earlier release", "this release"]) {
    const world = await worldWithLog();
    if (maker === "this release") {
      fs.rmSync(world.state, { recursive: true });
      execute(world, cellward("health"));
    }
    for (const batch of [old, recent]) addRows(world.state, batch);
    const before = diskBytes(world.state);
    let pruning;
    const worst = await worstWriteDuring(world, async () => {
      pruning = await start(world)();
      // An earlier release's database is rewritten only once this writer has ended.
      while (maker === "this release" ? !isIdle(world) : oldestRow(world.state) <= old.rows)
        await world.host("sleep 1");
    });
    // Starts that come at all moments of the rewrite, if there is one.
    const starts = [];
    for (let pause = 1; !isIdle(world); pause += 0.1) {
      await world.host(`sleep ${pause}`);
      starts.push(await start(world)());
    }
    await until(() => isIdle(world));
    assert.match(execute(world, cellward("log", "--verify")), /intact/);
    const log = `${number(old.rows)} rows from a log of ${maker}`;
    yield { work: `The run that prunes ${log}`, ours: once(pruning), against: "an empty log", theirs: usual };
    yield { work: "Another run's slowest logged request meanwhile", ours: worst, against: "no pruning", theirs: idle };
    if (starts.length > 0) {
      const slowest = once(quantile(starts, 0.999));
      yield {
        work: "The slowest run while the space is given back",
        ours: slowest,
        against: "an empty log",
        theirs: usual,
      };
    }
    const [ours, theirs] = [diskBytes(world.state), before].map((bytes) => once(bytes / 1e6));
    yield { work: "The log on disk afterwards", ours, against: "before", theirs, unit: "MB", most: 0.15 };
    fs.rmSync(world.state, { recursive: true });
  }

  const files = scaled(50_000);
  const journal = `${empty.state}/journals/expired`;
  const write = wholeTime(empty, cellward("run", "--", "touch", "src/new"));
  const { ours, theirs } = await compare(rounds(3), {
    async ours() {
      await empty.host(`mkdir -p ${journal}; cd ${journal}; head -c ${files}000 /dev/zero | split -b 1000 -a 4
        touch -d '30 days ago' .; sync -f .`);
      const took = await write();
      await until(() => !fs.existsSync(journal) && isIdle(empty), "the journal's removal");
      return took;
    },
    theirs: write,
  });
  yield { work: `The run that removes a journal of ${number(files)} files`, ours, against: "none to remove", theirs };
}
