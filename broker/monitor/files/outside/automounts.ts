// Looking a name up in an autofs mount has the host mount it. That can ask a name server for a name that a cell chose,
// as in /net/NAME, and blocks until it is done.
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import { readMounts } from "./mount-table.js";

/** Gives the test of whether a true path lies in autofs, and not in or on the way to what is mounted there already. */
export function automountsIn(table?: string): (path: RawPath) => boolean {
  const innermostFirst = readMounts(table).map(([at, type]) => [at, type === "autofs"] as const);
  return (path) => {
    const [, isInAutofs = false] = innermostFirst.find(([at]) => beneath(at, path) !== undefined) ?? [];
    return isInAutofs && !innermostFirst.some(([at, isAutofs]) => !isAutofs && beneath(path, at) !== undefined);
  };
}
