// Landlock backs up the read-only mounts, and is the kernel's only protection for the host's FIFOs and sockets. Reading
// is not restricted: the view holds nothing that the cell may not read.
import { beneath, type RawPath } from "../../native/binding/raw-path.js";
import { PRIVATE_PLACES, type CellSpec } from "./spec.js";
import type { Step } from "./steps.js";

/** The ABI that each use needs. Version 1 is left unused: it forbids every rename between folders, even in /tmp. */
export const LANDLOCK_SINCE = { writes: 2, truncation: 3, scopes: 6, unixSockets: 9 } as const;

const WRITE_FILE = 1 << 1;
/** From REMOVE_DIR to REFER: removing, making and moving names. */
const CHANGE_NAMES = 0b11_1111_1111 << 4;
const MAKE_SOCKET = 1 << 9;
const TRUNCATE = 1 << 14;
/** Concerns only sockets that were made outside the cell. */
const RESOLVE_UNIX = 1 << 16;
const SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11;

/** How cell-init names the cell's terminal, which lies on the host's /dev/pts. */
const TERMINAL = "/proc/self/fd/1";

/**
 * Whether the cell may connect to any socket in this private place. A rule reaches into whatever is mounted beneath its
 * folder, so a place with host files loses the sockets of sibling cells.
 */
export function opensSocketsIn(spec: Pick<CellSpec, "mounts" | "guardsTmp">, place: RawPath): boolean {
  return !(spec.guardsTmp && place === "/tmp") && spec.mounts.every(({ at }) => beneath(place, at) === undefined);
}

export function landlockSteps(
  spec: Pick<CellSpec, "mounts" | "listeners" | "stdio" | "guardsTmp">,
  abi: number,
): Step[] {
  if (abi < LANDLOCK_SINCE.writes) return [];
  const write = WRITE_FILE | (abi >= LANDLOCK_SINCE.truncation ? TRUNCATE : 0);
  const connect = abi >= LANDLOCK_SINCE.unixSockets ? RESOLVE_UNIX : 0;
  const rules: [path: string, rights: number][] = [
    ...PRIVATE_PLACES.map((place): [string, number] => {
      if (spec.guardsTmp && place === "/tmp") return [place, write | (CHANGE_NAMES & ~MAKE_SOCKET)];
      return [place, write | CHANGE_NAMES | (opensSocketsIn(spec, place) ? connect : 0)];
    }),
    // It holds only what bubblewrap has put there. Requests to devices are bounded by the seccomp filter.
    ["/dev", write],
    ["/proc", write],
    [TERMINAL, spec.stdio.terminal ? write : 0],
    ...spec.listeners.flatMap((listener): [string, number][] =>
      listener.kind === "unix" ? [[listener.path, connect]] : [],
    ),
  ];
  return [
    ["landlock", write | CHANGE_NAMES | connect, abi >= LANDLOCK_SINCE.scopes ? SCOPE_ABSTRACT_SOCKETS_AND_SIGNALS : 0],
    ...rules.filter(([, rights]) => rights !== 0).map((rule): Step => ["rule", ...rule]),
  ];
}
