// How a client reaches a monitor in another process. It is on the path of every start, so it loads little.
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { Owner } from "../../../native/binding/owner.js";
import { peerOf } from "../../../native/binding/unix-socket.js";
import { CellwardError } from "../errors.js";
import { foldersOf } from "../folders.js";
import { HOSTING_LIMITS } from "../limits.js";
import { Link, type ToMonitor } from "./link.js";
import type { FromMonitor, RunRequest } from "./messages.js";
import { connectToDaemon, installationMark, pathsOf, surroundingsOf } from "./sockets.js";

/** Owns `socket`. The caller's secrets go only to a socket of the same user's, or one that systemd opened. */
export function linkToMonitor(socket: Descriptor): ToMonitor {
  const link: ToMonitor = new Link(socket);
  if ([0, process.geteuid?.()].includes(peerOf(socket).uid)) return link;
  link[Symbol.dispose]();
  throw new CellwardError("refused", "the control socket belongs to another user");
}

/**
 * Gets a monitor from the daemon, ready for `start`. Gives undefined if no daemon runs, or if it declines, in which
 * case `tell` hears why.
 */
export async function monitorFromDaemon(
  request: RunRequest,
  tell: (text: string) => void,
): Promise<ToMonitor | undefined> {
  const socket = connectToDaemon(foldersOf(request.env));
  if (!socket) return undefined;
  using owner = new Owner();
  const link = owner.own(linkToMonitor(socket));
  const paths = pathsOf(request);
  link.send({ kind: "run", request: paths, surroundings: surroundingsOf(paths, installationMark()) });
  const reply = await link.next(HOSTING_LIMITS.answerMs);
  if (reply?.kind === "accepted") {
    owner.move();
    return link;
  }
  if (reply?.kind === "declined") {
    tell(`cellward: not using the daemon: ${reply.why}`);
    return undefined;
  }
  throw new CellwardError(
    "unavailable",
    reply?.kind === "failed" ? reply.error : "the daemon did not answer; --no-daemon runs without it",
  );
}

export interface Outcome {
  readonly code: number;
  readonly result?: unknown;
}

/** Waits for the last message, and passes all before it to `hear`. */
export async function outcomeOf(
  link: ToMonitor,
  hear: (message: FromMonitor) => void,
  withinMs?: number,
): Promise<Outcome> {
  for (let message; (message = await link.next(withinMs));) {
    if (message.kind === "done") return message;
    if (message.kind === "failed") throw new CellwardError(message.errorCode ?? "unavailable", message.error);
    if (message.kind === "declined") throw new CellwardError("refused", `the monitor declined: ${message.why}`);
    hear(message);
  }
  const cause = withinMs ? "the run's monitor does not answer" : "the run's monitor has died, and its cells with it";
  throw new CellwardError("unavailable", cause);
}
