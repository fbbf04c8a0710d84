// An in-memory tree of the names that a run touched: where each was at the start, and where it is now. The monitor
// updates one as the run makes changes. Undo builds one from the journal's entries, and there "the start" means the
// undo point to which it goes back.
import { components, joinPath, type RawPath } from "../../../native/binding/raw-path.js";
import type { FileType } from "../../../native/binding/status.js";
import type { Before, Fact, Revival, Step, StepNotes } from "./entries.js";

/** An object (an inode) that existed before the run. Hard links share one. */
export interface Original {
  /** The number of the kept file that has its original content, if that was saved. */
  kept?: number;
  readonly before: Before;
  /** The names that it had at the start, as far as the run came across them. */
  readonly names: Name[];
  /** Its content, mode or times may have changed. */
  touched: boolean;
  /** Its content should have been kept but could not be. */
  lost: boolean;
}

export interface Place {
  readonly parent: Name;
  readonly name: RawPath;
}

/** A directory entry, followed across renames. */
export interface Name {
  /** Where it is now. Absent once it has been removed, and for the root. */
  place?: Place;
  /** Where it was at the start. Absent if it was created during the run. */
  readonly origin?: Place & { readonly path: RawPath };
  /** It was created during the run, but by a process outside the run. */
  readonly isForeign?: boolean;
  /** The offset of the step that removed it. Absent if a process outside the run removed it. */
  removedBy?: number;
  type: FileType;
  original?: Original;
  children?: Map<RawPath, Name>;
}

export class Tree {
  readonly root: Name = { type: "directory" };
  /** The names that existed at the start, by the paths they had then. A parent comes before its children. */
  readonly byOrigin = new Map<RawPath, Name>();
  readonly originals: Original[] = [];
  readonly #removed = new Map<number, Name>();
  readonly #linked = new Map<string, Original>();
  /** Programs tend to work in one folder at a time. Cleared when a name with children moves, or this one does. */
  #lastFolder: { readonly path: RawPath; readonly name: Name } | undefined;
  /** One change looks its path up several times. Cleared by each step. */
  #last: { readonly path: RawPath; readonly name: Name } | undefined;

  /**
   * The name that is at `path` now. A name that the tree has not seen yet is assumed to have existed from the start.
   */
  at(path: RawPath): Name {
    if (path === this.#last?.path) return this.#last.name;
    if (path === this.#lastFolder?.path) return this.#lastFolder.name;
    this.#last = { path, name: path === "/" ? this.root : this.#child(this.#placeOf(path)) };
    return this.#last.name;
  }

  /** The name's current path. Undefined once it has been removed. */
  pathOf(name: Name): RawPath | undefined {
    let path = "";
    for (; name.place; name = name.place.parent) path = `/${name.place.name}${path}`;
    return name === this.root ? ((path || "/") as RawPath) : undefined;
  }

  note(fact: Fact): void {
    const name = this.at(fact[1]);
    const { original } = name;
    if (fact[0] === "found") {
      if (name.origin && !original) this.#found(name, fact[2]);
      else if (name.isForeign) name.type = fact[2].type;
    } else if (original && fact[0] === "touched") original.touched = true;
    // Only the first kept content is the original. Later ones belong to later undo points.
    else if (original?.before.type === "file" && original.kept === undefined && !original.lost) {
      if (fact[0] === "kept") original.kept = fact[2];
      else original.lost = true;
    }
  }

  /** `offset` is the step's position in the journal. */
  apply(step: Step, offset = 0, { kept }: StepNotes = {}): void {
    if (kept !== undefined) this.note(["kept", displacedBy(step), kept]);
    const removed = this.#apply(step);
    if (removed) this.#noteRemoved(removed, offset);
    this.#last = undefined;
    const isLeafGone = step[0] === "remove" && !removed?.children && removed !== this.#lastFolder?.name;
    if (!isLeafGone && (removed || step[0] === "rename" || step[0] === "revive")) this.#lastFolder = undefined;
  }

  /**
   * Only an empty folder can be removed, so any children that it still has in this tree were removed from outside the
   * run.
   */
  #noteRemoved(removed: Name, offset: number): void {
    const names = removed.children ? [removed] : [];
    for (const name of names)
      for (const child of name.children?.values() ?? []) {
        move(child, undefined);
        child.removedBy = undefined;
        names.push(child);
      }
    removed.removedBy = offset;
    if (removed.origin) this.#removed.set(offset, removed);
  }

  /** Returns the name that the step removes, if any. */
  #apply(step: Step): Name | undefined {
    switch (step[0]) {
      case "create":
        return move({ type: step[2] }, this.#placeOf(step[1]));
      case "replace":
        return move({ type: "file" }, this.#placeOf(step[1]));
      case "link": {
        const { type, original } = this.at(step[2]);
        return move({ type, original }, this.#placeOf(step[1]));
      }
      case "remove":
        return move(this.at(step[1]), undefined);
      case "revive":
        return this.#revive(this.#placeOf(step[1]), step[2]);
      case "rename": {
        const other = step[3] ? this.at(step[2]) : undefined;
        const replaced = move(this.at(step[1]), this.#placeOf(step[2]));
        return other ? move(other, this.#placeOf(step[1])) : replaced;
      }
    }
  }

  #revive(place: Place, { type, removedBy, kept, linkedTo, adopts }: Revival): Name | undefined {
    const known = this.#removed.get(removedBy);
    // If this tree starts after the removal, it does not know the name and treats it as new.
    const name = known && !known.place ? known : undefined;
    const existingFolder = adopts ? place.parent.children?.get(place.name) : undefined;
    if (adopts && (!name || existingFolder?.original)) return undefined;
    if (!name) return move({ type, original: linkedTo && this.at(linkedTo).original }, place);
    for (const [childName, child] of [...(existingFolder?.children ?? [])])
      move(child, { parent: name, name: childName });
    if (name.original) name.original.touched = true;
    // The kept file has been moved back into the workspace, so it is no longer in the journal's folder.
    if (name.original && name.original.kept === kept) name.original.kept = undefined;
    return move(name, place);
  }

  #placeOf(path: RawPath): Place {
    const slash = path.lastIndexOf("/");
    const folder = path.slice(0, slash || 1) as RawPath;
    if (folder !== this.#lastFolder?.path) this.#lastFolder = { path: folder, name: this.#walkTo(folder) };
    return { parent: this.#lastFolder.name, name: path.slice(slash + 1) as RawPath };
  }

  #walkTo(path: RawPath): Name {
    return components(path).reduce((parent, name) => this.#child({ parent, name }), this.root);
  }

  #child(place: Place): Name {
    return place.parent.children?.get(place.name) ?? this.#addUnseen(place);
  }

  #addUnseen(place: Place): Name {
    const folder = place.parent === this.root ? ("/" as RawPath) : place.parent.origin?.path;
    const path = folder && joinPath(folder, place.name);
    // If the parent is new, or another name had this path at the start, then this one was created from outside the run.
    const existedAtStart = path !== undefined && !this.byOrigin.has(path);
    const name: Name = {
      type: "directory",
      origin: existedAtStart ? { parent: place.parent, name: place.name, path } : undefined,
      isForeign: !existedAtStart,
    };
    if (existedAtStart) this.byOrigin.set(path, name);
    move(name, place);
    return name;
  }

  #found(name: Name, before: Before): void {
    const identity = `${before.device}:${before.inode}`;
    let original = this.#linked.size > 0 ? this.#linked.get(identity) : undefined;
    // If all links of the known object are accounted for, its inode number must have been reused for another file.
    if (!original || original.names.length >= original.before.links) {
      original = { before, names: [], touched: false, lost: false };
      this.originals.push(original);
      if (before.links > 1 && before.type !== "directory") this.#linked.set(identity, original);
    }
    original.names.push(name);
    name.original = original;
    name.type = before.type;
  }
}

/** Moves a name, or removes it if `to` is undefined. Returns the name that is removed or replaced as a result. */
function move(name: Name, to: Place | undefined): Name | undefined {
  name.place?.parent.children?.delete(name.place.name);
  name.place = to;
  if (!to) return name;
  const replaced = to.parent.children?.get(to.name);
  if (replaced) replaced.place = undefined;
  (to.parent.children ??= new Map()).set(to.name, name);
  return replaced;
}

/** The path whose object a step destroys, if it destroys one. */
export function displacedBy(step: Step): RawPath {
  return step[0] === "rename" ? step[2] : step[1];
}

/** Whether the name has the same parent and base name as at the start. */
export function isAtOrigin({ place, origin }: Name): boolean {
  return origin !== undefined && place?.parent === origin.parent && place.name === origin.name;
}
