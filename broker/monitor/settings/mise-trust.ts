// mise reads a project's settings only once the user has trusted them. It records that as a symlink to the project.
import { CELL_HOME } from "../../../cell-launcher/plan/spec.js";
import { beneath, joinPath, rawPath } from "../../../native/binding/raw-path.js";
import { truePath } from "../../../policy/language/true-path.js";
import type { Copies } from "./copies.js";

const STATE = ".local/state/mise";

/** Copies the records that concern the workspace. The others would name the user's other projects. */
export function copyMiseTrust(copies: Copies): void {
  const { callerEnv, workspace } = copies.run;
  const moved = callerEnv.MISE_STATE_DIR ?? (callerEnv.XDG_STATE_HOME && `${callerEnv.XDG_STATE_HOME}/mise`);
  const folder = joinPath(moved?.startsWith("/") ? rawPath(moved) : joinPath(copies.home, STATE), "trusted-configs");
  const found = copies.read(folder);
  for (const name of found.is === "folder" ? found.names : []) {
    const { path, links } = truePath(joinPath(folder, name));
    if (links.length > 0 && (beneath(workspace, path) ?? beneath(path, workspace)) !== undefined)
      copies.link(joinPath(CELL_HOME, `${STATE}/trusted-configs/${name}`), path);
  }
}
