// Finds the files of each layer, and in them the tables that apply to this user and agent.
import { lstatSync, readdirSync } from "node:fs";
import { userInfo } from "node:os";
import path from "node:path";
import type { Environment, Folders } from "../../broker/protocol/folders.js";
import { SYSTEM_PATH } from "../../broker/protocol/system-path.js";
import { beneath, pathText, type RawPath, rawPath } from "../../native/binding/raw-path.js";
import type { Layer } from "../model/decision.js";
import type { Area } from "../model/policy.js";
import { hostedIds, serverFile } from "./accepted-servers.js";
import type { CheckedFiles } from "./checked-files.js";
import { type Admit, readWithExtended } from "./extends.js";
import { type PolicyFile, requireGuarded } from "./policy-file.js";
import { agentPresets } from "./presets.js";
import { PolicyError } from "./problems.js";
import type { Document } from "./schema.js";
import { type KeyPath, locate, type Source } from "./source.js";
import { truePath } from "./true-path.js";
import { isTrusted } from "./trust.js";

export const SYSTEM_FOLDER = "/etc/cellward";
export const WORKSPACE_POLICY = "cellward.toml";
export const ADMIN_KEYS = ["ceiling", "users", "groups"] as const;

export interface Account {
  readonly user: string;
  readonly groups: readonly string[];
}

export interface LoadOptions {
  readonly workspace: RawPath;
  /**
   * The tops of other projects whose rules hold too, such as the repository around the workspace. The user's and the
   * admin's relative patterns restrict from each, and the cellward.toml of each can tighten.
   */
  readonly otherTops?: readonly RawPath[];
  readonly folders: Folders;
  /** An absolute path, in place of the user's own file. */
  readonly policyFile?: string;
  readonly agent?: string;
  /** For warnings: variables can move credential stores, and name the folders of programs. */
  readonly callerEnv?: Environment;
  /** Git folders outside the workspace that belong to it, such as a linked worktree's. */
  readonly repositoryGrants?: readonly RawPath[];
  /** Spares the schema for files that have passed it before. The admin's are always checked, since the user owns this. */
  readonly checked?: CheckedFiles;
  /** For tests. The files there may belong to whoever runs this. */
  readonly systemFolder?: string;
  /** Whose ceiling applies. Default: this process's. */
  readonly account?: Account;
}

export interface LayerFiles extends Readonly<Record<Layer, readonly PolicyFile[]>> {
  /** Whether the user has agreed to the workspace's files as they are now. */
  readonly trusted: boolean;
  readonly others?: readonly OtherProject[];
  /** Servers of the agent's own settings that the user has agreed to host here. */
  readonly accepted?: readonly PolicyFile[];
}

/** The policy of one of `otherTops`. */
export interface OtherProject {
  readonly top: RawPath;
  readonly files: readonly PolicyFile[];
}

export interface Layers extends Readonly<Record<Layer | "ceiling" | "accepted", readonly Source[]>> {
  /** What the admin leaves to users. */
  readonly open: readonly Area[];
  readonly others: readonly { readonly top: RawPath; readonly sources: readonly Source[] }[];
}

const present = (file: string): boolean => lstatSync(file, { throwIfNoEntry: false }) !== undefined;

/** Where each layer's files are, or would be. */
export function layerPaths(
  options: LoadOptions,
): Record<"system" | "admin" | "dropIns" | "user" | "workspace", string> {
  const system = options.systemFolder ?? SYSTEM_FOLDER;
  return {
    system,
    admin: path.join(system, "policy.toml"),
    dropIns: path.join(system, "policy.d"),
    user: path.resolve(options.policyFile ?? path.join(options.folders.config, "policy.toml")),
    workspace: path.join(pathText(options.workspace), WORKSPACE_POLICY),
  };
}

/** Every file of every layer. */
export function allFiles({ defaults, admin, user, workspace, others = [], accepted = [] }: LayerFiles): PolicyFile[] {
  return [...defaults, ...accepted, ...admin, ...user, ...workspace, ...others.flatMap(({ files }) => files)];
}

function readAdminFiles(options: LoadOptions): Promise<PolicyFile[]> {
  const { system, admin, dropIns } = layerPaths(options);
  const owners = options.systemFolder === undefined ? [0] : [0, process.getuid?.() ?? 0];
  const admit: Admit = (file, location) => requireGuarded(file, location, owners);
  for (const folder of [system, dropIns].filter(present)) admit(folder, truePath(rawPath(folder)));
  const names = present(dropIns) ? readdirSync(dropIns).filter((name) => /^[^.].*\.toml$/.test(name)) : [];
  const files = [...[admin].filter(present), ...names.sort().map((name) => path.join(dropIns, name))];
  return readWithExtended(files, options.folders.home, admit);
}

export function readWorkspaceFiles(options: LoadOptions): Promise<PolicyFile[]> {
  const admit: Admit = (file, location) => {
    if (beneath(options.workspace, location.path) === undefined)
      throw new PolicyError([{ file, message: "a workspace's policy can use only files in the workspace" }]);
  };
  const files = [layerPaths(options).workspace].filter(present);
  return readWithExtended(files, options.folders.home, admit, options.checked);
}

function readAcceptedFiles({ folders, workspace, agent, checked }: LoadOptions): Promise<PolicyFile[]> {
  const scope = agent === undefined ? undefined : { folders, workspace, agent };
  const files = scope ? hostedIds(scope).map((id) => serverFile(scope, id)) : [];
  return readWithExtended(files, folders.home, () => {}, checked);
}

/** `hasUsersFile` is false for a file that is about to be created. */
export async function readLayerFiles(options: LoadOptions, hasUsersFile = true): Promise<LayerFiles> {
  const paths = layerPaths(options);
  const presets = options.agent === undefined ? [] : agentPresets(options.agent);
  const admin = await readAdminFiles(options);
  const own = hasUsersFile && (options.policyFile !== undefined || present(paths.user)) ? [paths.user] : [];
  const user = await readWithExtended(own, options.folders.home, () => {}, options.checked);
  // Naming a project's file with --policy makes it the user's.
  const readProject = async (top: RawPath): Promise<PolicyFile[]> => {
    const project = { ...options, workspace: top };
    const file = rawPath(layerPaths(project).workspace);
    return user.length > 0 && user.at(-1)?.location?.path === truePath(file).path ? [] : readWorkspaceFiles(project);
  };
  const workspace = await readProject(options.workspace);
  const trusted = workspace.length === 0 || isTrusted(options.folders, options.workspace, workspace);
  const others = [];
  for (const top of options.otherTops ?? []) {
    const files = await readProject(top);
    if (files.length > 0) others.push({ top, files });
  }
  return { defaults: presets, admin, user, workspace, trusted, others, accepted: await readAcceptedFiles(options) };
}

/** Groups come from `id`, since they may be in a directory service and not in /etc/group. */
async function currentAccount(): Promise<Account> {
  const { execFileSync } = await import("node:child_process");
  const user = userInfo().username;
  const groups = execFileSync("id", ["-Gnz", "--", user], { encoding: "utf8", env: { PATH: SYSTEM_PATH } });
  return { user, groups: groups.split("\0") };
}

export async function selectSources(files: LayerFiles, options: LoadOptions): Promise<Layers> {
  const { others = [] } = files;
  const misplaced = [...files.user, ...files.workspace, ...others.flatMap((other) => other.files)].flatMap(
    ({ file, document, places }) =>
      ADMIN_KEYS.filter((key) => document[key]).map((key) => {
        return {
          file,
          ...locate(places, key),
          message: `${key}: only the admin's files in ${SYSTEM_FOLDER} can set this`,
        };
      }),
  );
  if (misplaced.length > 0) throw new PolicyError(misplaced);

  type Table = Source & { sections: Omit<Document, "version"> };
  const everyTop = [options.workspace, ...(options.otherTops ?? [])];
  const tables = (layer: Layer, path: KeyPath, pick: (document: Document) => Table["sections"] | undefined): Table[] =>
    files[layer].flatMap(({ file, places, document }) => {
      const sections = pick(document);
      const tops = layer === "workspace" ? undefined : everyTop;
      return sections ? [{ layer, file, places, path, sections, tops }] : [];
    });
  const whole = (layer: Layer): Table[] => tables(layer, [], (document) => document);
  const withAgent = (sources: readonly Source[]): Source[] =>
    sources.flatMap((source) => {
      const { agent = "" } = options;
      const sections = source.sections.agents?.[agent]?.policy;
      return sections ? [source, { ...source, sections, path: [...source.path, "agents", agent, "policy"] }] : [source];
    });

  const admin = whole("admin");
  if (admin.some(({ sections }) => sections.users ?? sections.groups)) {
    const { user, groups } = options.account ?? (await currentAccount());
    const own = <Value>(table: Record<string, Value> = {}, name: string): Value | undefined =>
      Object.hasOwn(table, name) ? table[name] : undefined;
    for (const group of groups.toSorted())
      admin.push(...tables("admin", ["groups", group], (d) => own(d.groups, group)));
    admin.push(...tables("admin", ["users", user], (document) => own(document.users, user)));
  }
  return {
    defaults: withAgent(whole("defaults")),
    // As a workspace's, each has a pin of its own.
    accepted: (files.accepted ?? []).map(({ file, places, document }) => ({
      layer: "workspace",
      file,
      places,
      path: [],
      sections: document,
    })),
    admin: withAgent(admin),
    ceiling: admin.flatMap((table) => {
      const sections = table.sections.ceiling;
      return sections ? [{ ...table, sections, path: [...table.path, "ceiling"] }] : [];
    }),
    open: admin.flatMap(({ sections }) => sections.ceiling?.open ?? []),
    user: withAgent(whole("user")),
    workspace: withAgent(whole("workspace")),
    others: others.map(({ top, files }) => ({
      top,
      sources: withAgent(
        files.map(({ file, places, document }) => ({
          layer: "workspace",
          file,
          places,
          path: [],
          sections: document,
          tops: [top],
        })),
      ),
    })),
  };
}
