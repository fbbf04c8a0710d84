// Reads the parts of a set-up that cells can change. They pass the broker, like any read of a cell's.
import { statusAt } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import { joinPath, type RawPath } from "../../../../../native/binding/raw-path.js";
import { truePath } from "../../../../../policy/language/true-path.js";
import { SETUP_LIMITS } from "../../../../protocol/limits.js";
import { visiblePath } from "../../../../protocol/visible.js";
import type { Cell } from "../../../context.js";
import { listFolder, readUnscanned } from "../../../files/file-tools.js";
import { ReplyScanner } from "../../../gates/socket/scanner.js";
import { submit } from "../../../pipeline.js";

/** The content goes to a model, so it is scanned for secrets like the result of a tool. */
export async function readForModel(cell: Cell, file: RawPath): Promise<Uint8Array> {
  const { path, content } = await submit(cell, readUnscanned, { path: file });
  const name = `read ${visiblePath(path)}`;
  using scanner = new ReplyScanner(cell.run.witness);
  return (await scanner.scan({ kind: "tool-result", name, cell: cell.label }, { content: "whole" }, { content }))
    .content;
}

/** Undefined if it is refused, or is no file. */
export async function readGranted(cell: Cell, file: RawPath): Promise<Uint8Array | undefined> {
  try {
    return (await submit(cell, readUnscanned, { path: file })).content;
  } catch {
    return undefined;
  }
}

/** Undefined if it is refused, is no folder, or has too many entries. */
export async function namesGranted(cell: Cell, folder: RawPath): Promise<RawPath[] | undefined> {
  try {
    const entries = await submit(cell, listFolder, { path: folder });
    return entries.length > SETUP_LIMITS.grantedEntries ? undefined : entries.map(({ name }) => name);
  } catch {
    return undefined;
  }
}

/** The file itself, as an empty name, or the Markdown files beneath a folder. Undefined if there are too many. */
export async function markdownIn(cell: Cell, top: RawPath): Promise<RawPath[] | undefined> {
  const isFolder = (path: RawPath): boolean => statusAt(truePath(path).path)?.isDirectory() ?? false;
  if (!isFolder(top)) return ["" as RawPath];
  const found: RawPath[] = [];
  const folders = ["" as RawPath];
  for (const folder of folders) {
    const list = async (): Promise<{ name: RawPath }[]> => submit(cell, listFolder, { path: joinPath(top, folder) });
    for (const { name } of await list().catch(() => [])) {
      const inner = (folder ? `${folder}/${name}` : name) as RawPath;
      if (isFolder(joinPath(top, inner))) folders.push(inner);
      else if (name.endsWith(".md")) found.push(inner);
      if (found.length + folders.length > SETUP_LIMITS.grantedEntries) return undefined;
    }
  }
  return found;
}
