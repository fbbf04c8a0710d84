// The settings of the user's tools, as a cell gets them: read-only, and with their secrets replaced.
import type { GeneratedFile, Link } from "../../../cell-launcher/plan/spec.js";
import type { Runtime } from "../../../cell-launcher/spawn/runtime.js";
import { joinPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { ConfigEntry } from "../../../policy/git/config-syntax.js";
import { TOOLS } from "../../../policy/presets/tools.js";
import type { Run } from "../context.js";
import type { GlobalGitFile } from "../git/cell-settings.js";
import type { UsersGitFile } from "../git/users-config.js";
import { Copies } from "./copies.js";
import { GitCopy } from "./git.js";
import type { GitLevels } from "./git-levels.js";
import { tellOfMissingFiles } from "./git-missing.js";
import { copyMiseTrust } from "./mise-trust.js";
import { nameDefaultStores, pnpmInStore } from "./stores.js";
import { copyTool } from "./tool-copy.js";

export interface CellSettings {
  readonly files: readonly GeneratedFile[];
  readonly links: readonly Link[];
  /** Links that an earlier run may have left in the home, by the folder that they lead into. */
  readonly staleLinks: readonly Link[];
  /** Folders of the host, mounted at another path. */
  readonly programs?: readonly { readonly from: RawPath; readonly at: RawPath }[];
  readonly env: Readonly<Record<string, string>>;
  readonly git: GitLevels;
  /** The certificates that the user's tools trust, as PEM. Only a cell with a network needs them. */
  readonly certificates: () => string;
  readonly gitFile: GlobalGitFile;
}

export interface UsersSettings {
  /** For the cells that run the user's commands. */
  readonly all: CellSettings;
  /** For any other cell: who commits, and covers for the system's settings that it would see with their secrets. */
  readonly least: CellSettings;
}

export async function copyUsersSettings(run: Run, runtime: Runtime): Promise<UsersSettings> {
  const copies = new Copies(run, runtime);
  const config = run.usersGit.files;
  for (const path of pathsOf(config)) copies.withhold(path);
  const tools = [];
  for (const tool of Object.values(TOOLS)) tools.push(await copyTool(copies, tool));
  copyMiseTrust(copies);
  nameDefaultStores(copies);
  const programs = pnpmInStore(copies);
  const git = new GitCopy(copies);
  const entriesAt = (level: string): ConfigEntry[] =>
    config.filter((file) => file.level === level).flatMap((file) => git.entriesOf(file));
  const levels = { system: entriesAt("system"), global: entriesAt("global") };
  const { GIT_TEMPLATE_DIR: template } = run.callerEnv;
  if (template) levels.global.push({ key: "init.templatedir", value: git.template(rawPath(template)) });
  const { workspaceGitDir } = run.gitConfigs;
  for (const file of [...git.uncopied, ...(workspaceGitDir ? [joinPath(workspaceGitDir, "config")] : [])])
    tellOfMissingFiles(copies, file);
  const covers = copies.covers();

  const all: CellSettings = {
    files: [...copies.files.values(), ...covers],
    links: [...copies.links.values()],
    staleLinks: tools.flatMap(({ staleLinks }) => staleLinks).filter(({ at }) => !copies.links.has(at)),
    programs,
    env: Object.fromEntries(tools.flatMap(({ env }) => Object.entries(env))),
    git: levels,
    certificates: () => copies.certificates(),
    gitFile(name, gitDir) {
      const key = name === "ignore" ? "core.excludesfile" : "core.attributesfile";
      const named = run.usersGit.entriesFor(gitDir).findLast((entry) => entry.key === key)?.value;
      return copies.contentAt(named ?? `~/.config/git/${name}`);
    },
  };
  const least: CellSettings = {
    files: covers,
    links: [],
    staleLinks: [],
    env: {},
    git: { system: run.usersGit.entriesFor().filter(({ key }) => /^user\.(?:name|email)$/.test(key)) },
    certificates: () => "",
    gitFile: () => "",
  };
  return { all, least };
}

function pathsOf(files: UsersGitFile["items"]): RawPath[] {
  return files.flatMap((item) =>
    "found" in item && item.found.is === "file" ? [item.found.path, ...pathsOf(item.items)] : [],
  );
}
