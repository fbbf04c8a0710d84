// What cell-join does in a cell's namespaces.
import { CellwardError } from "../../broker/protocol/errors.js";
import { joinPath, pathBytes, type RawPath } from "../../native/binding/raw-path.js";
import type { LoopbackHost } from "../../native/binding/tcp.js";
import { COVERS, stagedAt } from "./bubblewrap.js";
import { STAGE, type Layout, type Tree } from "./layout.js";
import { PRIVATE_PLACES, type CellSpec, type Cover, type Listener } from "./spec.js";
import { type Step, type Word } from "./steps.js";

const [AF_UNIX, AF_INET, AF_INET6] = [1, 2, 10];
export const MOUNT_ATTR = { RDONLY: 0x1, NOEXEC: 0x8, NOSYMFOLLOW: 0x200000 } as const;
const AT_RECURSIVE = 0x8000;
const SOCKET_TYPES = { unix: 1, tcp: 1, udp: 2 } as const;
const IPV6_LAST_BYTE = new Map([
  ["::", 0],
  ["::1", 1],
]);

/** The family, the type and the `sockaddr`. */
function socketWords(socket: Listener): Word[] {
  const words = (family: number, ...rest: number[]): Word[] => [
    family,
    SOCKET_TYPES[socket.kind],
    Uint8Array.of(family, 0, ...rest),
  ];
  const zeros = (count: number): Uint8Array => new Uint8Array(count);
  if (socket.kind === "unix") return words(AF_UNIX, ...pathBytes(socket.path));
  const { address, port } = socket;
  const last = IPV6_LAST_BYTE.get(address);
  const octets = address.split(".").map(Number);
  const isIPv4 = octets.length === 4 && Uint8Array.from(octets).join(".") === address;
  if (port !== (port & 0xffff) || (!isIPv4 && last === undefined))
    throw new CellwardError("invalid", `${JSON.stringify(address)} with port ${port} is no address in a cell`);
  if (last !== undefined) return words(AF_INET6, port >> 8, port & 0xff, ...zeros(4 + 15), last, ...zeros(4));
  return words(AF_INET, port >> 8, port & 0xff, ...octets, ...zeros(8));
}

export function copyStep(from: RawPath, at: RawPath, attributes = 0): Step {
  return ["copy", from, attributes, at];
}

/** Joins the cell, and mounts each tree read-only on a mount point that is there already. */
export function enterWithStep(trees: readonly Tree[]): Step {
  const sources = trees.flatMap(({ source }) => [source.path, source.device, source.inode]);
  return ["enter-with", trees.length, ...sources, ...trees.map(({ at }) => at)];
}

export function moveStep(moves: readonly (readonly [from: RawPath, to: RawPath])[]): Step {
  return ["move", moves.length, ...moves.flat()];
}

export function noExecStep(at: RawPath): Step {
  return ["restrict", at, AT_RECURSIVE, MOUNT_ATTR.NOEXEC];
}

/** `bind` follows symlinks, takes only short paths, and would put the socket where sibling cells can reach it. */
function listenSteps(listener: Listener, index: number): Step[] {
  if (listener.kind !== "unix") return [["listen", `${listener.address}:${listener.port}`, ...socketWords(listener)]];
  const path = joinPath(STAGE, `socket.${index}`);
  return [["listen", listener.path, ...socketWords({ kind: "unix", path })], copyStep(path, listener.path)];
}

/**
 * Everything becomes read-only but the places named here. That includes the device nodes, which are the host's, and
 * for root /proc: it owns those files, and needs no capability to write a setting or change a mode.
 */
export function finishingSteps(
  layout: Layout,
  { listeners, shared = [], guardsTmp }: Pick<CellSpec, "listeners" | "shared" | "guardsTmp">,
  asRoot: boolean,
): Step[] {
  return [
    enterWithStep(layout.mounts.map((tree) => ({ ...tree, at: stagedAt(tree.at) }))),
    moveStep(layout.staged.map((top) => [stagedAt(top), top])),
    ...coverSteps([...layout.covers, ...layout.decoys], "file"),
    ...listeners.flatMap(listenSteps),
    ["seal"],
    ...[...PRIVATE_PLACES, COVERS, "/dev/pts", ...(asRoot ? [] : ["/proc"])].map((place): Step => ["unseal", place]),
    ...shared.map(({ from, at }) => copyStep(from, at, guardsTmp ? MOUNT_ATTR.NOSYMFOLLOW : 0)),
    // After the copies, since an agent checks that its commands can execute what it has put in a shared folder.
    ...(guardsTmp ? [["restrict", "/tmp", 0, MOUNT_ATTR.NOEXEC] as const] : []),
    ...layout.mounts.filter(({ isNoExec }) => isNoExec).map(({ at }) => noExecStep(at)),
  ];
}

/** `batch` differs for each call on one cell. */
export function coverSteps(covers: readonly Cover[], batch: number | "file"): Step[] {
  return covers.map(({ at, content, isLocked, mode = 0o777 }, index) => {
    const permissions = isLocked ? 0 : mode;
    return ["cover", index, at, `${COVERS}/${batch}.${index}`, permissions, content];
  });
}

export function tcpSocketStep(host: LoopbackHost): Step {
  return ["socket", host === "::1" ? AF_INET6 : AF_INET, SOCKET_TYPES.tcp];
}
