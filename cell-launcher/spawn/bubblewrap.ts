import { statSync } from "node:fs";
import { CellwardError } from "../../broker/protocol/errors.js";
import { namesOnPath, UNRESOLVED } from "../../broker/protocol/search-path.js";
import { SYSTEM_PATH } from "../../broker/protocol/system-path.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { ERRNO, type ErrnoName, errnoOf, SystemError, unless } from "../../native/binding/errno.js";
import { installed } from "../../native/binding/installation.js";
import { memoryFile, O, openTrusted } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import { rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { bubblewrapArguments, type Argument } from "../plan/bubblewrap.js";
import { INIT, type Tree } from "../plan/layout.js";
import type { CellFrame } from "../plan/spec.js";
import { withoutNul } from "../plan/steps.js";
import { FIRST_INHERITED_FD, NativeProgram } from "./native-program.js";

export function findBubblewrap(): string {
  const [found] = namesOnPath("bwrap", SYSTEM_PATH);
  if (found) return found;
  const candidates = SYSTEM_PATH.split(":").map((folder) => `${folder}/bwrap`);
  const present = candidates.find((file) => unless(UNRESOLVED, () => statSync(file))?.isFile());
  if (present) throw cannotExecute(present, new SystemError("EACCES"));
  throw new CellwardError("unavailable", `there is no bwrap in ${SYSTEM_PATH}`);
}

/** Errors of `execve` that are about the file. Any other is about this process, such as a lack of memory. */
const BAD_PROGRAM: readonly ErrnoName[] = ["EACCES", "EPERM", "ENOEXEC", "ENOENT", "ETXTBSY", "EIO"];

/** Names the file in an error from starting it. doctor/diagnose.ts knows this wording. */
export function cannotExecute(file: string, error: unknown): unknown {
  const name = BAD_PROGRAM.find((one) => ERRNO[one] === errnoOf(error));
  if (!name) return error;
  const causes: Partial<Record<ErrnoName, string>> = {
    ENOENT: "its loader or interpreter is missing",
    ENOEXEC: "it is no program for this machine",
  };
  return new CellwardError("unavailable", `cannot execute ${file}: ${causes[name] ?? new SystemError(name).message}`);
}

/** All that bubblewrap is given. The descriptors are borrowed. */
export interface SandboxLaunch {
  readonly program: string;
  readonly options: readonly Argument[];
  readonly terminal?: Descriptor | undefined;
}

export function launchSandbox(frame: CellFrame, trees: readonly Tree[], start: typeof startBubblewrap): NativeProgram {
  using init = openTrusted(rawPath(installed("dist/native/cell-init")), O.PATH);
  const options = bubblewrapArguments(frame, trees, init);
  return start({ program: findBubblewrap(), options, terminal: frame.stdio.terminal });
}

/** cell-init reads its plan only when it is told to, so that can be written while bubblewrap works. */
export function startBubblewrap({ program, options: given, terminal }: SandboxLaunch): NativeProgram {
  using owner = new Owner();
  const inherited: Descriptor[] = [];
  const word = (argument: Argument): string => {
    if (typeof argument === "string") return withoutNul(argument);
    inherited.push(argument);
    return String(FIRST_INHERITED_FD + inherited.length - 1);
  };
  const options = given.map(word);
  // By descriptor: a command line has a size limit, and every user of the machine can read it.
  const optionsFile = owner.own(memoryFile(Buffer.from(`${options.join("\0")}\0`, "latin1")));
  const argv = [program, "--args", word(optionsFile), "--", INIT];
  try {
    // Bubblewrap shows a terminal on its standard output as /dev/console, which is how ttyname finds it.
    return new NativeProgram({ argv: argv as RawPath[], inherited, output: terminal });
  } catch (error) {
    throw cannotExecute(program, error);
  }
}
