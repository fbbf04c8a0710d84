import { sha256 } from "../../protocol/digest.js";

/** The same in every run, since programs store it in their lasting homes. `name` must tell nothing of the value. */
export function placeholderFor(name: string): string {
  return `cellward-placeholder-${sha256(name).slice(0, 24)}`;
}
