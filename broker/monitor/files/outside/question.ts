// What the questions about an outside file have in common.
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { identityOf, statusOf } from "../../../../native/binding/status.js";
import { NOT_READABLE } from "../../../../policy/decide/file-rules.js";
import { builtIn } from "../../../../policy/model/decision.js";
import { visiblePath } from "../../../protocol/visible.js";
import type { RuleTarget, Subject } from "../../subject.js";
import type { FileTool } from "../file-tools.js";
import type { HeldFile } from "../resolve.js";
import type { Offer } from "./offer.js";

export interface Offered extends Offer, Disposable {
  readonly file: HeldFile;
  /** What was looked up on the host. */
  readonly name: RawPath;
  readonly targets: readonly RuleTarget[];
}

/** It has no remedy, which would name the true path. */
export const OUTSIDE = builtIn(
  "ask",
  NOT_READABLE.rule.name,
  "This lies outside the workspace and the policy's grants.",
);

export function describeFile(verb: FileTool, { path, reachedAs }: HeldFile): Subject {
  return {
    kind: "file",
    verb,
    object: visiblePath(path),
    reachedAs: reachedAs === path ? undefined : visiblePath(reachedAs),
    facts: { path, access: verb === "read" || verb === "list" ? "read" : "write" },
  };
}

export function stateOf({ path, parent, status }: HeldFile): string {
  const version = status && `${identityOf(status)}:${status.changedNs}:${status.size}`;
  return [path, parent && identityOf(statusOf(parent)), version].join(" ");
}
