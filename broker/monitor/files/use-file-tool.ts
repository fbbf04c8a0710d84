// A file tool as a client of the socket uses it: a file outside the grants may be a question, where it is a refusal for
// Cellward's own reads.
import { withoutCapabilities } from "../../../native/binding/credentials.js";
import type { Cell } from "../context.js";
import type { Operation } from "../operation.js";
import { submit } from "../pipeline.js";
import { editFile, hold, holdMaybeMissing, listFolder, readUnscanned, writeFile } from "./file-tools.js";
import type { FileTool, FileToolRequest, FileToolResult } from "./file-tools.js";
import { isOutside } from "./outside/is-outside.js";

const INSIDE: { readonly [Tool in FileTool]: Operation<FileToolRequest[Tool], Disposable, FileToolResult[Tool]> } = {
  read: readUnscanned,
  list: listFolder,
  write: writeFile,
  edit: editFile,
};

/** Stays synchronous for a file in the cell's view. */
export function useFileTool<Tool extends FileTool>(
  cell: Cell,
  tool: Tool,
  request: FileToolRequest[Tool] & { readonly withoutQuestion?: boolean },
  signal: AbortSignal,
): FileToolResult[Tool] | Promise<FileToolResult[Tool]> {
  const held = withoutCapabilities(() =>
    (tool === "write" || tool === "edit" ? holdMaybeMissing : hold)(cell, request),
  );
  if (!isOutside(cell, held.path)) return submit(cell, INSIDE[tool], { ...request, held }, signal);
  held[Symbol.dispose]();
  const mayAsk = !request.withoutQuestion;
  return import("./outside/tools.js").then(
    ({ askAboutFile }) =>
      askAboutFile(cell, tool, request, { name: held, mayAsk, signal }) ?? submit(cell, INSIDE[tool], request, signal),
  );
}
