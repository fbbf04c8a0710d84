import fs from "node:fs";
import { CLIENT, until } from "./world.js";

/** Starts `cellward serve` in a world, and waits until it listens. From then on the world uses the native client. */
export async function startDaemon(world, { args = [], ...options } = {}) {
  world.startCellward = (words, how) => world.start([CLIENT, ...words], how);
  const daemon = world.startCellward(["serve", ...args], options);
  await until(() => daemon.output.stderr.includes('"ready"') || daemon.child.exitCode !== null, "the daemon");
  if (daemon.child.exitCode !== null) throw new Error(`the daemon did not start: ${daemon.output.stderr}`);
  return daemon;
}

export async function liveRuns(world) {
  return JSON.parse((await world.cellward(["ps", "--json"])).stdout);
}

/** Starts a shell script in a cell, and waits until it has printed `up`. */
export async function startScript(world, script, { flags = [], ...options } = {}) {
  const started = world.startCellward(["run", ...flags, "--", "bash", "-c", script], options);
  await until(() => started.output.stdout.includes("up\n") || started.child.exitCode !== null, "the program");
  if (!started.output.stdout.includes("up\n")) throw new Error(`the program did not start: ${started.output.stderr}`);
  return started;
}

/** For shell scripts. */
export const COMMAND = CLIENT;

export const stateFolder = (world) => `${world.home}/.local/state/cellward`;

/** The processes whose command line starts with `words`, which are joined by NUL. Undefined if there are none. */
export function processesWith(words) {
  const matches = (pid) => commandLineOf(pid).startsWith(`${words}\0`);
  const found = fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name) && matches(name));
  return found.length > 0 ? found : undefined;
}

export const stateOf = (pid) => fs.readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1][0];

/** The ids of a process's children. Empty if it has gone. */
export function childrenOf(pid) {
  try {
    const tasks = fs.readdirSync(`/proc/${pid}/task`);
    const lists = tasks.map((task) => fs.readFileSync(`/proc/${pid}/task/${task}/children`, "utf8"));
    return (lists.join(" ").match(/\d+/g) ?? []).map(Number);
  } catch {
    return [];
  }
}

/** The ids of a daemon's monitors, with a run or without. */
export const monitorsOf = (daemon) =>
  childrenOf(daemon.child.pid).filter((pid) => commandLineOf(pid).includes("--monitor"));

/** Those of them that have a program in a cell. Another may have a spare sandbox, whose init has no child. */
export const busyMonitorsOf = (daemon) =>
  monitorsOf(daemon).filter((pid) => childrenOf(pid).flatMap(childrenOf).flatMap(childrenOf).length > 0);

/** The runs' own folders. An idle monitor has an empty one ready for its next. */
export const leftInTmp = (world) =>
  fs.readdirSync(`${stateFolder(world)}/tmp`, { recursive: true }).filter((name) => !/^spare-[^/]*$/.test(name));

/** Empty for a process that has ended, even if nobody has reaped it. */
export function commandLineOf(pid) {
  try {
    return fs.readFileSync(`/proc/${pid}/cmdline`, "utf8");
  } catch {
    return "";
  }
}
