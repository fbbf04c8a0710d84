import { readLink } from "../../../../native/binding/open.js";
import type { RawPath } from "../../../../native/binding/raw-path.js";
import type { FileType } from "../../../../native/binding/status.js";
import { contentOf } from "../content.js";
import { lookUp } from "../resolve.js";
import type { Exists } from "../../git/places.js";
import type { View } from "../view.js";

/** What a change does to one path. Renaming a folder touches everything in it, at both ends. */
export interface Touch {
  readonly how: "arrive" | "depart" | "alter";
  readonly path: RawPath;
  readonly type: FileType;
  /** Of an arriving symlink. */
  readonly target?: RawPath;
  /** Of an arriving file, where it is known. */
  readonly content?: BoundContent;
  /** The permissions of an arriving file that is new at its name. */
  readonly mode?: () => number | undefined;
  /** The content that it replaces. */
  readonly before?: () => Buffer | undefined;
  /** The tree as it will be after the change. */
  readonly exists: Exists;
}

/** Read at most once. Whatever was judged or shown is what gets installed, as a fresh copy. */
export class BoundContent {
  #bytes: Uint8Array | undefined;

  /** `source` is the file's path before the change. */
  constructor(
    private readonly read: () => Uint8Array,
    readonly source?: RawPath,
  ) {}

  get bytes(): Uint8Array {
    return (this.#bytes ??= this.read());
  }

  get wasRead(): boolean {
    return this.#bytes !== undefined;
  }
}

/** The object that is at `source` now, arriving at `path`. */
export function arrivalFrom(view: View, source: RawPath, path: RawPath, type: FileType, exists: Exists): Touch {
  const read = (): Buffer => {
    using file = lookUp(view, source);
    return contentOf(file);
  };
  using link = type === "symlink" ? lookUp(view, source) : undefined;
  const target = link?.object && readLink(link.object);
  return {
    how: "arrive",
    path,
    type,
    exists,
    target,
    content: type === "file" ? new BoundContent(read, source) : undefined,
    mode() {
      using file = lookUp(view, source);
      return file?.status?.mode;
    },
  };
}
