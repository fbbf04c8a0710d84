// The settings of the user's tools, as a cell gets them: read-only, and with their secrets replaced.
import type { GeneratedFile, Link } from "../../../cell-launcher/plan/spec.js";
import type { Runtime } from "../../../cell-launcher/spawn/runtime.js";
import { joinPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { ConfigEntry } from "../../../policy/git/config-syntax.js";
import { TOOLS } from "../../../policy/presets/tools.js";
import type { Run } from "../context.js";
import type { GlobalGitFile } from "../git/cell-settings.js";
import { findRepository } from "../git/repository.js";
import { entriesFor, readUsersGitConfig, type UsersGitFile } from "../git/users-config.js";
import { Copies } from "./copies.js";
import { GitCopy } from "./git.js";
import { ToolCopy } from "./tool-copy.js";

export interface CellSettings {
  readonly files: readonly GeneratedFile[];
  readonly links: readonly Link[];
  /** Links that an earlier run may have left in the home, by the folder that they lead into. */
  readonly staleLinks: readonly Link[];
  readonly env: Readonly<Record<string, string>>;
  readonly gitConfig: readonly ConfigEntry[];
  /** The certificates that the user's tools trust, as PEM. */
  readonly certificates: string;
  readonly gitFile: GlobalGitFile;
}

export class UsersSettings {
  /** For the cells that run the user's commands. */
  readonly all: CellSettings;
  /** For any other cell: who commits, and covers for the system's settings that it would see with their secrets. */
  readonly least: CellSettings;

  constructor(run: Run, runtime: Runtime) {
    const copies = new Copies(run, runtime);
    const tools = Object.values(TOOLS).map((tool) => new ToolCopy(copies, tool));
    const config = readUsersGitConfig(run);
    for (const path of pathsOf(config)) copies.withhold(path);
    const git = new GitCopy(copies);
    const gitConfig = config.flatMap((file) => git.entriesOf(file));

    this.all = {
      files: [...copies.files.values(), ...copies.covers()],
      links: [...copies.links.values()],
      staleLinks: tools.flatMap(({ absent }) => absent),
      env: Object.assign({}, ...tools.map(({ env }) => env)) as Record<string, string>,
      gitConfig,
      certificates: [...copies.certificates].join(""),
      gitFile(name, gitDir) {
        const key = name === "ignore" ? "core.excludesfile" : "core.attributesfile";
        const named = entriesFor(config, gitDir).findLast((entry) => entry.key === key)?.value;
        return copies.contentAt(named ?? `~/.config/git/${name}`);
      },
    };
    const identity = entriesFor(
      config,
      findRepository(run.workspace)?.gitDir ?? joinPath(run.workspace, ".git"),
    ).filter(({ key }) => /^user\.(?:name|email)$/.test(key));
    this.least = {
      files: copies.covers(),
      links: [],
      staleLinks: [],
      env: {},
      gitConfig: identity,
      certificates: "",
      gitFile: () => "",
    };
  }
}

function pathsOf(files: UsersGitFile["items"]): RawPath[] {
  return files.flatMap((item) =>
    "found" in item && item.found.is === "file" ? [item.found.path, ...pathsOf(item.items)] : [],
  );
}
