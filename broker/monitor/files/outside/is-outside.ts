import type { RawPath } from "../../../../native/binding/raw-path.js";
import { NOT_READABLE } from "../../../../policy/decide/file-rules.js";
import type { Cell } from "../../context.js";
import { rootOf } from "../view.js";

/** Whether a path is closed to the cell only because nothing grants it. A grant that was taken back stays in the view. */
export function isOutside({ view, policy }: Cell, path: RawPath): boolean {
  const root = rootOf(view, path);
  return !root || (root.kind === "grant" && policy.files.at(path).read.rule.name === NOT_READABLE.rule.name);
}
