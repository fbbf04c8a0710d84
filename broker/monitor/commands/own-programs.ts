// Tells the programs that belong in an agent's cell from its commands.
import { CELL_HOME, type CellSpec } from "../../../cell-launcher/plan/spec.js";
import { within } from "../../../cell-launcher/spawn/runtime/exposure.js";
import { unless } from "../../../native/binding/errno.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import type { CommandSetup } from "../context.js";
import { resolveFile } from "../files/resolve.js";
import type { View } from "../files/view.js";
import type { ExecRequest } from "../programs/exec.js";
import { absoluteFrom, type ProgramFile } from "../programs/resolve.js";
import { changesTo } from "./environment.js";

/** An agent stops a command with these, and the process ids that it knows mean something only in its own cell. */
const PROCESS_TOOLS = ["ps", "pgrep", "pkill", "kill"];
/** These make a program load code of the caller's choice. A project's settings can set them. */
const LOADS_CODE =
  /^(LD_PRELOAD|LD_AUDIT|GCONV_PATH|OPENSSL_(CONF|MODULES|ENGINES)|BUN_(BE_BUN|OPTIONS|INSPECT\w*)|NODE_(OPTIONS|PATH))$/;
const HARMLESS_NODE_OPTION = /^(--(max[-_][\w-]+=\d+|no-\w+|enable-source-maps|dns-result-order=\w+))?$/;

/** Whether this exec names the agent's program, itself or as the script of an interpreter. */
export function namesAgent(
  view: View,
  { program }: CommandSetup,
  file: ProgramFile,
  { argv, cwd }: ExecRequest,
): boolean {
  if (file.path === program) return true;
  const word = argv.slice(1).find((argument) => !argument.startsWith("-"));
  using operand = word
    ? unless(UNRESOLVED, () => resolveFile(view, absoluteFrom(cwd, word), { follow: true }))
    : undefined;
  return operand?.path === program;
}

/** The agent's program is no helper: it may be an interpreter, and then does whatever its arguments say. */
export function isHelper({ program, parts }: CommandSetup, { path, name, root }: ProgramFile): boolean {
  if (root?.kind === "cell") return within("/cellward" as RawPath, path) && !within(CELL_HOME, path);
  return path !== program && (parts.some((part) => within(part, path)) || PROCESS_TOOLS.includes(name));
}

/** `given` is what the agent's cell started with, and `entries` what an exec passes. */
export function loadsOtherCode(given: CellSpec["env"], entries: readonly RawPath[]): boolean {
  // Of two entries with one name, programs differ in which they take.
  const changed = entries.flatMap((entry) =>
    LOADS_CODE.test(entry.split("=", 1)[0] ?? "") ? [...changesTo(given, [entry]).set] : [],
  );
  return changed.some(([name, value]) =>
    name === "NODE_OPTIONS" ? !value.split(" ").every((word) => HARMLESS_NODE_OPTION.test(word)) : value !== "",
  );
}
