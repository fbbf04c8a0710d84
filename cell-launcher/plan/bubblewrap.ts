import type { Descriptor } from "../../native/binding/descriptor.js";
import { type RawPath } from "../../native/binding/raw-path.js";
import { INIT, STAGE, topInPrivatePlace, type Layout, type Tree } from "./layout.js";
import { CELL_HOME, PRIVATE_PLACES, type CellSpec, type DeviceNode, type GeneratedFile, type Link } from "./spec.js";

export const HOSTNAME = "cellward";
/** Where covers are made. */
export const COVERS = `${STAGE}/covers` as RawPath;

/** Each namespace is listed, since --unshare-all would silently continue without a user namespace. */
const ISOLATION = [
  ...["--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup"],
  ...["--disable-userns", "--cap-drop", "ALL", "--clearenv", "--new-session", "--die-with-parent", "--as-pid-1"],
  ...["--hostname", HOSTNAME, "--chdir", "/", "--proc", "/proc", "--dev", "/dev"],
];

/** A descriptor is passed to bubblewrap and replaced by its number. Bytes are first put into a new memory file. */
export type Argument = string | Descriptor | Uint8Array;

export function stagedAt(path: RawPath): RawPath {
  return topInPrivatePlace(path) ? (`${STAGE}${path}` as RawPath) : path;
}

function mountPoint({ at, source }: Tree): Argument[] {
  return source.type === "directory" ? ["--dir", stagedAt(at)] : build({ at, content: "" });
}

function build(entry: Link | GeneratedFile): Argument[] {
  const at = stagedAt(entry.at);
  if ("target" in entry) return ["--symlink", entry.target, at];
  return ["--perms", entry.executable ? "0555" : "0444", "--file", Buffer.from(entry.content), at];
}

/** No other mount allows devices. Bubblewrap takes these only by path, so the result is compared with `source` afterwards. */
function device({ at, link }: DeviceNode): Argument[] {
  return ["--dev-bind", at, at, ...(link ? ["--symlink", at, link] : [])];
}

export function bubblewrapArguments(spec: CellSpec, layout: Layout, init: Descriptor): Argument[] {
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
  const parentFolders = layout.staged.filter((top) => !layout.mounts.some(({ at }) => at === top));
  return [
    ...ISOLATION,
    ...["--ro-bind-fd", init, INIT, "--tmpfs", COVERS],
    ...parentFolders.flatMap((top) => ["--tmpfs", stagedAt(top)]),
    ...layout.mounts.flatMap(mountPoint),
    ...layout.built.flatMap(build),
    ...(spec.devices ?? []).flatMap(device),
    ...PRIVATE_PLACES.flatMap(privatePlace),
    ...["--chmod", "0000", STAGE],
  ];
}
