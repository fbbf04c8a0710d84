// Reads what a native client offers, and says whether a monitor can take it. Nothing here changes anything, so a client
// that is declined can start the Node program with the same command line.
import { isUtf8 } from "node:buffer";
import type { Channel } from "../../../cell-launcher/spawn/channel.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { O, openTrusted, reopen } from "../../../native/binding/open.js";
import type { Owner } from "../../../native/binding/owner.js";
import { pathBytes, pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { isTerminal, modesOf, stopsBackgroundWriters } from "../../../native/binding/terminal.js";
import { jobStateOf, seesSameFiles } from "../../protocol/control/client-process.js";
import type { RunRequest } from "../../protocol/control/messages.js";
import type { Environment } from "../../protocol/folders.js";
import { HOSTING_LIMITS } from "../../protocol/limits.js";
import { decodeCommand, DESCRIPTORS_PER_COMMAND } from "../gates/stand-in/request.js";
import type { NativeClient } from "./native-caller.js";

/** A command's, and then the input pipe and the undo file. */
const DESCRIPTORS = DESCRIPTORS_PER_COMMAND + 2;

export interface CommandLine {
  /** With the program's name. */
  readonly argv: readonly RawPath[];
  readonly cwd: RawPath;
  readonly env: Environment;
  readonly umask: number;
  /** The process that started the client. */
  readonly parent: number;
  readonly tell: (text: string) => void;
}

/** Gives undefined, or throws, for a command line that is left to the Node program. */
export type CommandLineParser = (line: CommandLine) => RunRequest | undefined;

export interface Offer {
  readonly client: NativeClient;
  readonly request: RunRequest;
  /** Lines to print if the run is taken. */
  readonly notes: readonly string[];
}

/** As Node makes `process.env`: in the same order, and of two values for a name the first. */
export function environmentOf(entries: readonly RawPath[]): Environment {
  const env = new Map<string, string>();
  for (const entry of entries.map(pathText)) {
    const end = entry.indexOf("=");
    if (end > 0 && !env.has(entry.slice(0, end))) env.set(entry.slice(0, end), entry.slice(end + 1));
  }
  return Object.fromEntries(env);
}

async function receiveDescriptors(channel: Channel, owner: Owner): Promise<Descriptor[]> {
  const deadline = setTimeout(() => channel[Symbol.dispose](), HOSTING_LIMITS.answerMs);
  const descriptors = [];
  while (descriptors.length < DESCRIPTORS) {
    const message = await channel.next();
    if (!message) break;
    // The kernel drops a descriptor for which this process has no room. The rest must still be read.
    descriptors.push(owner.own(message.descriptor));
  }
  clearTimeout(deadline);
  return descriptors.filter((descriptor) => descriptor !== undefined);
}

/** Throws if it cannot be opened from another session, as /dev/tty cannot, or after `su`. */
function canRelay(terminal: Descriptor): boolean {
  using opened = reopen(terminal, O.RDWR | O.NONBLOCK);
  return !stopsBackgroundWriters(modesOf(opened));
}

/** `pid` is the client's. `owner` gets the descriptors. Gives undefined to decline. */
export async function readOffer(
  channel: Channel,
  pid: number,
  parse: CommandLineParser,
  owner: Owner,
): Promise<Offer | undefined> {
  try {
    // Opened before the client answers, which shows that the number was still its own.
    const stat = owner.own(openTrusted(`/proc/${pid}/stat` as RawPath, O.RDONLY));
    channel.send("prepare");
    const descriptors = await receiveDescriptors(channel, owner);
    const [input, undo] = descriptors.slice(DESCRIPTORS_PER_COMMAND);
    const job = jobStateOf(stat);
    if (!input || !undo || !job) return undefined;
    const { argv, cwd, env, umask, stdio } = decodeCommand(descriptors, -1);
    const { streams } = stdio;
    if (!isUtf8(pathBytes(cwd)) || !streams.filter(({ fd }) => isTerminal(fd)).every(canRelay)) return undefined;
    const notes: string[] = [];
    const tell = (text: string): void => void notes.push(text);
    const request = parse({ argv, cwd, env: environmentOf(env), umask, parent: job.parent, tell });
    if (!request || !seesSameFiles(pid, request, cwd)) return undefined;
    return { client: { channel, stat, streams, input, undo }, request, notes };
  } catch {
    return undefined;
  }
}
