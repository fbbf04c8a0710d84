// To compare a file with its pointer, Git LFS copies it into the git directory. A cell that cannot write there gets
// another place for that, or `git status` would fail.
import { joinPath } from "../../../native/binding/raw-path.js";
import type { ConfigEntry } from "../../../policy/git/config-syntax.js";
import type { Cell } from "../context.js";

export function lfsStorageSettings({ run, policy }: Cell): ConfigEntry[] {
  const gitDir = run.gitConfigs.workspaceGitDir ?? joinPath(run.workspace, ".git");
  const isWritable = policy.files.at(joinPath(gitDir, "lfs/tmp")).write.effect !== "deny";
  return isWritable ? [] : [{ key: "lfs.storage", value: "/tmp/.cellward-lfs" }];
}
