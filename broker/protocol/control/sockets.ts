// Where the control sockets are, and whether a client and a daemon see the same files, processes and network.
import { existsSync, statSync } from "node:fs";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { installed } from "../../../native/binding/installation.js";
import { connectTo } from "../../../native/binding/unix-socket.js";
import type { Folders } from "../folders.js";
import type { RunPaths } from "./messages.js";

export const DAEMON_SOCKET = "daemon.sock";

/** A daemon that the system started has no XDG_RUNTIME_DIR, so it listens at the second. client.c has the same list. */
function daemonSockets({ runtime, state }: Folders): string[] {
  return [...new Set([runtime, `${state}/run`])].map((folder) => `${folder}/${DAEMON_SOCKET}`);
}

export const liveFolder = ({ state }: Folders): string => `${state}/live`;

export function connectToDaemon(folders: Folders): Descriptor | undefined {
  for (const file of daemonSockets(folders).filter(existsSync)) {
    const socket = connectTo(file);
    if (socket) return socket;
  }
  return undefined;
}

/** Empty if the name leads nowhere. */
export function identityAt(file: string | Buffer): string {
  try {
    const { dev, ino } = statSync(file, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return "";
  }
}

/** It changes with every build or upgrade, and so stands for the version of these messages. */
export function installationMark(): string {
  const file = installed("dist/broker/cli/bundle/run/main.js");
  return `${file} ${statSync(file).ctimeMs}`;
}

/** Beneath /proc/PID. */
export const NAMESPACES: readonly string[] = ["ns/net", "ns/pid"];

export function placesOf({ workspace, policyFile, throwaway, env }: RunPaths): (string | undefined)[] {
  return [workspace, policyFile, throwaway?.from, env.HOME];
}

export function pathsOf({ workspace, policyFile, throwaway, env }: RunPaths): RunPaths {
  return { workspace, policyFile, throwaway, env: { HOME: env.HOME } };
}

/** Equal for two processes if the request's names mean the same to both. In a container they may not. */
export function surroundingsOf(request: RunPaths, installation: string): string {
  const places = placesOf(request).map((file) => file && identityAt(file));
  return JSON.stringify([installation, places, ...NAMESPACES.map((name) => identityAt(`/proc/self/${name}`))]);
}
