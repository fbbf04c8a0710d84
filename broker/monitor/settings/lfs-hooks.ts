// Outside a cell, Git LFS adds its hooks to the user's own hooks folder as soon as it runs. It cannot add them to the
// read-only copy, and a push without them would send pointers and no objects.
import { beneath, joinPath, pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { lfsHooks } from "../../../policy/git/lfs.js";
import { namesOnPath } from "../../protocol/search-path.js";
import { contentAt, statusAt } from "../git/host-files.js";
import { LIMITS } from "../../protocol/limits.js";
import { SETTINGS } from "../../protocol/settings-place.js";
import type { Copies } from "./copies.js";

/** For a repository that starts to use LFS during the run. The stock hook would ask every remote about its locks. */
const PUSH_IF_USED = `#!/bin/sh
[ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || exit 0
exec git lfs pre-push "$@"
`;

function usesLfs({ run }: Copies): boolean {
  const attributes = joinPath(run.workspace, ".gitattributes");
  if ((statusAt(attributes)?.size ?? 0) > LIMITS.wholeFileBytes) return false;
  return contentAt(attributes, LIMITS.wholeFileBytes)?.includes("filter=lfs") ?? false;
}

/** `folder` is what `core.hooksPath` names in a cell. */
export function withLfsHooks(copies: Copies, folder: RawPath): RawPath {
  if (!beneath(SETTINGS, folder) || copies.files.has(folder)) return folder;
  if (namesOnPath("git-lfs", pathText(copies.run.searchPath)).length === 0) return folder;
  for (const [name, hook] of usesLfs(copies) ? lfsHooks() : [["pre-push", PUSH_IF_USED] as const]) {
    const at = joinPath(folder, name);
    const isTaken = [...copies.files.keys(), ...copies.links.keys()].some((path) => beneath(at, path) !== undefined);
    if (!isTaken) copies.put(at, hook, true);
  }
  return folder;
}
