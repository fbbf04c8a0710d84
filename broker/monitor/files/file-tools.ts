// The file requests of the socket. Relative paths are in the workspace.
import { ERRNO, errnoOf, SystemError, unless } from "../../../native/binding/errno.js";
import { O, openBeneath, readEntries, reopen } from "../../../native/binding/open.js";
import { Owner } from "../../../native/binding/owner.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import { identityOf, statusOf, type FileType } from "../../../native/binding/status.js";
import { visiblePath } from "../../protocol/visible.js";
import type { Authorized } from "../authorized.js";
import type { Cell } from "../context.js";
import type { Operation } from "../operation.js";
import { decideRead, decideReadOrDecoy } from "./file-decision.js";
import { readForCell, readHeldFile } from "./read-held.js";
import { resolveFile, type HeldFile } from "./resolve.js";
import { absoluteFrom } from "../programs/resolve.js";
import { refuse, submit } from "../pipeline.js";
import { changeFiles, holdChanges, performChanges, type HeldChanges } from "./change-files.js";

export interface Named {
  readonly path: RawPath;
  /** What `path` leads to, if it has just been resolved. The operation takes it over. */
  readonly held?: HeldFile;
}

export interface FolderEntry {
  readonly name: RawPath;
  readonly type: FileType;
  readonly size: number;
}

export interface FileToolRequest {
  readonly read: Named;
  readonly list: Named;
  readonly write: Named & { readonly content: Uint8Array };
  readonly edit: Named & { edit(before: Buffer): Buffer };
}

export interface FileToolResult {
  readonly read: { path: RawPath; content: Uint8Array };
  readonly list: FolderEntry[];
  readonly write: unknown;
  readonly edit: unknown;
}

export type FileTool = keyof FileToolRequest;

export function hold(cell: Cell, { path, held }: Named): HeldFile {
  return held ?? resolveFile(cell.view, absoluteFrom(cell.run.startFolder, path), { follow: true });
}

type ReadSteps = Pick<
  Operation<Named, HeldFile, never>,
  "routine" | "resolve" | "decide" | "describe" | "question" | "unchanged"
>;

/** The steps that all reads share. */
export const reading = (verb: string): ReadSteps => ({
  routine: true,
  resolve: hold,
  decide: decideRead,
  describe: (_cell, { path, reachedAs }) => ({
    kind: "file",
    verb,
    object: visiblePath(path),
    reachedAs: reachedAs === path ? undefined : visiblePath(reachedAs),
    facts: { path, access: "read" },
  }),
  question: (_cell, { status }) => ({ binding: status ? identityOf(status) : "", detail: "" }),
  // It is the held object itself that is read.
  unchanged: () => true,
});

/** A hidden file reads as its decoy, as it does in a work cell. */
export const readUnscanned: Operation<Named, HeldFile, FileToolResult["read"]> = {
  ...reading("read"),
  decide: decideReadOrDecoy,
  perform(cell, file) {
    cell.run.flows.took(cell.policy, { kind: "file", path: file.path });
    return { path: file.path, content: readForCell(cell, file) };
  },
};

export const listFolder: Operation<Named, HeldFile, FolderEntry[]> = {
  ...reading("list"),
  perform: (_cell, folder) => entriesOf(folder),
};

export function entriesOf(held: Authorized<HeldFile | { readonly file: HeldFile }>): FolderEntry[] {
  const { object } = "file" in held ? held.file : held;
  if (!object) throw new SystemError("ENOENT");
  using folder = reopen(object, O.RDONLY | O.DIRECTORY);
  return readEntries(folder).map(({ name, type }) => {
    using entry = unless(["ENOENT", "EACCES"], () => openBeneath(folder, name, O.PATH | O.NOFOLLOW));
    const status = entry && statusOf(entry);
    return { name, type: status?.type ?? type, size: status?.size ?? 0 };
  });
}

function writing<Request extends Named>(
  tool: string,
  contentFor: (cell: Cell, file: HeldFile, request: Request) => Uint8Array,
): Operation<Request, HeldChanges, unknown> {
  return {
    ...changeFiles,
    resolve(cell, request) {
      using owner = new Owner();
      const file = owner.own(holdMaybeMissing(cell, request));
      const content = contentFor(cell, file, request);
      cell.run.meter?.wrote(content.length);
      return holdChanges(cell, [{ kind: "write", file, content, mode: 0o666, umask: cell.run.umask }], owner.move());
    },
    perform(cell, held, how) {
      cell.run.journal.beginCommand(`${tool} ${visiblePath(held.worst.change.file.path)}`);
      return performChanges(cell, held, how);
    },
  };
}

export function holdMaybeMissing(cell: Cell, request: Named): HeldFile {
  if (/(^|\/)\.{0,2}$/.test(request.path)) throw new SystemError("EISDIR");
  try {
    return hold(cell, request);
  } catch (error) {
    if (errnoOf(error) !== ERRNO.ENOENT) throw error;
    return resolveFile(cell.view, absoluteFrom(cell.run.startFolder, request.path), {
      follow: true,
      trace: () => undefined,
    });
  }
}

export const writeFile = writing<FileToolRequest["write"]>("write_file", (_cell, _file, { content }) => content);

export const editFile = writing<FileToolRequest["edit"]>("edit_file", (cell, file, { edit }) => {
  // Whether an edit applies tells what the file holds, so it is a read too.
  const decision = decideReadOrDecoy(cell, file);
  if (decision.effect !== "allow") refuse(cell, reading("edit").describe(cell, file), decision, "refused");
  // A read that is allowed waits for nobody, so it is synchronous.
  return edit(submit(cell, readHeldFile, { file }) as Buffer);
});
