// The TCP servers on one cell's loopback, learned from its `listen` calls.
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { OpenSockets } from "../../../../native/binding/open-sockets.js";
import { statusOf } from "../../../../native/binding/status.js";
import { localAddressOf, loopbackIn, type LoopbackHost } from "../../../../native/binding/tcp.js";
import { LOOPBACK_LIMITS } from "../../../protocol/limits.js";

export class CellServers implements Disposable {
  /** By the socket's inode. Some may have been closed. */
  readonly #servers = new Map<bigint, { readonly hosts: readonly LoopbackHost[]; readonly port: number }>();
  readonly #portsEverUsed = new Set<number>();
  #open: OpenSockets | undefined;

  /** Borrows `socket`, which listens. Gives its port if it is on the loopback. */
  add(socket: Descriptor): number | undefined {
    const server = loopbackIn(localAddressOf(socket));
    if (!server) return undefined;
    this.#portsEverUsed.add(server.port);
    this.#forgetClosed();
    const { inode } = statusOf(socket);
    if (!this.#servers.has(inode) && this.#servers.size < LOOPBACK_LIMITS.serversPerCell) {
      (this.#open ??= new OpenSockets()).add(socket);
      this.#servers.set(inode, server);
    }
    return server.port;
  }

  hasEverUsed(port: number): boolean {
    return this.#portsEverUsed.has(port);
  }

  /** The addresses at which a server may answer on this port now. */
  hostsOn(port: number): LoopbackHost[] {
    if (!this.hasEverUsed(port)) return [];
    this.#forgetClosed();
    return [...new Set([...this.#servers.values()].flatMap((server) => (server.port === port ? server.hosts : [])))];
  }

  #forgetClosed(): void {
    const open = this.#servers.size > 0 ? this.#open?.inodes() : undefined;
    for (const inode of this.#servers.keys()) if (!open?.has(inode)) this.#servers.delete(inode);
  }

  [Symbol.dispose](): void {
    this.#servers.clear();
    this.#open?.[Symbol.dispose]();
  }
}
