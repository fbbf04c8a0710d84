import type { Descriptor } from "../../native/binding/descriptor.js";
import { type RawPath } from "../../native/binding/raw-path.js";
import { INIT, STAGE, stagedTops, topInPrivatePlace, type Tree } from "./layout.js";
import { CELL_HOME, PRIVATE_PLACES, type CellFrame, type DeviceNode } from "./spec.js";

export const HOSTNAME = "cellward";
/** Where covers are made. */
export const COVERS = `${STAGE}/covers` as RawPath;

/** Each namespace is listed, since --unshare-all would silently continue without a user namespace. */
const ISOLATION = [
  ...["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup"],
  ...["--disable-userns", "--cap-drop", "ALL", "--clearenv", "--new-session", "--die-with-parent", "--as-pid-1"],
  ...["--hostname", HOSTNAME, "--chdir", "/", "--proc", "/proc", "--dev", "/dev"],
];

/** A descriptor is passed to bubblewrap and replaced by its number. */
export type Argument = string | Descriptor;

export function stagedAt(path: RawPath): RawPath {
  return topInPrivatePlace(path) ? (`${STAGE}${path}` as RawPath) : path;
}

/** No other mount allows devices. Bubblewrap takes these only by path, so the result is compared with `source` afterwards. */
function device({ at, link }: DeviceNode): Argument[] {
  return ["--dev-bind", at, at, ...(link ? ["--symlink", at, link] : [])];
}

export function bubblewrapArguments(spec: CellFrame, trees: readonly Tree[], init: Descriptor): Argument[] {
  const size = spec.limits.memoryBytes ? ["--size", String(spec.limits.memoryBytes)] : [];
  const backing = new Map([
    [CELL_HOME, spec.home],
    ["/tmp" as RawPath, spec.tmp],
  ]);
  const privatePlace = (place: RawPath): Argument[] => {
    const folder = backing.get(place);
    return folder ? ["--bind-fd", folder, place] : ["--perms", "0700", ...size, "--tmpfs", place];
  };
  // The folders that lead to a staged mount get a read-only file system, so that the cell cannot rename them.
  const parentFolders = stagedTops(trees).filter((top) => !trees.some(({ at }) => at === top));
  return [
    ...ISOLATION,
    ...["--ro-bind-fd", init, INIT, "--tmpfs", COVERS],
    ...parentFolders.flatMap((top) => ["--tmpfs", stagedAt(top)]),
    ...(spec.devices ?? []).flatMap(device),
    ...PRIVATE_PLACES.flatMap(privatePlace),
  ];
}
