// Decides whether a file of the user's settings may be copied for a cell, and reads it.
import { existsSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { O, openBeneath, openTrusted, readContent, readEntries } from "../../../native/binding/open.js";
import { pathBytes, type RawPath } from "../../../native/binding/raw-path.js";
import { statusOf } from "../../../native/binding/status.js";
import { NOT_READABLE } from "../../../policy/decide/file-rules.js";
import { truePath } from "../../../policy/language/true-path.js";
import type { Policy } from "../../../policy/model/policy.js";
import { TOOL_SETTINGS_LIMITS } from "../../protocol/limits.js";

/** `path` is the true path. */
export type HostFile =
  | { readonly is: "file"; readonly path: RawPath; readonly content: Buffer; readonly isExecutable: boolean }
  | { readonly is: "folder"; readonly path: RawPath; readonly names: readonly RawPath[] }
  /** A cell could make it say anything, or lead anywhere. So it is not read, and the cell's own view shows it. */
  | { readonly is: "changeable"; readonly path: RawPath }
  /** Also what the user's own tool could not open, and what the policy keeps from cells. */
  | { readonly is: "absent" }
  | { readonly is: "unusable"; readonly reason: string };

const ABSENT = { is: "absent" } as const;

/** Whether a rule denies or hides the file, by this name or by its true path. */
export function isKeptFromCells({ files }: Pick<Policy, "files">, name: RawPath, path = truePath(name).path): boolean {
  return [name, path].some((one) => {
    const { read, hide } = files.at(one);
    return (read.effect !== "allow" && read.rule.name !== NOT_READABLE.rule.name) || (!!hide && !hide.onlyIf);
  });
}

export function readHostFile(policy: Pick<Policy, "files" | "writable">, name: RawPath): HostFile {
  // Most are absent, and one call tells that.
  if (!existsSync(pathBytes(name))) return ABSENT;
  const { path, exists, steps } = truePath(name);
  if (!exists) return ABSENT;
  if (steps.some((step) => policy.writable.includes(step))) return { is: "changeable", path };
  if (isKeptFromCells(policy, name, path)) return ABSENT;
  return unless(["ENOENT", "ENOTDIR", "EACCES", "ELOOP"], () => readTruePath(path)) ?? ABSENT;
}

function readTruePath(path: RawPath): HostFile {
  using top = openTrusted("/" as RawPath, O.PATH);
  using held = openBeneath(top, path.slice(1) || ".", O.PATH);
  const { type, size, mode } = statusOf(held);
  if (type === "directory") {
    using folder = openBeneath(held, ".", O.RDONLY | O.DIRECTORY);
    return { is: "folder", path, names: readEntries(folder).map(({ name }) => name) };
  }
  if (type !== "file") return ABSENT;
  if (size > TOOL_SETTINGS_LIMITS.fileBytes)
    return { is: "unusable", reason: `it is larger than ${TOOL_SETTINGS_LIMITS.fileBytes >> 20} MiB` };
  return { is: "file", path, content: readContent(held), isExecutable: (mode & 0o100) !== 0 };
}
