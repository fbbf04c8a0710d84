// Git LFS installs its hooks whenever it runs as a filter, and some releases write them anew although they are there.
import { unless } from "../../../../native/binding/errno.js";
import { O } from "../../../../native/binding/open.js";
import { baseName, type RawPath } from "../../../../native/binding/raw-path.js";
import { isLfsHook, isLfsHookName } from "../../../../policy/git/lfs.js";
import { LIMITS } from "../../../protocol/limits.js";
import type { CallingProcess, OpenedFile } from "../../files/calls/calling-process.js";
import type { ChangeOf } from "../../files/change/change.js";
import { contentOf } from "../../files/content.js";
import { nullDevice } from "./null-device.js";

function isLfsWritingHook(caller: CallingProcess, path: RawPath): boolean {
  return isLfsHookName(baseName(path)) && baseName(caller.programHint()) === "git-lfs";
}

/** Leaves a stock hook as it is, also where the cell cannot write. Those of all releases do the same. */
export function skipHookRewrite(caller: CallingProcess, { file, flags }: ChangeOf<"open">): OpenedFile | undefined {
  const isSmall = file.status?.type === "file" && file.status.size <= LIMITS.wholeFileBytes;
  if (!(flags & O.TRUNC) || !isSmall || !isLfsWritingHook(caller, file.path)) return undefined;
  const content = caller.cell.survey.hidden.of(file) ? undefined : unless(["EACCES"], () => contentOf(file));
  return content && isLfsHook(file.name, content) ? nullDevice(caller) : undefined;
}
