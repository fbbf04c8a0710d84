import { readFileSync } from "node:fs";
import type { RawPath } from "../../../../native/binding/raw-path.js";

/** Each mount point with the type of its file system, the longest path first. */
export function readMounts(table = readFileSync("/proc/self/mountinfo", "latin1")): [at: RawPath, type: string][] {
  // Of two mounts at one place, the later is on top.
  const typeAt = new Map<RawPath, string>();
  for (const [, escaped = "", type = ""] of table.matchAll(/^(?:[^ \n]+ ){4}([^ \n]+) .*? - ([^ \n]+) /gm)) {
    const at = escaped.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(parseInt(code, 8)));
    typeAt.set(at as RawPath, type);
  }
  return [...typeAt].sort(([a], [b]) => b.length - a.length);
}
