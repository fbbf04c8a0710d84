// Proportional memory (PSS) divides each shared page among the processes that map it, so that it can be summed.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { webServer } from "../../kernel/egress/servers.js";
import { busyMonitorsOf, childrenOf, commandLineOf, startDaemon, startScript } from "../../support/daemon.js";
import { CLIENT } from "../../support/world.js";
import { compare, execute, wholeTime } from "../measure.js";

/** Long enough for an idle monitor to give memory back. */
const SETTLE_MS = 6000;
const PROGRAM = ["sleep", "3600"];

function mebibytes(pid, field = "Pss") {
  const rollup = fs.readFileSync(`/proc/${pid}/smaps_rollup`, "utf8");
  return Number(rollup.match(new RegExp(`^${field}: +(\\d+)`, "m"))[1]) / 1024;
}
const withDescendants = (pid) => [pid, ...childrenOf(pid).flatMap(withDescendants)];
const isCellwards = (pid) => ![`${PROGRAM.join("\0")}\0`, ""].includes(commandLineOf(pid));
const once = (median) => ({ median, spread: 0 });

export default async function* ({ t, newWorld, rounds }) {
  const server = await webServer(t, { answer: (_request, response) => response.end() });
  const request = `curl -sSf --noproxy "" -o /dev/null ${server.url}`;

  /** The mean over `count` idle runs of all their processes: command, monitor, proxy, bubblewrap and init. */
  async function perRun(count, { served = false, first = "true" }) {
    const world = await newWorld({ setup: "echo TOKEN=$DECOY > .env" });
    const flags = world.policy(`[network]\nallow = ["${server.authority}"]`);
    const daemon = served ? await startDaemon(world) : undefined;
    const script = `${first} && echo up && exec ${PROGRAM.join(" ")}`;
    const runs = [];
    for (let index = 0; index < count; index++) runs.push(await startScript(world, script, { flags }));
    await sleep(SETTLE_MS);
    const monitors = daemon ? busyMonitorsOf(daemon) : [];
    const processes = [...runs.map(({ child }) => child.pid), ...monitors].flatMap(withDescendants).filter(isCellwards);
    const total = processes.reduce((sum, pid) => sum + mebibytes(pid), 0);
    for (const { child } of runs) child.kill();
    await Promise.all(runs.map(({ done }) => done));
    daemon?.child.kill();
    await daemon?.done;
    return { ours: once(total / count), unit: "MiB" };
  }
  // Node's own code is shared, so a run's share of it falls as other Node processes start.
  for (const count of [1, rounds(10)])
    for (const served of [false, true]) {
      const which = `${count === 1 ? "alone" : `one of ${count}`}, ${served ? "daemon" : "no daemon"}`;
      yield { work: `Idle run, ${which}`, ...(await perRun(count, { served })), most: 40 };
      yield { work: `The same with its proxy`, ...(await perRun(count, { served, first: request })), most: 80 };
    }

  const world = await newWorld();
  const daemon = await startDaemon(world);
  const start = { start: wholeTime(world, [CLIENT, "run", "--", "true"]) };
  execute(world, [CLIENT, "run", "--", "true"]);
  await sleep(SETTLE_MS);
  const { pid } = daemon.child;
  yield { work: "Idle daemon, resident, after a run", ours: once(mebibytes(pid, "Rss")), unit: "MiB", most: 80 };
  const all = withDescendants(pid).reduce((sum, each) => sum + mebibytes(each), 0);
  yield { work: "The same with its spare and a kept monitor, proportional", ours: once(all), unit: "MiB" };

  const alone = await compare(rounds(10), start);
  for (let index = 0; index < rounds(50); index++) await startScript(world, `echo up; exec ${PROGRAM.join(" ")}`);
  await sleep(SETTLE_MS);
  const beside = await compare(rounds(10), start);
  yield { work: `Start beside ${rounds(50)} live runs`, ours: beside.start, against: "none", theirs: alone.start };
}
