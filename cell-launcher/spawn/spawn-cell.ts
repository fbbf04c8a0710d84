// Builds a cell in four stages: bubblewrap makes the namespaces, the monitor fills the new root, cell-join finishes the
// view from outside, and cell-init adds the filters. No untrusted code runs before all four have succeeded.
import { writeFileSync } from "node:fs";
import { CellwardError, messageOf } from "../../broker/protocol/errors.js";
import { visiblePath } from "../../broker/protocol/visible.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { unless } from "../../native/binding/errno.js";
import { O, racyPathOf, tryOpenBeneath } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { Process } from "../../native/binding/process.js";
import { identityOf, statusOf } from "../../native/binding/status.js";
import { finishingSteps } from "../plan/join-steps.js";
import { checkPlace, layOut, stagedTops, type Layout, type Tree } from "../plan/layout.js";
import { controllersFor, rlimitSteps } from "../plan/limits.js";
import type { CellContents, CellFrame, CellSpec, LateMounts, Mount, SpawnedCell } from "../plan/spec.js";
import { encodeSteps } from "../plan/steps.js";
import { launchSandbox, startBubblewrap } from "./bubblewrap.js";
import { requireSeccomp } from "./features.js";
import { initSteps } from "./init-steps.js";
import { Namespaces } from "./namespaces.js";
import { descriptorOf } from "./native-program.js";
import { plant, plantMountPoint, plantPreamble, removeStaleLink, restoreAccess } from "./plant.js";
import { buildSkeleton } from "./skeleton.js";
import { superviseCell } from "./supervise.js";
import { usageOf } from "./usage.js";

const OOM_SCORE = "500";

function populatePrivatePlaces(root: Descriptor, layout: Layout, spec: CellSpec): void {
  const { shared = [], staleLinks = [], preambles = [] } = spec;
  for (const top of layout.staged) {
    const type = layout.mounts.find(({ at }) => at === top)?.source.type ?? "directory";
    plantMountPoint(root, top, type === "directory" ? type : "file");
  }
  for (const link of staleLinks) removeStaleLink(root, link);
  for (const entry of layout.planted) plant(root, entry);
  for (const file of preambles) if (!layout.planted.some(({ at }) => at === file.at)) plantPreamble(root, file);
  for (const folder of shared.flatMap(({ from, at }) => [from, at])) plantMountPoint(root, folder, "directory");
}

/** A mount inside another is not made, since its mount point would lie in an untrusted tree. It must be there already. */
function checkShown(root: Descriptor, { source, at }: Tree): void {
  const found = tryOpenBeneath(root, at.slice(1), O.PATH);
  using shown = typeof found === "number" ? undefined : found;
  if (!shown || identityOf(statusOf(shown)) !== identityOf(source))
    throw new CellwardError("object-changed", `${visiblePath(at)} is not the object that was granted`);
}

function fetchListener(init: Process, fd: number): Descriptor {
  try {
    return init.copyDescriptor(fd);
  } catch (error) {
    throw new CellwardError("unavailable", `cannot take the cell's seccomp listener: ${messageOf(error)}`);
  }
}

function treeOf({ source, ...mount }: Mount): Tree {
  const tree = { ...mount, source: { path: racyPathOf(source), ...statusOf(source) } };
  checkPlace(tree);
  return tree;
}

async function build(
  frame: CellFrame,
  contents: () => CellContents | Promise<CellContents>,
  start: typeof startBubblewrap,
): Promise<SpawnedCell> {
  requireSeccomp();
  const asRoot = process.getuid?.() === 0;
  const trees = frame.mounts.map(treeOf);
  for (const folder of [frame.home, frame.tmp]) if (folder) restoreAccess(folder);

  using groupOwner = new Owner();
  const controllers = controllersFor(frame.limits);
  const groups =
    controllers.length > 0
      ? groupOwner.own(new (await import("./cgroups.js")).ControlGroups(frame.sharedGroups))
      : undefined;
  for (const controller of controllers) groups?.limit(controller, frame.limits);
  const rlimits = rlimitSteps(frame.limits, groups?.controllers ?? [], asRoot);

  using owner = new Owner();
  const sandbox = owner.own(launchSandbox(frame, trees, start));
  const heldUntilExit = groupOwner.move();
  const gone = sandbox.process.ended.then(() => {
    using _released = heldUntilExit;
    for (const text of groups?.limitsMet() ?? []) frame.onLimitMet?.(text);
  });
  const spec = { ...(await contents()), ...frame };
  const programs = (spec.programs ?? []).map(treeOf);
  const [misplaced] = stagedTops(programs);
  if (misplaced) throw new CellwardError("invalid", `no program can be mounted in ${visiblePath(misplaced)}`);
  const layout = layOut([...trees, ...programs], spec);
  writeFileSync(sandbox.plan.fd, encodeSteps(initSteps(spec, rlimits)));
  // If this is lost, cell-init exits, and the next step reports why.
  if (!sandbox.channel.send("prepare", 0, frame.stdio.streams)) sandbox.channel[Symbol.dispose]();

  const receive = async (): Promise<Descriptor> => descriptorOf(await sandbox.expect("descriptor"));
  const init = new Process(await receive());
  owner.defer(() => init.kill());
  const root = owner.own(await receive());
  const namespaces = owner.own(new Namespaces(owner.own(await receive()), owner.own(await receive())));

  // When the machine runs out of memory, the kernel is to pick a cell and not the monitor.
  unless(["EACCES", "EPERM", "EROFS"], () => writeFileSync(`/proc/${init.racyPid()}/oom_score_adj`, OOM_SCORE));
  buildSkeleton(root, layout);
  populatePrivatePlaces(root, layout, spec);
  const { descriptors: listeners, missed } = await namespaces.join(finishingSteps(layout, spec, asRoot));
  for (const listener of listeners) owner.own(listener);
  const absent = layout.covers[missed[0] ?? -1];
  if (absent) throw new CellwardError("invalid", `${visiblePath(absent.at)} cannot be added to a host folder`);
  for (const mount of layout.implied) checkShown(root, mount);
  for (const { source, at } of spec.devices ?? []) checkShown(root, { at, source: { path: at, ...statusOf(source) } });
  const uncovered = await namespaces.cover(spec.covers);

  // The first "prepare" told cell-init to read its plan. This one says that the view is complete.
  sandbox.channel.send("prepare");
  const listener = (await sandbox.expect("ready")).value;
  const notifications = owner.own(listener < 0 ? undefined : fetchListener(init, listener));
  await groups?.admit(() => init.racyPid());

  const held = owner.move();
  let late: Promise<LateMounts> | undefined;
  return {
    root,
    notifications,
    listeners,
    uncovered,
    ...superviseCell(sandbox.channel, Promise.all([init.ended, gone])),
    usage: usageOf(root, sandbox.process),
    cover: (covers) => namespaces.cover(covers),
    replace: (at, by) => namespaces.replace(at, by),
    restore: (replaced) => namespaces.restore(replaced),
    lateMounts: () =>
      (late ??= import("./late-mounts.js").then(({ RunningView }) => new RunningView(root, namespaces, layout, spec))),
    tcpSocket: (host) => namespaces.tcpSocket(host),
    [Symbol.dispose]: () => held[Symbol.dispose](),
  };
}

/** `contents` is called once bubblewrap is at work. Without it, `frame` is the whole spec. `start` may give a sandbox that was started earlier. */
export function spawnCell(spec: CellSpec): Promise<SpawnedCell>;
export function spawnCell(
  frame: CellFrame,
  contents: () => Promise<CellContents>,
  start?: typeof startBubblewrap,
): Promise<SpawnedCell>;
export async function spawnCell(
  frame: CellFrame,
  contents?: () => Promise<CellContents>,
  start: typeof startBubblewrap = startBubblewrap,
): Promise<SpawnedCell> {
  try {
    return await build(frame, contents ?? (() => frame as CellSpec), start);
  } catch (error) {
    const [{ diagnose }, { examineHost }] = await Promise.all([
      import("../doctor/diagnose.js"),
      import("../doctor/host.js"),
    ]);
    const found = diagnose(messageOf(error), examineHost());
    if (!found) throw error;
    throw new CellwardError("unavailable", `no cell can start: ${found.cause}. Fix: ${found.fix}`, { cause: error });
  }
}
