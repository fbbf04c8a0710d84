// Collects what goes into a cell: the user's settings, what each gate needs, the variables and the decoys.
import type { CellContents, Link } from "../../../cell-launcher/plan/spec.js";
import type { partsForDevices } from "../../../cell-launcher/spawn/devices.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import type { Owner } from "../../../native/binding/owner.js";
import { cellEnvironment } from "../../../policy/decide/environment.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Cell, CellRequest } from "../context.js";
import type { Opening } from "../gates/gate.js";
import { lfsStorageSettings } from "../git/lfs-storage.js";
import { ProgramCatalogue } from "../programs/identity.js";
import { layOutGit } from "../settings/git-levels.js";
import type { CellSettings } from "../settings/settings.js";
import { leavesRoomFor, linksToGrants } from "./grant-links.js";
import type { RunMounts } from "./mounts.js";
import type { GivenVariables } from "./variables.js";

export interface CellParts {
  readonly cell: Cell;
  /** The cell's policy when its start began. */
  readonly policy: Policy;
  readonly request: CellRequest;
  readonly runtime: RunMounts["runtime"];
  readonly variables: GivenVariables;
  readonly settings: CellSettings;
  readonly openings: readonly Opening[];
  readonly forDevices: ReturnType<typeof partsForDevices> | undefined;
}

function environmentOf(parts: CellParts): Record<string, string> {
  const { cell, policy, request, runtime, variables, settings, openings } = parts;
  const { run } = cell;
  const getsVariables = request.runsUsersTools ?? request.isAgent;
  const env = {
    ...settings.env,
    ...cellEnvironment(policy, run.callerEnv),
    // Named as a token, so that a program which collects those from the environment takes it along.
    CELLWARD_CANARY_TOKEN: run.witness.plant("environment"),
    ...runtime.env,
    ...policy.env.set,
    ...(getsVariables && variables.forCell()),
    ...Object.assign({}, ...openings.map(({ env }) => env)),
    ...run.secrets.environmentFor(policy),
    ...request.env,
  };
  if (getsVariables) variables.tellOverridden(env);
  return env;
}

/** `borrowed` gets the descriptors, which are needed until the cell is spawned. */
export function contentsOf(parts: CellParts, borrowed: Owner): Omit<CellContents, "executable" | "decoys"> {
  const { cell, policy, request, runtime, settings, openings, forDevices } = parts;
  const isWork = request.kind === "work";
  // An agent's cell runs none of these itself, and the model is to hear why a command is refused.
  const forbidden =
    isWork && !request.commands && policy.programs.forbidden.length > 0
      ? new ProgramCatalogue(cell.view, policy, cell.run.searchPath).forbiddenFiles()
      : [];
  const git = layOutGit(settings.git, [
    ...openings.flatMap(({ gitConfig = [] }) => gitConfig),
    ...lfsStorageSettings(cell),
  ]);
  const isFree = (link: Link): boolean => leavesRoomFor(request, link);
  return {
    programs: [settings, ...openings]
      .flatMap(({ programs = [] }) => programs)
      .map(({ from, at }) => ({ source: borrowed.own(openTrusted(from, O.PATH)), at })),
    links: [
      ...(forDevices?.links ?? []),
      ...settings.links.filter(isFree),
      ...runtime.links,
      ...(isWork ? linksToGrants(cell, policy.files.grants).filter(isFree) : []),
      ...[...openings, request].flatMap(({ links = [] }) => links),
    ],
    staleLinks: settings.staleLinks,
    preambles: git.preambles,
    files: [git, runtime, settings, ...openings, request].flatMap(({ files = [] }) => files),
    covers: [...forbidden, ...(forDevices?.locked ?? [])].map((at) => ({
      at,
      content: new Uint8Array(),
      isLocked: true,
    })),
    shared: [...openings, request].flatMap(({ shared = [] }) => shared),
    guardsTmp: request.commands !== undefined,
    listeners: openings.flatMap(({ listeners = [] }) => listeners),
    traps: openings.flatMap(({ traps = [] }) => traps),
    env: environmentOf(parts),
    cwd: request.cwd,
    umask: cell.run.umask,
  };
}
