// Identifies a process in stored records, so that another process can later tell whether it is still alive.
import { existsSync, readFileSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";

const START_TIME_FIELD = 19;

/** The process id, its start time and the boot id, so that a reused id does not match. Undefined if it has exited. */
export function processMark(pid: number = process.pid): string | undefined {
  const stat = unless(["ENOENT", "ESRCH"], () => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (!fields || fields[0] === "Z") return undefined;
  return `${pid} ${fields[START_TIME_FIELD]} ${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()}`;
}

export function isAlive(mark: string): boolean {
  return processMark(Number.parseInt(mark)) === mark;
}

/** `isAlive` for many marks, all of which were made before the first call. It looks at each process id once. */
export function rememberingIsAlive(): (mark: string) => boolean {
  const marks = new Map<number, string | undefined>();
  return (mark) => {
    const pid = Number.parseInt(mark);
    if (!marks.has(pid)) marks.set(pid, existsSync(`/proc/${pid}`) ? processMark(pid) : undefined);
    return marks.get(pid) === mark;
  };
}
