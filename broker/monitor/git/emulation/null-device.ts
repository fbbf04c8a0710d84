import { O, reopen } from "../../../../native/binding/open.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { fileAt, type CallingProcess, type OpenedFile } from "../../files/calls/calling-process.js";

/** For a write that is to go nowhere. This open does not pass the pipeline, so it must never reach a file. */
export function nullDevice(caller: CallingProcess): OpenedFile | undefined {
  const { object, status } = fileAt(caller, "/dev/null" as RawPath);
  return object && status?.type === "device" ? { file: reopen(object, O.WRONLY), closeOnExec: true } : undefined;
}
