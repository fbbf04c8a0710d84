// What cell-init does before it reports that the cell is ready.
import { fstatSync, type Stats } from "node:fs";
import { CellwardError } from "../../broker/protocol/errors.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { compileFilter, FILTER_FLAG } from "../../native/binding/filter.js";
import { racyPathOf } from "../../native/binding/open.js";
import { rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { allowlist, exceptions } from "../plan/filters.js";
import { landlockSteps } from "../plan/landlock.js";
import type { CellSpec } from "../plan/spec.js";
import type { Step } from "../plan/steps.js";
import { kernelFeatures } from "./features.js";

/** The same for every cell without devices. */
let allowed: Buffer | undefined;

export const isNullDevice = (status: Stats): boolean => status.isCharacterDevice() && status.rdev === 0x103;

/** Through a descriptor for a host file, a cell could reopen that file or change its mode. */
function streamSteps(stream: Descriptor, index: number, terminal: Descriptor | undefined): Step[] {
  const status = fstatSync(stream.fd);
  if (isNullDevice(status)) return [["stream", index, "/dev/null"]];
  const isTerminal = terminal && status.isCharacterDevice() && status.rdev === fstatSync(terminal.fd).rdev;
  if (isTerminal || /^(pipe:|socket:|\/memfd:)/.test(racyPathOf(stream))) return [];
  throw new CellwardError("invalid", "a cell's standard streams must be pipes, sockets or its own terminal");
}

/** The steps that cell-init and cell-spawn have in common. */
export function programSteps(spec: Pick<CellSpec, "executable" | "cwd" | "umask">, env: readonly RawPath[]): Step[] {
  const { path, device, inode, argv } = spec.executable;
  return [
    ["folder", spec.cwd],
    ["program", path, device, inode, argv.length, ...argv, env.length, ...env],
    ["umask", spec.umask],
  ];
}

export function initSteps(spec: CellSpec, rlimits: readonly Step[]): Step[] {
  const { traps, stdio } = spec;
  const { landlockAbi, waitKillable } = kernelFeatures();
  const requests = (spec.devices ?? []).flatMap((device) => device.requests);
  const filter = requests.length > 0 ? compileFilter(allowlist(requests)) : (allowed ??= compileFilter(allowlist()));
  const env = Object.entries(spec.env).map(([name, value]) => rawPath(`${name}=${value}`));
  const listening = FILTER_FLAG.NEW_LISTENER | (waitKillable ? FILTER_FLAG.WAIT_KILLABLE_RECV : 0);
  return [
    // The kernel needs milliseconds to load this filter, so that overlaps with cell-join finishing the view.
    ["filter-and-await-view", filter],
    ...programSteps(spec, env),
    ...rlimits,
    ...stdio.streams.flatMap((stream, index) => streamSteps(stream, index, stdio.terminal)),
    ...(stdio.terminal ? [["terminal"] as const] : []),
    ...landlockSteps(spec, landlockAbi),
    ["filter", traps.length > 0 ? listening : 0, compileFilter(exceptions(spec))],
  ];
}
