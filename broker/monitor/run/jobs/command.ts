import type { Stdio } from "../../../../cell-launcher/plan/spec.js";
import { ERRNO, SystemError } from "../../../../native/binding/errno.js";
import { beneath, type RawPath } from "../../../../native/binding/raw-path.js";
import type { Run, RunningCell } from "../../context.js";
import { runProgram } from "../../programs/run-program.js";
import { submit } from "../../pipeline.js";
import { Refusal } from "../../refusal.js";
import { CANNOT_RUN, NOT_FOUND } from "../../../protocol/errors.js";
import { visiblePath } from "../../../protocol/visible.js";
import type { CommandJob } from "../../../protocol/control/jobs.js";
import { requireReadable } from "../denied-folder.js";

export type Started = Pick<RunningCell, "exited" | "signal" | "onStopped" | "freeze">;

const PROGRAM_ERRNOS: readonly number[] = [
  ERRNO.ENOENT,
  ERRNO.ENOTDIR,
  ERRNO.EACCES,
  ERRNO.ENOEXEC,
  ERRNO.EISDIR,
  ERRNO.ELOOP,
];

export async function commandJob(run: Run, { argv, cwd, socket }: CommandJob, stdio: Stdio): Promise<Started> {
  using requester = run.openCell({ label: "command line" });
  const folder = beneath(run.workspace, cwd) === undefined ? run.workspace : cwd;
  requireReadable(run, folder, "start in");
  try {
    return await submit(requester, runProgram, { argv, cwd: folder, stdio, socket });
  } catch (error) {
    if (error instanceof Refusal) return failed(run, CANNOT_RUN, run.witness.scrub(error.message));
    if (!(error instanceof SystemError) || !PROGRAM_ERRNOS.includes(error.errno)) throw error;
    const name = visiblePath(argv[0] ?? ("" as RawPath));
    if (error.code !== "ENOENT") return failed(run, CANNOT_RUN, `${name}: ${error.message}`);
    return failed(run, NOT_FOUND, `${name}: command not found among what a cell can see`);
  }
}

function failed(run: Run, code: number, message: string): Started {
  run.tell(message);
  const nothing = (): void => undefined;
  return { exited: Promise.resolve({ code }), signal: nothing, onStopped: nothing, freeze: nothing };
}
