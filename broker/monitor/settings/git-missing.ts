// Nothing is copied on the word of a config that a cell can write or a download can bring, since it could name any
// file. Git passes over what it does not find, so the user is told.
import { beneath, pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { parseGitConfig } from "../../../policy/git/config-syntax.js";
import { remedyToAdd } from "../../../policy/model/remedy.js";
import { visiblePath } from "../../protocol/visible.js";
import { contentAt, truePath } from "../git/host-files.js";
import { INCLUDE } from "../git/users-config.js";
import { describeRemedy } from "../remedy/describe.js";
import type { Copies } from "./copies.js";
import { NAMES_FILES } from "./git.js";

const MOST_NAMED = 8;

function isMissingInCell(copies: Copies, name: RawPath): boolean {
  const path = name.includes("\0") ? undefined : truePath(name);
  if (!path || path === "/dev/null" || copies.isInRuntime(path)) return false;
  const isCopied = [...copies.links.keys()].some((link) => beneath(link, name) !== undefined);
  return !isCopied && copies.run.policy.files.at(path).read.effect !== "allow";
}

/** To be called once all copies are made. */
export function tellOfMissingFiles(copies: Copies, config: RawPath): void {
  const named = (parseGitConfig(contentAt(config) ?? Buffer.of()) ?? [])
    .filter(({ key }) => key === "core.hookspath" || NAMES_FILES.test(key) || INCLUDE.test(key))
    .flatMap(({ value = "" }) => copies.hostPath(value) ?? []);
  const missing = [...new Set(named)].slice(0, MOST_NAMED).filter((name) => isMissingInCell(copies, name));
  if (missing.length === 0) return;
  const shown = (name: RawPath): string => visiblePath(copies.shortName(name));
  const remedies = missing.flatMap((name) =>
    describeRemedy(remedyToAdd("files.read", pathText(name), "to show it as it is"), copies),
  );
  const cause = `git in a cell goes without ${missing.map(shown).join(", ")}, which ${shown(config)} names`;
  copies.run.tell([cause, ...remedies].join("\n  "));
}
