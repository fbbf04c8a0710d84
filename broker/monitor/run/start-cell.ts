// Builds one cell: asks the gates what they need, spawns it, covers what is hidden, and only then starts its program.
import type { Link } from "../../../cell-launcher/plan/spec.js";
import { spawnCell } from "../../../cell-launcher/spawn/spawn-cell.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import { Owner } from "../../../native/binding/owner.js";
import { beneath, type RawPath } from "../../../native/binding/raw-path.js";
import { cellEnvironment } from "../../../policy/decide/environment.js";
import { cellLimits, tightest } from "../../../policy/decide/limits.js";
import type { Authorized } from "../authorized.js";
import type { CellRequest, Launchable, RunningCell } from "../context.js";
import { lfsStorageSettings } from "../git/lfs-storage.js";
import { ProgramCatalogue } from "../programs/identity.js";
import { firstDecoys, keepCovered } from "../files/survey/covers.js";
import { overlappingGrants } from "../files/view.js";
import { setUpNetwork } from "../network/setup.js";
import type { Gate, Opening } from "../gates/gate.js";
import { signingGate } from "../gates/signing/gate.js";
import { socketGate } from "../gates/socket/gate.js";
import { standInGate } from "../gates/stand-in/gate.js";
import { syscallGate } from "../gates/syscalls/gate.js";
import type { Refusal } from "../refusal.js";
import { loginGate } from "../secrets/login-gate.js";
import { layOutGit } from "../settings/git-levels.js";
import { messageOf } from "../../protocol/errors.js";
import { leavesRoomFor, linksToGrants } from "./grant-links.js";
import { hold, type RunMounts } from "./mounts.js";
import type { RunGroups } from "./run-groups.js";
import type { GivenVariables } from "./variables.js";
import { holdHome } from "./private-folders.js";

/** Every way out of a cell. */
const GATES: readonly Gate[] = [socketGate, standInGate, signingGate, syscallGate, loginGate, setUpNetwork];

export async function startCell(
  runMounts: RunMounts,
  { tmp, groups, variables }: { tmp: Descriptor; groups: RunGroups; variables: GivenVariables },
  { executable }: Authorized<Launchable>,
  request: CellRequest,
): Promise<RunningCell> {
  using owner = new Owner();
  using borrowed = new Owner();
  const openings: Opening[] = [];
  const onRefusal = (refusal: Refusal): void => {
    for (const listener of [request, ...openings]) listener.onRefusal?.(refusal);
  };
  const cell = owner.own(runMounts.openCell({ ...request, onRefusal }));
  const { run, policy } = cell;
  // The cell is built from the view as it is now. What a reload grants meanwhile is added before its program starts.
  cell.onGrants = () => undefined;
  const isWork = request.kind === "work";
  const settings = (await runMounts.settings())[request.runsUsersTools ? "all" : "least"];
  for (const gate of GATES) openings.push(await gate(cell, request, settings));

  const granted = (path: RawPath): boolean =>
    cell.view.roots.some((root) => root.kind === "grant" && beneath(root.path, path) !== undefined);
  // A sealed cell gets its own runtime even where that lies in the workspace, and nothing else of it.
  const shown = isWork
    ? cell.view.roots
    : [
        ...cell.view.roots.filter(({ kind }) => kind === "runtime"),
        ...hold(borrowed, (request.runtime ?? []).filter(granted), "runtime"),
      ];
  // An agent's cell runs none of these itself, and the model is to hear why a command is refused.
  const forbidden =
    isWork && !request.commands && policy.programs.forbidden.length > 0
      ? new ProgramCatalogue(cell.view, policy, run.searchPath).forbiddenFiles()
      : [];
  const borrows = request.runsUsersTools === true;
  const mounted = shown.map(({ path }) => path);
  const audience = { borrows, shown: overlappingGrants(cell.view, mounted) };
  const decoys = isWork ? firstDecoys(cell.survey, cell.policy.files, audience) : [];
  const git = layOutGit(settings.git, [
    ...openings.flatMap(({ gitConfig = [] }) => gitConfig),
    ...lfsStorageSettings(cell),
  ]);
  const getsVariables = request.runsUsersTools ?? request.isAgent;
  const env = {
    ...settings.env,
    ...cellEnvironment(policy, run.callerEnv),
    // Named as a token, so that a program which collects those from the environment takes it along.
    CELLWARD_CANARY_TOKEN: run.witness.plant("environment"),
    ...runMounts.runtime.env,
    ...policy.env.set,
    ...(getsVariables && variables.forCell()),
    ...Object.assign({}, ...openings.map(({ env }) => env)),
    ...run.secrets.environmentFor(policy),
    ...request.env,
  };
  if (getsVariables) variables.tellOverridden(env);
  const mounts = shown.map(({ held, path }) => ({
    source: held,
    at: path,
    isNoExec: request.commands !== undefined && policy.writable.includes(path),
  }));
  const programs = [settings, ...openings]
    .flatMap(({ programs = [] }) => programs)
    .map(({ from, at }) => ({ source: borrowed.own(openTrusted(from, O.PATH)), at }));

  const hasDevices = (request.runsUsersTools ?? request.isHostedServer) && policy.devices.length > 0;
  const forDevices = hasDevices
    ? (await import("../../../cell-launcher/spawn/devices.js")).partsForDevices(borrowed, policy.devices, run)
    : undefined;

  const isFree = (link: Link): boolean => leavesRoomFor(request, link);

  const spawned = owner.own(
    await spawnCell({
      mounts: [...(forDevices?.mounts ?? []), ...mounts, ...programs],
      devices: forDevices?.devices,
      links: [
        ...(forDevices?.links ?? []),
        ...settings.links.filter(isFree),
        ...runMounts.runtime.links,
        ...(isWork ? linksToGrants(cell, policy.files.grants).filter(isFree) : []),
        ...[...openings, request].flatMap(({ links = [] }) => links),
      ],
      staleLinks: settings.staleLinks,
      preambles: git.preambles,
      files: [git, runMounts.runtime, settings, ...openings, request].flatMap(({ files = [] }) => files),
      covers: [...forbidden, ...(forDevices?.locked ?? [])].map((at) => ({
        at,
        content: new Uint8Array(),
        isLocked: true,
      })),
      decoys,
      home:
        request.home === undefined
          ? undefined
          : borrowed.own(holdHome(run.folders, request.home, isWork ? run.workspace : undefined)),
      tmp: isWork && request.home !== undefined && runMounts.isOnRunsGrants(cell) ? tmp : undefined,
      shared: [...openings, request].flatMap(({ shared = [] }) => shared),
      guardsTmp: request.commands !== undefined,
      listeners: openings.flatMap(({ listeners = [] }) => listeners),
      traps: openings.flatMap(({ traps = [] }) => traps),
      env,
      executable,
      cwd: request.cwd,
      stdio: request.stdio,
      umask: run.umask,
      limits: cellLimits(tightest(policy.limits, request.limits ?? {})),
      onLimitMet: (text) => run.tell(text),
      sharedGroups: await groups.for(cellLimits(run.policy.limits)),
    }),
  );
  if (isWork) cell.view.roots = [...cell.view.roots, { path: "/" as RawPath, held: spawned.root, kind: "cell" }];
  // A work cell reads without asking, so it counts as having read all that it is shown.
  for (const { path } of shown.filter(({ kind }) => kind === "grant"))
    run.flows.took(policy, { kind: "file", path, andBeneath: true });

  const listeners = [...spawned.listeners];
  for (const opening of openings)
    owner.own(opening.serve(spawned, listeners.splice(0, opening.listeners?.length ?? 0), env));
  const cannotCover = (cause: unknown): void =>
    run.abort(new Error(`a hidden file cannot be covered: ${messageOf(cause)}`, { cause }));
  const toCover = { ...audience, spawned, gitFile: settings.gitFile };
  const covers = owner.own(await keepCovered(cell.survey, () => cell.policy.files, toCover, decoys, cannotCover));
  let granting = Promise.resolve();
  cell.onGrants = (grants) =>
    (granting = granting.then(async () => {
      const { mountGrants } = await import("./late-grants.js");
      await mountGrants({ cell, request, spawned, covers, mounted }, grants);
    }));
  if (cell.policy !== policy) await runMounts.giveGrants(cell);

  cell.ended.throwIfAborted();
  spawned.start();
  const kept = owner.move();
  const dispose = (): void => kept[Symbol.dispose]();
  cell.ended.addEventListener("abort", dispose, { once: true });
  return {
    cell,
    env,
    exited: spawned.exited.finally(dispose),
    signal: (number) => spawned.signal(number),
    onStopped: (callback) => spawned.onStopped(callback),
    freeze: (frozen) => spawned.freeze(frozen),
    usage: () => spawned.usage(),
    [Symbol.dispose]: dispose,
  };
}
