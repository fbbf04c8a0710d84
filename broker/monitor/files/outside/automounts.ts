// Looking a name up in an autofs mount has the host mount it. That can ask a name server for a name that a cell chose,
// as in /net/NAME, and blocks until it is done.
import { readFileSync } from "node:fs";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";

/** Gives the test of whether a true path lies in autofs, and not in or on the way to what is mounted there already. */
export function automountsIn(table = readFileSync("/proc/self/mountinfo", "latin1")): (path: RawPath) => boolean {
  // Of two mounts at one place, the later is on top.
  const isAutofsAt = new Map<RawPath, boolean>();
  for (const [, escaped = "", type] of table.matchAll(/^(?:[^ \n]+ ){4}([^ \n]+) .*? - ([^ \n]+) /gm)) {
    const at = escaped.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(parseInt(code, 8)));
    isAutofsAt.set(at as RawPath, type === "autofs");
  }
  const innermostFirst = [...isAutofsAt].sort(([a], [b]) => b.length - a.length);
  return (path) => {
    const [, isInAutofs = false] = innermostFirst.find(([at]) => beneath(at, path) !== undefined) ?? [];
    return isInAutofs && !innermostFirst.some(([at, isAutofs]) => !isAutofs && beneath(path, at) !== undefined);
  };
}
