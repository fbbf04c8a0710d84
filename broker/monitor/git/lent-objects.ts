// Keeps the real content of a lent file out of git's objects. Once it is among them, a later run without the loan can
// read it, whether or not a ref leads to it.
import { builtIn } from "../../../policy/model/decision.js";
import type { Cell } from "../context.js";
import type { Touch } from "../files/change/touch.js";

export const LENT = builtIn(
  "deny",
  "hidden/lent",
  "Git would store the real content of a lent file.",
  "delete the copy of that file or list it in .gitignore, or commit it yourself",
);

export const LOOSE_OBJECT = /\/([\da-f]{2})\/([\da-f]{38}|[\da-f]{62})$/;

/** A loose object is named by its hash. What arrives in a pack, or was stored before, is left to the git guard. */
export function storesLentContent({ survey }: Cell, { how, path }: Touch): boolean {
  const hash = how === "arrive" ? LOOSE_OBJECT.exec(path)?.slice(1).join("") : undefined;
  return hash !== undefined && survey.loans.isLentBlob(hash);
}
