import { NOT_READABLE } from "../../../policy/decide/file-rules.js";
import { builtIn, type Decision } from "../../../policy/model/decision.js";
import type { Cell } from "../context.js";
import { examine } from "./change/examine.js";
import { isPrivate, PRIVATE } from "./change/places.js";
import type { HeldFile } from "./resolve.js";

const RUNTIME = builtIn("allow", "runtime", "The system's programs and the toolchains are readable.");
const DECOY = builtIn("allow", "decoy", "The file is hidden, and a decoy stands in its place.");

export function decideRead(cell: Cell, file: HeldFile): Decision {
  if (isPrivate(file)) return PRIVATE;
  if (file.root?.kind === "runtime") return RUNTIME;
  if (file.root?.kind !== "grant") return NOT_READABLE;
  const hidden = cell.survey.hidden.of(file);
  if (hidden) return { effect: "deny", rule: hidden.rule };
  return cell.survey.deniedElsewhere(file) ?? cell.policy.files.at(file.path).read;
}

/** Like `decideRead`, but allows a hidden file, of which the cell will get the decoy. */
export function decideReadOrDecoy(cell: Cell, file: HeldFile): Decision {
  const decision = decideRead(cell, file);
  if (decision.effect === "allow") return decision;
  const hidden = cell.policy.files.at(file.path).read.effect === "allow" && cell.survey.hidden.of(file);
  return hidden ? { ...DECOY, beaten: [hidden.rule] } : decision;
}

/** Decides a write whose content is not known yet. */
export function decideWrite(cell: Cell, file: HeldFile): Decision {
  const change =
    file.status?.type === "directory" ? ({ kind: "mkdir" } as const) : ({ kind: "open", flags: 0 } as const);
  return examine(cell, { ...change, file, mode: 0, umask: 0 }).verdict.decision;
}
