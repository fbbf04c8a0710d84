import * as z from "zod";
import { CellwardError } from "../../broker/protocol/errors.js";
import { visiblePath } from "../../broker/protocol/visible.js";
import { rawPath } from "../../native/binding/raw-path.js";
import { annotated } from "../../broker/protocol/pages.js";
import { textResult, tool } from "./tool.js";

const PAGE_ENTRIES = 500;
const NOT_ENTERED = [".git", "node_modules"];

export const listFiles = tool({
  description:
    "List a folder, with the size of each file in bytes. Folders end in a slash. " +
    "To find files by name, use search with a glob and an empty pattern.",
  annotations: { readOnlyHint: true, openWorldHint: false },
  input: {
    path: z.string().optional().describe("Default: the current folder."),
    depth: z.int().min(1).max(32).optional().describe("Levels to list; default 1. Skips .git and node_modules."),
    offset: z.int().min(0).optional().describe("How many entries to skip."),
  },
  async call({ path = ".", depth = 1, offset = 0 }, { broker, signal }) {
    const lines: string[] = [];
    const end = offset + PAGE_ENTRIES;

    async function list(prefix: Buffer, levels: number): Promise<void> {
      const folder = Buffer.concat([Buffer.from(`${path || "."}/`), prefix]);
      const { entries } = await broker.ask("listFolder", { path: folder, withoutQuestion: prefix.length > 0 }, signal);
      for (const { name = Buffer.of(), type, size } of entries.sort((a, b) =>
        Buffer.compare(a.name ?? prefix, b.name ?? prefix),
      )) {
        if (lines.length > end) return;
        const relative = Buffer.concat([prefix, name]);
        const suffix = type === "directory" ? "/" : `\t${type === "file" ? size : type}`;
        lines.push(visiblePath(rawPath(relative)) + suffix);
        if (type !== "directory" || levels === 1 || NOT_ENTERED.includes(rawPath(name))) continue;
        await list(Buffer.concat([relative, Buffer.from("/")]), levels - 1).catch((error: unknown) => {
          if (signal.aborted || !(error instanceof CellwardError)) throw error;
          lines[lines.length - 1] += `\tnot listed: ${error.message.split("\n")[0]}`;
        });
      }
    }

    await list(Buffer.of(), depth);
    const page = lines.slice(offset, end).join("\n");
    return textResult(annotated(page, page === "" && "no entries", lines.length > end && `go on with offset ${end}`));
  },
});
