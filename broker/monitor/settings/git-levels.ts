// Lays out git's system and global level in a cell. Each of the user's settings keeps its level, so that a test suite
// which sets HOME or GIT_CONFIG_GLOBAL is rid of the global ones, as it is outside.
import { CELL_HOME, type GeneratedFile, GIT_CONFIG, HIDDEN_FROM_GIT } from "../../../cell-launcher/plan/spec.js";
import { joinPath } from "../../../native/binding/raw-path.js";
import { type ConfigEntry, formatGitConfig } from "../../../policy/git/config-syntax.js";
import { SETTINGS } from "../../protocol/settings-place.js";

export interface GitLevels {
  readonly system: readonly ConfigEntry[];
  readonly global?: readonly ConfigEntry[];
}

const GLOBAL = joinPath(SETTINGS, "git/global");

/** The cell's `~/.gitconfig` only includes the copy, so `git config --global` can still write there. */
export function layOutGit(
  { system, global = [] }: GitLevels,
  fromGates: readonly ConfigEntry[],
): { files: GeneratedFile[]; preambles: GeneratedFile[] } {
  // They end both levels, since a program may switch either off.
  const own = [...fromGates, { key: "include.path", value: HIDDEN_FROM_GIT }];
  const files = [{ at: GIT_CONFIG, content: formatGitConfig([...system, ...own]) }];
  if (global.length === 0) return { files, preambles: [] };
  return {
    files: [...files, { at: GLOBAL, content: formatGitConfig([...global, ...own]) }],
    preambles: [
      { at: joinPath(CELL_HOME, ".gitconfig"), content: formatGitConfig([{ key: "include.path", value: GLOBAL }]) },
    ],
  };
}
