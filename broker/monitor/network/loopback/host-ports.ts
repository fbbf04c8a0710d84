// Finds the host's own servers in the kernel's tables. Connecting to one would be an act that no rule allows.
import { readFileSync } from "node:fs";
import { unless } from "../../../../native/binding/errno.js";
import { loopbackHostsOf, type LoopbackHost } from "../../../../native/binding/tcp.js";

/** The local address and port of a socket in the state LISTEN. */
const LISTENING = /^ *\d+: ((?:[\dA-F]{8}){1,4}):([\dA-F]{4}) \S+ 0A /gm;

/** `table` is as /proc/net/tcp, which prints an address as 32-bit words in the machine's byte order. */
export function listeningIn(table: string, port: number): LoopbackHost[] {
  return [...table.matchAll(LISTENING)].flatMap(([, address = "", digits = ""]) =>
    Number.parseInt(digits, 16) === port ? loopbackHostsOf(Buffer.from(address, "hex").swap32()) : [],
  );
}

/** The loopback addresses at which the host listens on this port. */
export function hostListensAt(port: number): LoopbackHost[] {
  const read = (name: string): string =>
    unless(["ENOENT", "EACCES"], () => readFileSync(`/proc/self/net/${name}`, "latin1")) ?? "";
  return listeningIn(read("tcp") + read("tcp6"), port);
}
