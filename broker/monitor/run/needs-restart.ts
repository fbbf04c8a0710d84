// Tells which changes in a reloaded policy take effect only after a restart.
import { pathText } from "../../../native/binding/raw-path.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Cell } from "../context.js";

/** The settings that are fixed when a cell starts. All others are read again for each request. */
const FIXED_AT_START: Readonly<Record<string, (policy: Policy) => unknown>> = {
  "[devices]": ({ devices }) => devices,
  "[env]": ({ env }) => [env.pass, env.set],
  "[secrets] names and sources": ({ secrets }) => secrets.map(({ name, from }) => [name, from]),
  "[network] sockets": ({ network }) => network.sockets,
  "[network] ca": ({ network }) => network.ca,
  "checks on programs that programs start": ({ programs, packages }) => [
    [programs.restricts, programs.forbidden],
    [packages.scripts.value, packages.lockfile.value],
  ],
  "[limits]": ({ limits }) => limits,
  "[undo]": ({ undo }) => undo,
  "the agent's definition": ({ agents }) => agents,
};

/** The parts of a new policy that do not apply to a cell started under the old one, described for the user. */
export function needsRestart(before: Policy, { policy: after, missingGrants }: Cell): string[] {
  return [
    ...[...missingGrants].map(
      ([path, cause]) =>
        `${path === after.workspace ? "the workspace's own path" : "the grant of"} ${pathText(path)} (${cause})`,
    ),
    ...Object.entries(FIXED_AT_START)
      .filter(([, part]) => JSON.stringify(part(before)) !== JSON.stringify(part(after)))
      .map(([what]) => what),
  ];
}
