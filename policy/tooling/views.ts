// One policy file by itself, apart from the other layers of this machine, as each agent, user and group would get it.
import path from "node:path";
import { beneath, joinPath, rawPath } from "../../native/binding/raw-path.js";
import { compile, type Compiled } from "../language/compile.js";
import { ownFiles } from "../language/compile-files.js";
import { readWithExtended } from "../language/extends.js";
import {
  ADMIN_KEYS,
  type LayerFiles,
  layerPaths,
  type LoadOptions,
  readWorkspaceFiles,
  selectSources,
  WORKSPACE_POLICY,
} from "../language/layers.js";
import { type PolicyFile, requireGuarded } from "../language/policy-file.js";
import { agentPresets } from "../language/presets.js";
import { newSite, type Site } from "../language/site.js";
import type { Source } from "../language/source.js";
import { truePath } from "../language/true-path.js";

export interface Standalone {
  readonly layer: "admin" | "user" | "workspace";
  readonly files: readonly PolicyFile[];
  readonly options: LoadOptions;
  /** The caller's own layers, where it is to be judged on top of them. */
  readonly over?: Pick<LayerFiles, "admin" | "user">;
}

/** Whom a view is for. With nothing set, it is for everyone. */
export interface Audience {
  readonly agent?: string;
  readonly user?: string;
  readonly group?: string;
  /** The most that lower layers can get, and not what is in force. */
  readonly ceiling?: boolean;
  /** For the user of this process, with all their groups. */
  readonly caller?: boolean;
}

export interface View {
  readonly site: Site;
  readonly sources: readonly Source[];
  readonly compiled: Compiled;
  readonly callerEnv: LoadOptions["callerEnv"];
}

/** Tells the file's layer from its name, its place and its keys. */
export async function readStandalone(name: string, given: LoadOptions): Promise<Standalone> {
  const file = path.resolve(name);
  const own = path.basename(file) === WORKSPACE_POLICY && truePath(rawPath(file)).exists;
  const folder = own ? truePath(rawPath(path.dirname(file))).path : given.workspace;
  // An admin may well stand in the home folder, which is no workspace.
  const { home } = newSite(given);
  const options = {
    ...given,
    otherTops: [],
    workspace: beneath(folder, home) === undefined ? folder : joinPath(home, "project"),
  };
  if (own && options.workspace === folder)
    return { layer: "workspace", files: await readWorkspaceFiles(options), options };

  const system = file.startsWith(`${layerPaths(given).system}/`);
  const files = await readWithExtended([file], given.folders.home, (one, location) => {
    if (system) requireGuarded(one, location, [0]);
  });
  const admin = system || files.some(({ document }) => ADMIN_KEYS.some((key) => document[key]));
  return { layer: admin ? "admin" : "user", files, options };
}

/** Everyone whom one of the files treats apart. */
export function audiencesOf(...standalones: readonly Standalone[]): Audience[] {
  const documents = standalones.flatMap(({ files }) => files.map(({ document }) => document));
  const keysIn = (tables: readonly (object | undefined)[]): string[] => [
    ...new Set(tables.flatMap((table = {}) => Object.keys(table))),
  ];
  const others = standalones.flatMap(({ over }) => (over ? [...over.admin, ...over.user] : []));
  const tables = [...documents, ...others.map(({ document }) => document)].flatMap((one) => [
    one,
    ...Object.values(one.users ?? {}),
    ...Object.values(one.groups ?? {}),
  ]);
  const accounts: Audience[] = [
    {},
    ...keysIn(documents.map(({ groups }) => groups)).map((group) => ({ group })),
    ...keysIn(documents.map(({ users }) => users)).map((user) => ({ user })),
  ];
  const agents = keysIn(tables.map((table) => table.agents));
  const bounded = standalones.some(({ layer }) => layer === "admin");
  return accounts.flatMap((account) => [
    account,
    ...(bounded ? [{ ...account, ceiling: true }] : []),
    ...agents.map((agent) => ({ ...account, agent })),
  ]);
}

export function describeAudience({ agent, user, group, ceiling }: Audience): string {
  const parts = [group && `group ${group}`, user && `user ${user}`, agent && `agent ${agent}`, ceiling && "ceiling"];
  return parts.filter(Boolean).join(", ");
}

/** Two versions of one file. Either may be a copy under another name, so they share what one of them tells. */
export async function readPair(
  oldName: string,
  newName: string,
  given: LoadOptions,
): Promise<[Standalone, Standalone]> {
  const [before, after] = [await readStandalone(oldName, given), await readStandalone(newName, given)];
  const { layer, options } = [after, before].find((one) => one.layer !== "user") ?? after;
  return [
    { layer, options, files: before.files },
    { layer, options, files: after.files },
  ];
}

export function layersOf(
  { layer, files, options, over }: Standalone,
  { agent, user = "", group, caller }: Audience,
): { files: LayerFiles; options: LoadOptions } {
  const account = caller || over ? undefined : { user, groups: group === undefined ? [] : [group] };
  const presets = agent === undefined ? [] : agentPresets(agent);
  const none = { defaults: presets, admin: [], user: [], workspace: [], trusted: true };
  return { files: { ...none, ...over, [layer]: files }, options: { ...options, agent, account } };
}

export async function viewOf(standalone: Standalone, audience: Audience): Promise<View> {
  const { files, options } = layersOf(standalone, audience);
  const { defaults, admin, user, workspace, ceiling } = await selectSources(files, options);
  const sources = [...defaults, ...admin, ...user, ...workspace, ...(audience.ceiling ? ceiling : [])];
  const site = { ...newSite(options), assumesExistence: true };
  return {
    site,
    sources,
    callerEnv: options.callerEnv,
    compiled: compile(site, sources, options, ownFiles(options, [])),
  };
}
