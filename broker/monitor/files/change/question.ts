// What a person is shown of a change, and what their answer is bound to.
import { createHash } from "node:crypto";
import { O } from "../../../../native/binding/open.js";
import { identityOf, statusOf } from "../../../../native/binding/status.js";
import { CellwardError } from "../../../protocol/errors.js";
import { LIMITS } from "../../../protocol/limits.js";
import { visible, visiblePath } from "../../../protocol/visible.js";
import type { HeldFile } from "../resolve.js";
import { MODE, type Change } from "./change.js";
import { Diffs } from "./diffs.js";
import type { Examined, PathDecision } from "./examine.js";

export function bindingOf(all: readonly Examined[]): string {
  const hash = createHash("sha256");
  let bytes = 0;
  for (const { change, findings } of all) {
    hash.update(
      JSON.stringify([change.kind, actionOf(change), stateOf(change.file), "from" in change && stateOf(change.from)]),
    );
    for (const { path, decision, touch } of findings) {
      const content = touch?.content?.bytes;
      hash.update(
        JSON.stringify([path, decision.effect, decision.rule.name, touch?.type, touch?.target, content?.length]),
      );
      hash.update(content ?? "");
      if ((bytes += content?.length ?? 0) > LIMITS.boundContentBytes)
        throw new CellwardError(
          "limit",
          `one approval covers at most ${LIMITS.boundContentBytes >> 20} MiB of protected files`,
        );
    }
  }
  return hash.digest("hex");
}

function stateOf({ path, parent, status }: HeldFile): string {
  const version = status?.type === "file" ? `${status.changedNs}:${status.size}` : "";
  return [path, parent && identityOf(statusOf(parent)), status && identityOf(status), version].join(" ");
}

export function detailOf(all: readonly Examined[]): string {
  const diffs = new Diffs();
  return all
    .flatMap(({ change, findings }) => {
      // A diff would put the hidden content into the queue.
      const showsContent = !findings.some((finding) => finding.hidden);
      const arriving = findings.flatMap(({ path, touch }) => (touch?.how === "arrive" ? [path] : []));
      // No line is needed for the removal of these: the action's own line, or the file that replaces one, implies it.
      const implied = new Set([...arriving, ("from" in change ? change.from : change.file).path]);
      const asked = findings.filter(
        ({ decision, path, touch }) => decision.effect === "ask" && !(touch?.how === "depart" && implied.has(path)),
      );
      const notes = (showsContent ? asked : findings).map((finding) =>
        noteOn(finding, showsContent ? diffs : undefined),
      );
      return [`${actionOf(change)} ${visiblePath(change.file.path)}`, ...notes.filter(Boolean)];
    })
    .concat(diffs.warnings)
    .join("\n");
}

function actionOf(change: Change): string {
  switch (change.kind) {
    case "open":
      return `${change.flags & O.TRUNC || !change.file.status ? "write" : "read and write"}, with content that is not known yet:`;
    case "write":
      return `write${change.mode & MODE.EXECUTE ? " an executable file" : ""}:`;
    case "truncate":
      return `cut to ${change.length} bytes:`;
    case "rename":
    case "link":
      return `${change.kind} ${visiblePath(change.from.path)} to`;
    case "chmod":
      return `set mode ${(change.mode & 0o7777).toString(8)} on`;
    case "setxattr":
    case "removexattr":
      return `${change.kind} ${visiblePath(change.name)} on`;
    default:
      return change.kind;
  }
}

function noteOn({ path, touch, hidden, edit }: PathDecision, diffs: Diffs | undefined): string {
  const name = visiblePath(path);
  if (hidden) return `${name} is hidden: the cell may get to read its real content, or destroy it`;
  if (!touch) return `${name} is another name of this file`;
  if (touch.how !== "arrive") return touch.how === "depart" ? `- ${name}` : "";
  if (touch.target !== undefined) return `+ ${name} -> ${visiblePath(touch.target)}`;
  if (!touch.content) return "";
  const diff = diffs?.of(name, touch.before?.(), edit?.shown ?? touch.content.bytes) ?? `+ ${name}`;
  if (!edit) return diff;
  const lost = edit.lost.map((secret) => `this REPLACES OR REMOVES ${visible(secret)}`);
  return [diff, `${name} is hidden: each secret that is left as it was keeps its real value`, ...lost].join("\n");
}
