// Calls that the monitor only inspects, and then leaves to the kernel. The kernel reads the arguments again, so a hostile
// program can swap them after the check. Only the cell contains such a program.
import { errnoOf, SystemError } from "../../../../native/binding/errno.js";
import { racyPathOf } from "../../../../native/binding/open.js";
import { pathBytes, pathText, type RawPath } from "../../../../native/binding/raw-path.js";
import { endpointIn } from "../../../../native/binding/socket-address.js";
import type { Subject } from "../../subject.js";
import { type AgentCell, placeExec } from "../../commands/place-exec.js";
import { checkExec } from "../../programs/exec.js";
import { LIMITS } from "../../../protocol/limits.js";
import { visiblePath } from "../../../protocol/visible.js";
import { CONTINUE, continueAfter, type Call, type Name, type Reply } from "./call.js";
import { ADDRESS_BYTES, addressIn } from "./sockets.js";

export interface Exec {
  readonly path: RawPath;
  /** Where the caller has the name, as it wrote it. */
  readonly name: { readonly address: bigint; readonly length: number };
  readonly argv: RawPath[];
  readEnvironment(): RawPath[];
}

/** The strings that one argument points to a list of. */
function wordsIn(call: Call, index: number): RawPath[] {
  const words: RawPath[] = [];
  for (let at = call.word(index), bytes = 0; at !== 0n; at += 8n) {
    const pointer = call.bytesAt(at, 8).readBigUInt64LE();
    if (pointer === 0n) break;
    const word = call.stringAt(pointer, LIMITS.argumentBytes);
    if ((bytes += word.length + 8) > LIMITS.commandBytes) throw new SystemError("E2BIG");
    words.push(word);
  }
  return words;
}

export function execIn(call: Call, { directory, path }: Name, argvIndex: number): Exec {
  return {
    name: { address: call.word(argvIndex - 1), length: path.length },
    argv: wordsIn(call, argvIndex),
    readEnvironment: () => wordsIn(call, argvIndex + 1),
    path: path === "" ? racyPathOf(call.owner.own(call.descriptor(directory))) : call.absolute(directory, path),
  };
}

export function checkProgram(call: Call, exec: Exec): Reply | Promise<Reply> {
  try {
    return continueAfter(call.submit(checkExec, { ...exec, cwd: call.cwd() }));
  } catch (error) {
    // No such program, or none that can run: the kernel has the exact errno.
    if (errnoOf(error) === undefined) throw error;
    return CONTINUE;
  }
}

/** True if the program is the agent's own. An error is not left to the kernel, which might find another file. */
export function placeProgram(call: Call, agent: AgentCell, exec: Exec): boolean | Promise<boolean> {
  const isSelf = exec.path === "/proc/self/exe";
  return call.submit(placeExec, {
    agent,
    isSelf,
    path: isSelf ? call.programHint() : exec.path,
    argv: exec.argv,
    env: exec.readEnvironment(),
    cwd: call.cwd(),
    process: call.process(),
    nameLength: exec.name.length,
    rename: (name) => call.notification.writeMemory(exec.name.address, pathBytes(`${name}\0` as RawPath)),
  });
}

function note({ cell }: Call, subject: Subject): void {
  cell.run.audit.record({ cell: cell.label, outcome: "noted", subject }, true);
}

export function noteProgram(call: Call, { path, argv }: Exec): void {
  note(call, { kind: "program", verb: "start", object: visiblePath(path), facts: { argv: argv.map(pathText) } });
}

function noteEndpoint(call: Call, address: Buffer): void {
  const endpoint = endpointIn(address);
  if (endpoint) note(call, { kind: "network", verb: "connect to", object: endpoint });
}

export function noteAddress(call: Call, index: number): void {
  if (call.word(index) !== 0n) noteEndpoint(call, addressIn(call, index));
}

/** A `msghdr` starts with the address and its length. Of several messages, only the first is looked at. */
export function noteMessage(call: Call): Reply {
  const header = call.bytesAt(call.word(1), 12);
  const [address, length] = [header.readBigUInt64LE(0), Math.min(header.readUInt32LE(8), ADDRESS_BYTES)];
  if (address !== 0n) noteEndpoint(call, call.bytesAt(address, length));
  return CONTINUE;
}
