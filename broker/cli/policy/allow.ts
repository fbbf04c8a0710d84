// Adds values to a list of the user's policy: all of them, or none if one would have no effect.
import { existsSync } from "node:fs";
import path from "node:path";
import { beneath, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { layerPaths, type LoadOptions } from "../../../policy/language/layers.js";
import { describeProblem, PolicyError } from "../../../policy/language/problems.js";
import { absolutePath, newSite, type Site } from "../../../policy/language/site.js";
import { keyName } from "../../../policy/language/source.js";
import { truePath } from "../../../policy/language/true-path.js";
import { BEYOND_CEILING, type RuleRef } from "../../../policy/model/decision.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { AllowList } from "../../../policy/tooling/allow-lists.js";
import { checkStandalone } from "../../../policy/tooling/check.js";
import { Draft } from "../../../policy/tooling/draft.js";
import { grantHazard, usersPlaces, type UsersPlaces } from "../../../policy/tooling/hazards.js";
import { meansItself } from "../../../policy/tooling/narrowest.js";
import { awaitTurn } from "../../../policy/tooling/replace-file.js";
import { describeRule } from "../../monitor/refusal.js";
import { isCellsOwn } from "../../monitor/remedy/values.js";
import { CellwardError } from "../../protocol/errors.js";
import { visible } from "../../protocol/visible.js";
import { loadOptions } from "../policy-options.js";

export interface Outcome {
  readonly file: string;
  /** The values as they stand in the file. */
  readonly added: readonly string[];
  readonly present: readonly string[];
  /** One line for each value that would have no effect. If there is any, nothing was saved. */
  readonly idle: readonly string[];
  readonly warnings: readonly string[];
}

const NO_WORKSPACE = rawPath("/nonexistent/cellward");
const invalid = (cause: string): CellwardError => new CellwardError("invalid", visible(`${cause}; nothing was added`));

/** A refusal's command may be pasted in any folder. Protections hold only in a workspace, so it is the file's. */
export function optionsFor(list: AllowList, [first = ""]: readonly string[], policy: string | undefined): LoadOptions {
  let load = loadOptions({ policy });
  if (list.holds === "patterns" && path.isAbsolute(first) && beneath(load.workspace, rawPath(first)) === undefined) {
    let folder = path.dirname(first);
    while (!existsSync(`${folder}/`)) folder = path.dirname(folder);
    load = loadOptions({ policy }, folder);
  }
  const holdsHome = beneath(load.workspace, newSite(load).home) !== undefined;
  const { folders, policyFile, callerEnv } = load;
  return holdsHome ? { folders, policyFile, callerEnv, workspace: NO_WORKSPACE } : load;
}

/** In the user's file a relative path would hold in every workspace. A project's own file is shared, and needs one. */
function asWritten(value: string, load: LoadOptions): string {
  if (value === "" || /^[/~$!]/.test(value)) return value;
  if (!meansItself(process.cwd())) throw invalid("the current folder's name would read as a pattern");
  const absolute = path.resolve(value);
  const isProjects = beneath(load.workspace, truePath(rawPath(layerPaths(load).user)).path) !== undefined;
  const inside = isProjects ? beneath(load.workspace, rawPath(absolute)) : undefined;
  return inside === undefined ? absolute : `./${pathText(inside)}`;
}

function checkPlace(site: Site, value: string, writable: boolean, places: UsersPlaces): void {
  const named = absolutePath(site, value);
  const { path: real } = truePath(named);
  if (isCellsOwn(real)) throw invalid(`each cell has its own ${pathText(real)}, so name another folder`);
  // A refusal does not follow the symlinks in a name that a cell chose, so it may have advised this one.
  const hazard = (place: RawPath): string | undefined => grantHazard(place, writable, places);
  if (hazard(real) && !hazard(named))
    throw invalid(`${value} leads to ${pathText(real)}, and ${hazard(real)}. Name that path if you mean it`);
}

function describeObstacle(obstacle: RuleRef | string): string {
  if (typeof obstacle === "string") return obstacle;
  return obstacle.remedy === BEYOND_CEILING && obstacle.file === undefined
    ? BEYOND_CEILING
    : `it is overruled by ${describeRule(obstacle)}`;
}

async function warningsOf(draft: Draft): Promise<string[]> {
  const { warnings } = await checkStandalone({ layer: "user", files: draft.layerFiles(), options: draft.options });
  // An item's number and line change as others are added.
  return warnings.map(({ message }) => message.replace(/\[\d+\]/, "").replace(/:\d+\)/, ")"));
}

/** The position of an error would be in a text that was never saved. */
async function compiledWith(draft: Draft, list: AllowList, item: string): Promise<Policy> {
  try {
    return await draft.policy({ path: list.path, item });
  } catch (error) {
    if (!(error instanceof PolicyError)) throw error;
    const causes = error.problems.map((one) =>
      one.file === draft.file ? one.message.replace(/^\S+\]: /, "") : describeProblem(one),
    );
    throw invalid(`${JSON.stringify(item)} cannot stand in ${keyName(list.path)}: ${causes.join("; ")}`);
  }
}

export async function allow(list: AllowList, values: readonly string[], load: LoadOptions): Promise<Outcome> {
  const site = newSite(load);
  using _turn = await awaitTurn(layerPaths(load).user);
  const draft = await Draft.openUsers(load);
  const server = ["mcp", "servers", list.name];
  if (list.path[0] === "mcp" && draft.valueAt(server) === undefined)
    throw invalid(`${draft.file} has no [${keyName(server)}]; name the file that defines the server with --policy`);

  const meaning = (item: unknown): unknown =>
    list.holds === "places" && typeof item === "string" ? absolutePath(site, item) : item;
  const known = await warningsOf(draft);
  const outcome = { file: draft.file, added: [] as string[], present: [] as string[], idle: [] as string[] };
  let before = await draft.policy();
  for (const given of new Set(values)) {
    const value = list.holds ? asWritten(given, load) : given;
    const policy = await compiledWith(draft, list, value);
    if (list.holds === "places")
      checkPlace(site, value, list.path.at(-1) === "write", usersPlaces(site.home, load.callerEnv));
    const isPresent = ((draft.valueAt(list.path) ?? []) as unknown[]).some((item) => meaning(item) === meaning(value));
    const obstacle = list.obstacle({ site, value, policy, before: isPresent ? undefined : before, name: list.name });
    if (obstacle) outcome.idle.push(`${JSON.stringify(value)} would have no effect: ${describeObstacle(obstacle)}`);
    outcome[isPresent ? "present" : "added"].push(value);
    if (!isPresent) draft.add({ path: list.path, item: value });
    before = policy;
  }
  if (outcome.idle.length > 0 || outcome.added.length === 0) return { ...outcome, warnings: [] };
  const warnings = (await warningsOf(draft)).filter((warning) => !known.includes(warning));
  draft.save();
  return { ...outcome, warnings };
}
