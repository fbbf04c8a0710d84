// From the paths in an agent's definition to files of the host, and to their places in a cell.
import path from "node:path";
import { CELL_HOME } from "../../../../../cell-launcher/plan/spec.js";
import { namesIn, statusAt } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import {
  beneath,
  components,
  foldersUpTo,
  joinPath,
  parentPath,
  rawPath,
  type RawPath,
} from "../../../../../native/binding/raw-path.js";
import type { Environment } from "../../../../protocol/folders.js";
import { wildcardMatches } from "../../../../protocol/patterns/wildcard.js";

export interface Place {
  /** Above the workspace may lie a larger repository, which is trusted no more than the project. */
  readonly owner: "user" | "organisation" | "project" | "above";
  readonly host: RawPath;
  /** Where the agent looks for it in a cell. */
  readonly cell: RawPath;
  /** Whether the definition gives it another place, so that it is not to be found at its own. */
  readonly isMoved?: boolean;
  /** Whether the definition names it as a folder in which the user collects skills or the like, and not as one of them. */
  readonly isCollection?: boolean;
  /** Whether the definition has its path, so that nobody else has chosen that. */
  readonly isListed?: boolean;
  /** Of instructions that somebody else wrote: the true path of the tree that their imports must stay in. */
  readonly tree?: RawPath;
  /** The folder in which a relative entry of the definition has found it. */
  readonly base?: RawPath;
}

const ABOVE = ".../";
const AT_START = "./";

/** Whether an entry of `from` names one file or folder of the home. */
export const isOneInHome = (written: string): boolean =>
  /^~\/[^*]*$/.test(written) && !written.split("/").includes("..");

/** The names that exist, for a pattern with `*` in any of its components. */
function existing(folder: RawPath, [first, ...rest]: readonly RawPath[]): RawPath[] {
  if (first === undefined) return statusAt(folder) ? [folder] : [];
  const names = first.includes("*")
    ? namesIn(folder).filter((name) => !name.startsWith(".") && wildcardMatches(first, name))
    : [first];
  return names.sort().flatMap((name) => existing(joinPath(folder, name), rest));
}

export class Places {
  /** The agent's own folders, and last the home: where each is on the host and in a cell. */
  readonly folders: readonly Pick<Place, "host" | "cell">[];

  constructor(
    readonly home: RawPath,
    readonly workspace: RawPath,
    readonly startFolder: RawPath,
    moved: Readonly<Record<string, string>>,
    private readonly env: Environment,
  ) {
    const own = Object.entries(moved).map(([usual, elsewhere]) => ({
      host: this.#fromVariable(elsewhere) ?? joinPath(home, rawPath(usual.slice(2))),
      cell: Places.inCell(usual),
    }));
    this.folders = [...own, { host: home, cell: CELL_HOME }];
  }

  /** For a path in the definition that is absolute or starts with `~/`. */
  static inCell(written: string): RawPath {
    return rawPath(written.replace(/^~(?=\/)/, CELL_HOME));
  }

  /** `${VARIABLE}/rest`, if the variable is set. */
  #fromVariable(written: string): RawPath | undefined {
    const [, variable = "", rest = ""] = /^\$\{(\w+)\}(.*)/.exec(written) ?? [];
    const value = this.env[variable];
    return value ? this.resolve(rawPath(value + rest), this.startFolder) : undefined;
  }

  /** A path as a person writes it, from the folder `base`. */
  resolve(written: RawPath, base: RawPath): RawPath {
    const inHome = /^(?:~|\$HOME|\$\{HOME\})\/(.*)/s.exec(written)?.[1];
    return path.resolve(inHome === undefined ? base : this.home, inHome ?? written) as RawPath;
  }

  /** The places of the host's file `host` in a cell's home. One in a moved folder has two. */
  inCellHome(host: RawPath): RawPath[] {
    const places = this.folders.flatMap((folder) => {
      const rest = beneath(folder.host, host);
      return rest === undefined ? [] : [joinPath(folder.cell, rest)];
    });
    return [...new Set(places)];
  }

  /** Whether it lies in one of the agent's own folders. */
  isAgents(host: RawPath): boolean {
    return this.folders.slice(0, -1).some((folder) => beneath(folder.host, host) !== undefined);
  }

  /** What exists of one entry of `from`. */
  find(written: string): Place[] {
    const under = (owner: Place["owner"], host: RawPath, cell: RawPath, rest: RawPath): Place[] =>
      existing(host, components(rest)).map((found) => ({
        owner,
        host: found,
        cell: joinPath(cell, beneath(host, found) ?? ""),
        isCollection: !written.endsWith("/*"),
        isListed: true,
        base: host,
      }));
    if (written.startsWith("${")) {
      const named = this.#fromVariable(written);
      return named ? under("user", named, named, rawPath("")) : [];
    }
    if (written.startsWith("~/")) {
      const inCell = Places.inCell(written);
      const { host = this.home, cell = CELL_HOME } =
        this.folders.find((folder) => beneath(folder.cell, inCell) !== undefined) ?? {};
      return under("user", host, cell, beneath(cell, inCell) ?? inCell);
    }
    const top = rawPath("/");
    if (written.startsWith("/")) return under("organisation", top, top, rawPath(written));
    if (written.startsWith(AT_START))
      return under("project", this.startFolder, this.startFolder, rawPath(written.slice(AT_START.length)));
    if (!written.startsWith(ABOVE))
      return foldersUpTo(this.workspace, this.startFolder)
        .reverse()
        .flatMap((folder) => under("project", folder, folder, rawPath(written)));
    const found: Place[] = [];
    for (let folder = parentPath(this.workspace); folder !== top; folder = parentPath(folder))
      found.unshift(...under("above", folder, folder, rawPath(written.slice(ABOVE.length))));
    return found;
  }

  /** As it is shown to the user. */
  shortName(host: RawPath): RawPath {
    const inHome = beneath(this.home, host);
    return beneath(this.workspace, host) || ((inHome ? `~/${inHome}` : host) as RawPath);
  }
}
