// What a person is shown of a change, and what their answer is bound to.
import { createHash } from "node:crypto";
import { O } from "../../../../native/binding/open.js";
import { identityOf, statusOf } from "../../../../native/binding/status.js";
import { builtIn } from "../../../../policy/model/decision.js";
import { CellwardError } from "../../../protocol/errors.js";
import { LIMITS } from "../../../protocol/limits.js";
import { visible, visiblePath } from "../../../protocol/visible.js";
import type { HeldFile } from "../resolve.js";
import { earlierVersions, MODE, type Change, type ChangeOf } from "./change.js";
import { Diffs } from "./diffs.js";
import type { Examined, PathDecision } from "./examine.js";

export const NOT_SHOWABLE = builtIn(
  "deny",
  "approvals/not-showable",
  "The change is too long for a person to be shown, or its content is not known.",
  "make it in smaller steps or outside the cell, or take the file out of the rule that protects it",
);

export function bindingOf(all: readonly Examined[]): string {
  const hash = createHash("sha256");
  let bytes = 0;
  for (const { change, findings } of all) {
    hash.update(
      JSON.stringify([change.kind, actionOf(change), stateOf(change.file), "from" in change && stateOf(change.from)]),
    );
    for (const version of earlierVersions(change)) hash.update(`${version.length} `).update(version);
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

/** Undefined if some content cannot be shown: it is too long, or not known. */
export function detailOf(all: readonly Examined[]): string | undefined {
  const diffs = new Diffs();
  const lines = all.flatMap(({ change, findings }) => {
    // A diff would put the hidden content into the queue.
    const showsContent = !findings.some((finding) => finding.hidden);
    const arriving = findings.flatMap(({ path, touch }) => (touch?.how === "arrive" ? [path] : []));
    // No line is needed for the removal of these: the action's own line, or the file that replaces one, implies it.
    const implied = new Set([...arriving, ("from" in change ? change.from : change.file).path]);
    const asked = findings.filter(
      ({ decision, path, touch }) => decision.effect === "ask" && !(touch?.how === "depart" && implied.has(path)),
    );
    const notes = (showsContent ? asked : findings).map((finding) =>
      noteOn(change, finding, showsContent ? diffs : undefined),
    );
    return [`${actionOf(change)} ${visiblePath(change.file.path)}`, ...notes.filter((note) => note !== "")];
  });
  return lines.includes(undefined) ? undefined : lines.join("\n");
}

function actionOf(change: Change): string {
  switch (change.kind) {
    case "open":
      return `${change.flags & O.TRUNC || !change.file.status ? "write" : "read and write"}, with content that is not known yet:`;
    case "write":
      return `write${modeNote(change)}:`;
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

function modeNote({ file: { status }, mode, umask, recreate }: ChangeOf<"write">): string {
  const next = (status && !recreate ? status.mode : mode & ~umask) & 0o777;
  const isUsual = status ? next === (status.mode & 0o777) : (next & ~0o175) === 0o600;
  return (next & MODE.EXECUTE ? " an executable file" : "") + (isUsual ? "" : `, with mode ${next.toString(8)}`);
}

function noteOn(change: Change, finding: PathDecision, diffs: Diffs | undefined): string | undefined {
  const { path, touch, hidden, edit } = finding;
  const name = visiblePath(path);
  if (hidden) return `${name} is hidden: the cell may get to read its real content, or destroy it`;
  if (diffs && writesUnknownContent(change, finding)) return undefined;
  if (!touch) return `${name} is another name of this file`;
  if (touch.how !== "arrive") return touch.how === "depart" ? `- ${name}` : "";
  if (touch.target !== undefined) return `+ ${name} -> ${visiblePath(touch.target)}`;
  if (!touch.content) return "";
  if (!diffs) return `+ ${name}`;

  const before = touch.before?.();
  const earlier = earlierVersions(change).map((version, at, versions) => {
    const diff = diffs.of(name, versions[at - 1] ?? before, version);
    return diff && `on the way, a commit may keep this version:\n${diff}`;
  });
  const last = diffs.of(name, before, edit?.shown ?? touch.content.bytes);
  if (last === undefined || earlier.includes(undefined)) return undefined;
  if (!edit) return [last, ...earlier].join("\n");
  const lost = edit.lost.map((secret) => `this REPLACES OR REMOVES ${visible(secret)}`);
  return [last, `${name} is hidden: each secret that is left as it was keeps its real value`, ...lost].join("\n");
}

function writesUnknownContent({ kind }: Change, { touch }: PathDecision): boolean {
  const isArrival = !touch || (touch.how === "arrive" && touch.type === "file" && !touch.content);
  return isArrival && (kind === "open" || kind === "truncate");
}
