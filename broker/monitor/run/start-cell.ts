// Builds one cell: asks the gates what they need, spawns it, covers what is hidden, and only then starts its program.
import type { CellContents, CellFrame } from "../../../cell-launcher/plan/spec.js";
import type { SandboxLaunch } from "../../../cell-launcher/spawn/bubblewrap.js";
import { spawnCell } from "../../../cell-launcher/spawn/spawn-cell.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { Owner } from "../../../native/binding/owner.js";
import { beneath, type RawPath } from "../../../native/binding/raw-path.js";
import { cellLimits, tightest } from "../../../policy/decide/limits.js";
import type { Authorized } from "../authorized.js";
import type { CellRequest, Launchable, RunningCell } from "../context.js";
import type { SpareSandbox } from "../control/spare-sandbox.js";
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
import type { CellSettings } from "../settings/settings.js";
import { messageOf } from "../../protocol/errors.js";
import { contentsOf } from "./cell-contents.js";
import { hold, type RunMounts } from "./mounts.js";
import type { RunGroups } from "./run-groups.js";
import type { GivenVariables } from "./variables.js";
import { holdHome } from "./private-folders.js";

/** Every way out of a cell. */
const GATES: readonly Gate[] = [socketGate, standInGate, signingGate, syscallGate, loginGate, setUpNetwork];

export async function startCell(
  runMounts: RunMounts,
  {
    tmp,
    groups,
    variables,
    spare,
  }: { tmp: Descriptor; groups: RunGroups; variables: GivenVariables; spare?: SpareSandbox },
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
  // The pipeline has lowered root's capabilities until this first wait. Cellward's own folders may need them.
  const sharedGroups = await groups.for(cellLimits(run.policy.limits));

  const granted = (path: RawPath): boolean =>
    cell.view.roots.some((root) => root.kind === "grant" && beneath(root.path, path) !== undefined);
  // A sealed cell gets its own runtime even where that lies in the workspace, and nothing else of it.
  const shown = isWork
    ? cell.view.roots
    : [
        ...cell.view.roots.filter(({ kind }) => kind === "runtime"),
        ...hold(borrowed, (request.runtime ?? []).filter(granted), "runtime"),
      ];
  const borrows = request.runsUsersTools === true;
  const mounted = shown.map(({ path }) => path);
  const audience = { borrows, shown: overlappingGrants(cell.view, mounted) };
  const mounts = shown.map(({ held, path }) => ({
    source: held,
    at: path,
    isNoExec: request.commands !== undefined && policy.writable.includes(path),
  }));

  const hasDevices = (request.runsUsersTools ?? request.isHostedServer) && policy.devices.length > 0;
  const forDevices = hasDevices
    ? (await import("../../../cell-launcher/spawn/devices.js")).partsForDevices(borrowed, policy.devices, run)
    : undefined;

  const frame: CellFrame = {
    mounts: [...(forDevices?.mounts ?? []), ...mounts],
    devices: forDevices?.devices,
    home:
      request.home === undefined
        ? undefined
        : borrowed.own(holdHome(run.folders, request.home, isWork ? run.workspace : undefined)),
    tmp: isWork && request.home !== undefined && runMounts.isOnRunsGrants(cell) ? tmp : undefined,
    stdio: request.stdio,
    limits: cellLimits(tightest(policy.limits, request.limits ?? {})),
    onLimitMet: (text) => run.tell(text),
    sharedGroups,
  };

  async function prepare(): Promise<{ settings: CellSettings; contents: CellContents }> {
    const settings = (await runMounts.settings())[request.runsUsersTools ? "all" : "least"];
    for (const gate of GATES) openings.push(await gate(cell, request, settings));
    const parts = { cell, policy, request, runtime: runMounts.runtime, variables, settings, openings, forDevices };
    const decoys = isWork ? firstDecoys(cell.survey, cell.policy.files, audience) : [];
    return { settings, contents: { ...contentsOf(parts, borrowed), executable, decoys } };
  }
  // Done while bubblewrap makes the namespaces, which takes about as long.
  let preparing: ReturnType<typeof prepare> | undefined;
  const prepared = (): ReturnType<typeof prepare> => (preparing ??= prepare());
  // Bubblewrap finds devices by their names, which may have changed since.
  const start =
    spare && frame.tmp && !forDevices ? (launch: SandboxLaunch) => spare.start(launch, tmp, run.folders) : undefined;
  const spawned = owner.own(await spawnCell(frame, async () => (await prepared()).contents, start));
  const { settings, contents } = await prepared();
  const { env, decoys = [] } = contents;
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
