// A cell edits the decoy of a hidden file. What goes to the disk is its text with the real secrets put back.
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { originalPaths } from "../../../../policy/decide/copies.js";
import { builtIn, type Decision } from "../../../../policy/model/decision.js";
import { parseGitConfig } from "../../../../policy/git/config-syntax.js";
import { LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import { contentOf } from "../content.js";
import { GIT_CONFIG } from "../masking/decoy.js";
import { showsSecretOf, withStandIns } from "../masking/lent-values.js";
import { standInsOf, unmaskText, type Mask, type MaskedField } from "../masking/mask.js";
import { lookUp } from "../resolve.js";
import type { Hidden } from "../survey/hidden.js";
import type { Change } from "./change.js";
import type { BoundContent, Touch } from "./touch.js";

export interface HiddenEdit {
  readonly decision: Decision;
  /** The new real content. */
  readonly merged: Buffer;
  /** The new content with stand-ins, for the question. */
  readonly shown: Buffer;
  /** Names the secrets that the edit replaces or removes. */
  readonly lost: readonly string[];
}

const KEEPS_SECRETS = builtIn("allow", "secret/kept", "The edit leaves the file's secrets as they are.");
const MOVES_STAND_IN = builtIn(
  "deny",
  "secret/stand-in",
  "The new content has the stand-in for a secret under another key, in another value or from another file.",
  "leave each hidden value as it is, or replace it whole",
);
const UNCOVERS = builtIn(
  "deny",
  "secret/uncovered",
  "After this edit, a secret of the file would no longer be recognized as one.",
  "leave the settings around each hidden value as they are",
);
const CANNOT_MERGE = builtIn(
  "deny",
  "secret/stand-in",
  "The new content has a stand-in, and the file is too large or locked, so its secrets cannot be put back.",
  "edit the file outside the cell",
);
const REPLACES_SECRETS = builtIn(
  "deny",
  "secret/stand-in",
  "A hidden file was here, and the new one has stand-ins in place of its secrets.",
  "bring the real file back with `cellward undo -- FILE`, and edit it in place",
);

/** Git rewrites its config often, and git/write-rules.ts judges the keys that hold no secret. */
export function mayPassUnasked({ rule, mask }: Hidden): boolean {
  return mask?.masking === GIT_CONFIG && rule.layer === "defaults";
}

/** Undefined unless the change gives a hidden file new content that the cell has seen. */
export function hiddenEditOf(cell: Cell, change: Change, content: BoundContent): HiddenEdit | undefined {
  const { hidden: hiddenFiles } = cell.survey;
  const isSave = change.kind === "rename" && change.flags === 0 && !hiddenFiles.of(change.from);
  const hidden = change.kind === "write" || isSave ? hiddenFiles.of(change.file) : undefined;
  if (!hidden) return undefined;

  const { mask, rule, loan } = hidden;
  const written = Buffer.from(content.bytes).toString("latin1");
  const nothing = Buffer.of();
  if (!mask)
    return hasStandIn(cell, written)
      ? { decision: CANNOT_MERGE, merged: nothing, shown: nothing, lost: [] }
      : undefined;

  // A command has edited the real text of a lent file. It is judged as the same edit of the decoy.
  const edited = loan ? withStandIns(mask, written) : written;
  const { text, kept } = unmaskText(mask, edited);
  const merged = Buffer.from(text, "latin1");
  const keptOnce = new Set(kept);
  const lost = mask.fields.filter((field) => !keptOnce.has(field)).map(describe);
  const decide = (): Decision => {
    if (hasStandIn(cell, text)) return MOVES_STAND_IN;
    const next = hidden.maskOf(merged);
    if (!staysHidden(kept, next) || (loan && showsSecretOf(mask, next))) return UNCOVERS;
    if (edited === mask.shown) return KEEPS_SECRETS;
    const isRoutine = mayPassUnasked(hidden) && change.file.status?.links === 1 && lost.length === 0;
    return isRoutine && keepsGitSecrets(mask, edited) ? KEEPS_SECRETS : { effect: "ask", rule };
  };
  return { decision: decide(), merged, shown: Buffer.from(edited, "latin1"), lost };
}

/** Whether a file that a cell puts at this path would pass for a hidden one that is gone. A backup does not. */
export function takesHiddenPlace(cell: Cell, path: RawPath): boolean {
  return cell.survey.hidden.wasHiddenAt(path) && originalPaths(path).length === 0;
}

/** Refuses a decoy in the place of a hidden file that was removed or moved away, as by `gzip` and `gunzip`. */
export function decoyInPlaceDecision(cell: Cell, change: Change, { how, path, content }: Touch): Decision | undefined {
  if (how !== "arrive" || !content || !takesHiddenPlace(cell, path)) return undefined;
  const isDecoy = (bytes: Uint8Array): boolean => hasStandIn(cell, Buffer.from(bytes).toString("latin1"));
  if (change.kind === "write") return isDecoy(change.content) ? REPLACES_SECRETS : undefined;
  // Not through `content`, since what is read there is installed as a fresh copy, and this may be the real file.
  using source = content.source === undefined ? undefined : lookUp(cell.view, content.source);
  if (source?.status?.type !== "file" || source.status.size > LIMITS.hiddenFileBytes) return undefined;
  return !cell.survey.hidden.of(source) && isDecoy(contentOf(source)) ? REPLACES_SECRETS : undefined;
}

function hasStandIn({ survey }: Cell, text: string): boolean {
  return standInsOf(text, (word) => survey.hidden.isStandIn(word)).length > 0;
}

function describe({ name, isWholeFile }: MaskedField): string {
  return isWholeFile ? "all the hidden content" : name ? `the secret in ${name}` : "a hidden comment or key";
}

/** A secret may occur in several places, and has to be hidden in each. */
function staysHidden(kept: readonly MaskedField[], next: Mask): boolean {
  if (next.fields[0]?.isWholeFile) return true;
  const shownPlaces = new Map<string, number>();
  const count = (fields: readonly MaskedField[], by: number): void => {
    for (const secret of fields.flatMap(({ secrets }) => secrets))
      shownPlaces.set(secret, (shownPlaces.get(secret) ?? 0) + by);
  };
  count(kept, 1);
  count(next.fields, -1);
  return [...shownPlaces.values()].every((places) => places <= 0);
}

/** Parses as git does: a line that ends in a backslash could pull the next line's token into its own value. */
function keepsGitSecrets(mask: Mask, edited: string): boolean {
  const standIns = new Set(mask.fields.flatMap((field) => field.standIns));
  // A header that names no host goes to every address in the file.
  const reachesAnyHost = mask.fields.some(({ name }) => /^http\.extraheader$/i.test(name));
  const affectsSecret = (setting: string): boolean =>
    (reachesAnyHost && /https?:/i.test(setting)) || standInsOf(setting, (word) => standIns.has(word)).length > 0;
  const settingsWithSecrets = (text: string): string | undefined =>
    parseGitConfig(Buffer.from(text, "latin1"))
      ?.map(({ key, value }) => JSON.stringify([key.replace(/^remote\..*\./, "remote."), value]))
      .filter(affectsSecret)
      .sort()
      .join();
  const after = settingsWithSecrets(edited);
  return after !== undefined && after === settingsWithSecrets(mask.shown);
}
