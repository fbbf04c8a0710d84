import type { Size } from "../../native/binding/terminal.js";
import { visibleLines } from "../protocol/visible.js";

/**
 * Splits text into pages that fit without scrolling. Each non-ASCII character counts as two columns, its maximum width.
 */
export function pagesOf(text: string, { rows, columns }: Size): string[][] {
  const height = Math.max((rows || 24) - 3, 1);
  const width = Math.max(columns || 80, 2);
  const lines: string[] = [];
  for (const line of visibleLines(text).replaceAll("\t", "    ").trimEnd().split("\n")) {
    let part = "";
    let used = 0;
    for (const character of line) {
      const needed = character > "~" ? 2 : 1;
      if (used + needed > width) {
        lines.push(part);
        part = "";
        used = 0;
      }
      part += character;
      used += needed;
    }
    lines.push(part);
  }
  return Array.from({ length: Math.ceil(lines.length / height) }, (_, n) => lines.slice(n * height, (n + 1) * height));
}
