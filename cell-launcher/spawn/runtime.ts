// What programs need in order to run, apart from the user's own files.
import { realpathSync } from "node:fs";
import { userInfo } from "node:os";
import { foldersOf, type Environment } from "../../broker/protocol/folders.js";
import { unless } from "../../native/binding/errno.js";
import { joinPath, pathText, rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { HOSTNAME } from "../plan/bubblewrap.js";
import { CELL_HOME, GIT_CONFIG, type GeneratedFile, type Link } from "../plan/spec.js";
import * as view from "../plan/system-view.js";
import { Exposure, namesIn } from "./runtime/exposure.js";
import { Toolchains } from "./runtime/toolchains.js";

export interface Runtime {
  /** True paths, none within another, to be mounted where they are. */
  readonly paths: RawPath[];
  readonly links: Link[];
  readonly files: GeneratedFile[];
  readonly env: Record<string, string>;
}

const NOBODY = 65534;

function realPath(path: string): RawPath | undefined {
  return unless(["ENOENT", "ENOTDIR", "EACCES"], () => rawPath(realpathSync.native(path, "buffer")));
}

/** A container may run under a number that has no account. */
function accountName(): string {
  try {
    return userInfo().username.replace(/[:\n]/g, "_");
  } catch {
    return "user";
  }
}

/** The cell has one user. Files of every other appear as nobody's. */
function accountFiles(name: string, shell: string): Record<string, string> {
  const [uid, gid] = [process.getuid?.(), process.getgid?.()];
  return {
    "/etc/passwd": `${name}:x:${uid}:${gid}::${CELL_HOME}:${shell}\n${uid === NOBODY ? "" : `nobody:x:${NOBODY}:${NOBODY}::/:/bin/false\n`}`,
    "/etc/group": `${name}:x:${gid}:\n${gid === NOBODY ? "" : `nogroup:x:${NOBODY}:\n`}`,
    "/etc/hostname": `${HOSTNAME}\n`,
    "/etc/machine-id": `${"ce11".repeat(8)}\n`,
  };
}

/** If the cell shows what `path` leads to, it gets the symlinks on the way too. */
function isInView(exposure: Exposure, path: string | undefined): boolean {
  const found = path?.startsWith("/") ? exposure.find(rawPath(path)) : undefined;
  if (!found || !exposure.shows(found.path)) return false;
  exposure.link(found.links);
  return true;
}

/** `workspace` is a true path. Nothing in it is part of the runtime: a sealed cell must not see it. */
export function findRuntime(callerEnv: Environment, workspace: RawPath): Runtime {
  const { home: namedHome, ...own } = foldersOf(callerEnv);
  const home = realPath(namedHome) ?? rawPath(namedHome);
  const ownFolders = Object.values(own).flatMap((folder) => realPath(folder) ?? []);
  const exposure = new Exposure(workspace, ownFolders);

  const versioned = namesIn("/etc" as RawPath).filter((name) => view.VERSIONED_SETTINGS.test(name));
  // A home folder can lie in /usr.
  for (const path of [...view.SYSTEM_TREES, ...view.SYSTEM_SETTINGS, ...versioned.map((name) => `/etc/${name}`)])
    exposure.show(path as RawPath, home === "/" ? [] : [home]);

  const toolchains = new Toolchains(exposure, callerEnv, home);
  const path = [...new Set((callerEnv.PATH ?? view.DEFAULT_PATH).split(":"))].filter((entry) =>
    toolchains.add(rawPath(entry)),
  );
  // Maven and Gradle prefer this JDK to the one on PATH.
  if (callerEnv.JAVA_HOME) toolchains.add(joinPath(rawPath(callerEnv.JAVA_HOME), "bin"));
  for (const folder of Object.values(view.HOME_INTERPRETERS)) exposure.show(joinPath(home, folder));

  const name = accountName();
  // An agent runs its commands in the user's shell, and a model writes them for bash.
  const shell =
    [callerEnv.SHELL, "/bin/bash"].find((file) => !/[:\n]/.test(file ?? "") && isInView(exposure, file)) ?? "/bin/sh";
  const env: Record<string, string> = {
    HOME: CELL_HOME,
    PATH: path.join(":") || view.DEFAULT_PATH,
    USER: name,
    LOGNAME: name,
    SHELL: shell,
    // A git from conda or Nix would look elsewhere.
    GIT_CONFIG_SYSTEM: GIT_CONFIG,
    ...toolchains.env,
  };
  for (const [variable, folder] of Object.entries(view.HOME_INTERPRETERS)) {
    const named = pathText(joinPath(home, folder));
    if (isInView(exposure, named)) env[variable] = named;
  }
  for (const variable of [...view.TOOLCHAIN_VARIABLES, ...view.VERSION_VARIABLES]) {
    const value = callerEnv[variable];
    if (value && (isInView(exposure, value) || view.VERSION_VARIABLES.includes(variable))) env[variable] = value;
  }

  // An activated environment mostly lies in the workspace.
  const { VIRTUAL_ENV: virtualEnv } = callerEnv;
  if (virtualEnv && path.includes(`${virtualEnv}/bin`)) env.VIRTUAL_ENV = virtualEnv;

  const generated = accountFiles(name, shell);
  return {
    paths: exposure.paths,
    links: [...exposure.links, ...toolchains.links, { at: "/etc/mtab", target: "/proc/self/mounts" } as Link],
    files: [...Object.entries(generated).map(([at, content]) => ({ at: at as RawPath, content })), ...toolchains.files],
    env,
  };
}
