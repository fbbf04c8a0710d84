// Each layer of a cell, as this machine gives it. What is required is tried in a real cell.
import { messageOf } from "../../broker/protocol/errors.js";
import type { Environment } from "../../broker/protocol/folders.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { memoryFile, O, openTrusted, racyPathOf, readContent } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { Process } from "../../native/binding/process.js";
import { rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { statusOf } from "../../native/binding/status.js";
import { openPeer, openPseudoTerminal } from "../../native/binding/terminal.js";
import { LANDLOCK_SINCE } from "../plan/landlock.js";
import { cannotExecute, findBubblewrap } from "../spawn/bubblewrap.js";
import { limitMechanisms } from "../spawn/cgroups.js";
import { kernelFeatures, type KernelFeatures } from "../spawn/features.js";
import { findRuntime } from "../spawn/runtime.js";
import { spawnCell } from "../spawn/spawn-cell.js";
import { diagnose, isOlder, LEAST_KERNEL, NEWER_BUBBLEWRAP, NEWEST_BUBBLEWRAP_OPTIONS } from "./diagnose.js";
import { examineHost, type Host } from "./host.js";

export interface Check {
  readonly id: string;
  /** "reduced": cells start, with less than the newest kernels give. "failed": none starts. */
  readonly status: "ok" | "reduced" | "failed";
  readonly detail: string;
  readonly fix?: string;
}

type CheckResult = Omit<Check, "id">;
const ok = (detail: string): CheckResult => ({ status: "ok", detail });
const reduced = (detail: string, fix: string): CheckResult => ({ status: "reduced", detail, fix });

/** Runs the system's shell in a cell. With `traps` the monitor must also get hold of its seccomp listener. */
async function tryCell(env: Environment, traps: string[]): Promise<void> {
  using owner = new Owner();
  const hold = (path: RawPath): Descriptor => owner.own(openTrusted(path, O.PATH));
  const runtime = findRuntime({ HOME: env.HOME }, rawPath("/cellward"));
  const shell = hold(rawPath("/bin/sh"));
  const nothing = owner.own(openTrusted(rawPath("/dev/null"), O.RDWR));
  using cell = await spawnCell({
    links: runtime.links,
    files: runtime.files,
    env: runtime.env,
    covers: [],
    limits: {},
    umask: 0o022,
    mounts: runtime.paths.map((at) => ({ at, source: hold(at) })),
    listeners: [{ kind: "tcp", address: "127.0.0.1", port: 80 }],
    traps: traps.map((call) => ({ call })),
    executable: {
      path: racyPathOf(shell),
      ...statusOf(shell),
      argv: ["sh", "-c", "test $$ = 2 && ! test -w /"].map(rawPath),
    },
    cwd: rawPath("/"),
    stdio: { streams: [nothing, nothing, nothing] },
  });
  cell.start();
  const { code } = await cell.exited;
  if (code !== 0) throw new Error(`the system's shell ended with ${code} in a cell`);
}

/** Started as for a cell: Node's own way hands a file that is no program to the shell. */
async function askBubblewrap(path: string, option: string): Promise<string> {
  using output = memoryFile();
  try {
    await Process.start([path, option].map(rawPath), [output, output, output]).ended;
  } catch (error) {
    throw cannotExecute(path, error);
  }
  const printed = readContent(output).toString().trim();
  if (!/^(bubblewrap |usage: )/.test(printed)) throw new Error(printed || `cannot execute ${path}: it prints nothing`);
  return printed;
}

/** By its options and not by its number: distributions have added `--bind-fd` to older versions. */
async function bubblewrap(): Promise<CheckResult> {
  const path = findBubblewrap();
  const name = `${await askBubblewrap(path, "--version")} at ${path}`;
  const help = await askBubblewrap(path, "--help");
  const missing = NEWEST_BUBBLEWRAP_OPTIONS.filter((option) => !help.includes(` ${option} `));
  if (missing.length === 0) return ok(name);
  return { status: "failed", detail: `${name} lacks ${missing.join(", ")}`, fix: NEWER_BUBBLEWRAP };
}

function landlock({ landlockAbi: abi }: KernelFeatures): CheckResult {
  if (abi >= LANDLOCK_SINCE.unixSockets) return ok(`ABI ${abi}: guards writes, FIFOs, host sockets and signals`);
  if (abi >= LANDLOCK_SINCE.writes)
    return reduced(
      `ABI ${abi}: guards writes and FIFOs; host sockets are left to the broker`,
      "use Linux 7.1 or later",
    );
  return reduced(
    `${abi === 0 ? "absent" : "ABI 1 is not used"}: writes meet only read-only mounts; host FIFOs and sockets are left to the broker`,
    "use Linux 5.19 or later, with landlock in the lsm= boot parameter",
  );
}

function limits(): CheckResult {
  const { memoryBytes, processes, cpuPercent } = limitMechanisms();
  const detail = `memory: ${memoryBytes}, processes: ${processes}, CPU share: ${cpuPercent}`;
  if ([memoryBytes, processes, cpuPercent].every((mechanism) => mechanism.startsWith("cgroup"))) return ok(detail);
  return reduced(
    detail,
    "to limit a cell as a whole, run the daemon, or: systemd-run --user --scope -p Delegate=yes cellward ...",
  );
}

function checksFor(env: Environment, host: Host): Record<string, () => CheckResult | Promise<CheckResult>> {
  const features = kernelFeatures();
  return {
    kernel: () =>
      isOlder(host.kernel, LEAST_KERNEL)
        ? reduced(`Linux ${host.kernel} is older than any that Cellward supports`, `use Linux ${LEAST_KERNEL} or later`)
        : ok(`Linux ${host.kernel} on ${process.arch}`),
    bubblewrap,
    "sealed-cells": () => tryCell(env, []).then(() => ok("namespaces, a read-only root and the seccomp allowlist")),
    "work-cells": () =>
      tryCell(env, ["mkdirat"]).then(() =>
        ok(`system calls reach the broker (Yama scope: ${host.yamaScope ?? "none"})`),
      ),
    landlock: () => landlock(features),
    "killable-waits": () =>
      features.waitKillable
        ? ok("a signal does not restart a call that the broker is performing")
        : reduced("a signal can restart a call that the broker is performing", "use Linux 5.19 or later"),
    terminals() {
      try {
        using multiplexer = openPseudoTerminal();
        using _peer = openPeer(multiplexer);
        return ok("a cell can have its own terminal");
      } catch (error) {
        return reduced(
          `no cell starts from a terminal: ${messageOf(error)}`,
          "mount devpts on /dev/pts, and let users open /dev/ptmx",
        );
      }
    },
    limits,
  };
}

export async function checkMachine(env: Environment): Promise<Check[]> {
  const host = examineHost();
  const checks: Check[] = [];
  for (const [id, check] of Object.entries(checksFor(env, host))) {
    try {
      checks.push({ id, ...(await check()) });
    } catch (error) {
      const failure = messageOf(error instanceof Error && error.cause ? error.cause : error);
      const found = diagnose(failure, host);
      checks.push({ id, status: "failed", detail: found?.cause ?? failure, ...(found && { fix: found.fix }) });
    }
  }
  return checks;
}
