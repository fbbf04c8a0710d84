// How the layers combine: the defaults, the admin's and the user's files add up, an untrusted workspace and the projects
// around it can only tighten that, and the admin's ceiling bounds the whole.
import { sha256 } from "../../broker/protocol/digest.js";
import { CellwardError } from "../../broker/protocol/errors.js";
import { visiblePath } from "../../broker/protocol/visible.js";
import { beneath } from "../../native/binding/raw-path.js";
import type { FileRules } from "../model/files.js";
import type { Policy } from "../model/policy.js";
import { adminAreas, underCeiling } from "./ceiling.js";
import { compile, type Compiled } from "./compile.js";
import { ownFiles } from "./compile-files.js";
import { allFiles, type LayerFiles, layerPaths, type LoadOptions, readLayerFiles, selectSources } from "./layers.js";
import { describeProblem, PolicyError } from "./problems.js";
import { checkPlaces, newSite } from "./site.js";
import type { Source } from "./source.js";
import { stricterOf, tightenOnly } from "./untrusted.js";
import { writablePlaces } from "./writable.js";

export type { LoadOptions } from "./layers.js";

export async function compileLayers(files: LayerFiles, options: LoadOptions): Promise<Policy> {
  const { workspace } = options;
  const site = newSite(options);
  if (beneath(workspace, site.home) !== undefined) {
    const cause = `the workspace ${visiblePath(workspace)} is or contains your home folder`;
    throw new CellwardError("refused", `${cause}; start in a project's folder, or name one with --workspace`);
  }
  const layers = await selectSources(files, options);
  const all = allFiles(files);
  const sources = all.flatMap(({ file, location }) => (location ? [file] : []));
  const own = ownFiles(options, sources);
  const quiet = { ...site, warnings: [] };

  // Accepted servers come early, so that any policy's server of the same name replaces them.
  const believed = [
    ...layers.defaults,
    ...layers.accepted,
    ...layers.admin,
    ...layers.user,
    ...(files.trusted ? layers.workspace : []),
  ];
  const base = compile(site, believed, options, own);
  const compileWith = (more: readonly Source[]): Compiled => compile(quiet, [...believed, ...more], options, own);
  let compiled = base;
  if (!files.trusted) {
    const { met, idle } = tightenOnly(base, layers.workspace, compileWith);
    const message = `it is not trusted, so what it widens has no effect (${idle.join(", ")}). Read it, then run \`cellward policy trust\``;
    if (idle.length > 0) site.warnings.push({ file: layerPaths(options).workspace, message });
    compiled = met;
  }
  for (const { top, sources } of layers.others) {
    const { met, idle } = tightenOnly(base, sources, compileWith);
    const message = `it is not the workspace's own, so what it widens has no effect (${idle.join(", ")}). To use it, add --workspace ${visiblePath(top)}`;
    // A throw-away copy has the same file as its original, and one warning is enough.
    const isNested = beneath(top, workspace) !== undefined || beneath(workspace, top) !== undefined;
    if (idle.length > 0 && isNested)
      site.warnings.push({ file: layerPaths({ ...options, workspace: top }).workspace, message });
    compiled = stricterOf(compiled, met);
  }
  let filesCeiling: FileRules | undefined;
  if (files.admin.length > 0) {
    const ceiling = compile(quiet, [...layers.defaults, ...layers.admin, ...layers.ceiling], options, own);
    if (!layers.open.includes("files")) filesCeiling = ceiling.files;
    const { met, cut } = underCeiling(compiled, ceiling, layers.open);
    const message = `what goes beyond the admin's ceiling has no effect (${cut.map((area) => `[${area}]`).join(", ")})`;
    if (cut.length > 0) site.warnings.push({ file: layerPaths(options).system, message });
    compiled = met;
  }
  const grants = [compiled, ...compiled.mcp.map(({ running }) => running)].flatMap((one) => one.files.grants);
  checkPlaces(site, grants, files.user);
  if (site.errors.length > 0) throw new PolicyError(site.errors);

  const inputs = [all.map(({ digest }) => digest), files.trusted, options.agent, workspace, options.otherTops, grants];
  const version = sha256(JSON.stringify(inputs)).slice(0, 16);
  const writable = writablePlaces(workspace, grants);
  return {
    ...compiled,
    files: { ...compiled.files, outside: { ceiling: filesCeiling } },
    version,
    workspace,
    sources,
    writable,
    adminAreas: files.admin.length > 0 ? adminAreas(layers) : [],
    warnings: site.warnings.map(describeProblem),
  };
}

/** `options.workspace` is a true path. */
export async function loadPolicy(options: LoadOptions): Promise<Policy> {
  return compileLayers(await readLayerFiles(options), options);
}
