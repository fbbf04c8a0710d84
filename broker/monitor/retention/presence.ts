// Tells a workspace that was deleted from one that is only out of reach. Any doubt counts as out of reach.
import { closeSync, lstatSync, openSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { errnoOf } from "../../../native/binding/errno.js";
import { O } from "../../../native/binding/open.js";
import { beneath, parentPath, pathBytes, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { readMounts } from "../files/outside/mount-table.js";

export interface FileSystem {
  readonly mountPoint: RawPath;
  /** Of the folder that is mounted there. It holds no device number, since those can change at a boot. */
  readonly identity: string;
  /** Until the next boot, the device number tells file systems apart that are alike in all else. */
  readonly device: { readonly boot: string; readonly number: string };
}

export type Presence = "present" | "deleted" | "unreachable";

const ENOKEY = 126;

/** Of a true path, which need not exist. */
export function fileSystemOf(path: RawPath): FileSystem {
  const [mountPoint, type] = readMounts().find(([at]) => beneath(at, path) !== undefined) ?? [rawPath("/"), ""];
  const { dev, ino, birthtimeNs } = statSync(pathBytes(mountPoint), { bigint: true });
  const device = { boot: readFileSync("/proc/sys/kernel/random/boot_id", "latin1").trim(), number: `${dev}` };
  // What was in a tmpfs does not outlast a boot, so the next one in its place counts as the same.
  return { mountPoint, identity: type === "tmpfs" ? type : `${type} ${ino} ${birthtimeNs}`, device };
}

function isSame(now: FileSystem, last: FileSystem): boolean {
  const isOtherDevice = now.device.boot === last.device.boot && now.device.number !== last.device.number;
  return now.mountPoint === last.mountPoint && now.identity === last.identity && !isOtherDevice;
}

/** `last` is the file system on which the workspace was last seen. */
export function presenceOf(workspace: RawPath, last: FileSystem | undefined, home: string): Presence {
  try {
    let nearest = workspace;
    while (!exists(nearest)) nearest = parentPath(nearest);
    if (nearest === workspace) return "present";
    // A folder on the way may have been replaced by a link to another disk.
    if (rawPath(realpathSync.native(pathBytes(nearest), "buffer")) !== nearest || isLocked(nearest))
      return "unreachable";
    const isMounted = last ? isSame(fileSystemOf(nearest), last) : isOrdinaryFolder(nearest, home);
    return isMounted ? "deleted" : "unreachable";
  } catch (error) {
    if (errnoOf(error) === undefined) throw error;
    return "unreachable";
  }
}

/** Throws for any failure but ENOENT. */
function exists(path: RawPath): boolean {
  try {
    lstatSync(pathBytes(path));
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return false;
    throw error;
  }
}

/** In an encrypted folder whose key is absent, every name seems missing. Only making a file, here a nameless one, tells. */
function isLocked(folder: RawPath): boolean {
  try {
    closeSync(openSync(pathBytes(folder), O.TMPFILE | O.DIRECTORY | O.WRONLY, 0o600));
    return false;
  } catch (error) {
    return errnoOf(error) === ENOKEY;
  }
}

/** With no record to go by: an empty folder may be a mount point, and elsewhere mount points come and go with their disks. */
function isOrdinaryFolder(folder: RawPath, home: string): boolean {
  const tops = [realpathSync.native(home), "/tmp", "/var/tmp"];
  return tops.some((top) => beneath(rawPath(top), folder) !== undefined) && readdirSync(pathBytes(folder)).length > 0;
}
