// What /proc says about a native client, which reports nothing about itself.
import { readlinkSync, readSync } from "node:fs";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { unless } from "../../../native/binding/errno.js";
import { O, openInRoot, openTrusted } from "../../../native/binding/open.js";
import { foldersUpTo, pathBytes, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { RunPaths } from "./messages.js";
import { identityAt, NAMESPACES, placesOf } from "./sockets.js";

/** Whether the process runs the file with the identity `program`, and sees this one's processes and network. */
export function isClientBesideUs(pid: number, program: string): boolean {
  const shares = (name: string): boolean => identityAt(`/proc/${pid}/${name}`) === identityAt(`/proc/self/${name}`);
  return program !== "" && identityAt(`/proc/${pid}/exe`) === program && NAMESPACES.every(shares);
}

export const folderOf = (pid: number): string => readlinkSync(`/proc/${pid}/cwd`);

/**
 * Whether the request's names lead to the same objects for the process as for this one, and so do the folders in which
 * the workspace was looked for. Throws if a name leads nowhere, or through /proc as /dev/stdin does.
 */
export function seesSameFiles(pid: number, request: RunPaths, cwd: RawPath): boolean {
  using root = openTrusted(`/proc/${pid}/root` as RawPath, O.PATH | O.DIRECTORY);
  const named = placesOf(request).flatMap((place) => (place === undefined ? [] : rawPath(place)));
  const isSame = (place: RawPath): boolean => {
    using theirs = openInRoot(root, place, O.PATH);
    return identityAt(theirs.magicLink) === identityAt(pathBytes(place));
  };
  const places = new Set([...named, ...foldersUpTo("/" as RawPath, cwd)]);
  return identityAt(`/proc/${pid}/cwd`) === identityAt(pathBytes(cwd)) && [...places].every(isSame);
}

export interface JobState {
  readonly parent: number;
  readonly group: number;
  /** The device number of its controlling terminal, or 0. */
  readonly terminal: number;
  /** The process group that has that terminal's keys. */
  readonly foreground: number;
}

/** `stat` is a process's open /proc/PID/stat, which never comes to describe another. Undefined once it has ended. */
export function jobStateOf(stat: Descriptor): JobState | undefined {
  const bytes = Buffer.alloc(1024);
  const text = bytes.toString("latin1", 0, unless(["ESRCH"], () => readSync(stat.fd, bytes, 0, bytes.length, 0)) ?? 0);
  const [state, parent, group, , terminal, foreground] = text.slice(text.lastIndexOf(")") + 2).split(" ");
  if (!state || "ZX".includes(state)) return undefined;
  return { parent: Number(parent), group: Number(group), terminal: Number(terminal), foreground: Number(foreground) };
}
