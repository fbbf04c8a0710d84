// Decodes what a stand-in sends: a file that describes the command, and the three streams.
import { readSync } from "node:fs";
import type { Stdio } from "../../../../cell-launcher/plan/spec.js";
import type { Descriptor } from "../../../../native/binding/descriptor.js";
import { racyPathOf } from "../../../../native/binding/open.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { statusOf } from "../../../../native/binding/status.js";
import { CellwardError } from "../../../protocol/errors.js";
import { LIMITS, SOCKET_LIMITS } from "../../../protocol/limits.js";

export const DESCRIPTORS_PER_COMMAND = 4;

export interface Description {
  readonly path: RawPath;
  readonly cwd: RawPath;
  readonly umask: number;
  readonly argv: readonly RawPath[];
  /** Each should be `NAME=VALUE`. */
  readonly env: readonly RawPath[];
}

export const malformed = (): CellwardError => new CellwardError("invalid", "the command was not handed over properly");

const tooLong = (): CellwardError => new CellwardError("limit", "the command and its variables are too long");

/** `text` has one character for each byte. */
export function parseDescription(text: string): Description {
  const words = text.split("\0", SOCKET_LIMITS.wordsPerCommand + 1) as RawPath[];
  if (words.length > SOCKET_LIMITS.wordsPerCommand) throw tooLong();
  const [path, cwd, umask = "", count = "", ...rest] = words;
  const isComplete =
    rest.pop() === "" && /^\d{1,3}$/.test(umask) && /^\d+$/.test(count) && Number(count) <= rest.length;
  if (!path || !cwd?.startsWith("/") || !isComplete) throw malformed();
  return { path, cwd, umask: Number(umask), argv: rest.slice(0, Number(count)), env: rest.slice(Number(count)) };
}

/** Only a file in memory is read: anything else could block the monitor. */
function readDescription(file: Descriptor): string {
  if (!racyPathOf(file).startsWith("/memfd:")) throw malformed();
  const { size } = statusOf(file);
  if (size > LIMITS.commandBytes) throw tooLong();
  const bytes = Buffer.alloc(size);
  return bytes.toString("latin1", 0, readSync(file.fd, bytes, 0, size, 0));
}

/** `terminal` is the index of the stream that is to be the controlling terminal, or -1. */
export function decodeCommand(descriptors: readonly Descriptor[], terminal: number): Description & { stdio: Stdio } {
  const [description, input, output, errors] = descriptors;
  if (!description || !input || !output || !errors) throw malformed();
  const streams = [input, output, errors] as const;
  // Through a folder, a command would see the rest of the agent's cell.
  if (streams.some((stream) => statusOf(stream).type === "directory"))
    throw new CellwardError("invalid", "a command's standard streams cannot be folders");
  return { ...parseDescription(readDescription(description)), stdio: { streams, terminal: streams[terminal] } };
}
