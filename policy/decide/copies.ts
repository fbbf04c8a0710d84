// The names under which editors, file managers and people keep a copy of a file beside it.
import { baseName, joinPath, parentPath, type RawPath } from "../../native/binding/raw-path.js";

const MARKS = [
  // Editors and mail programs add .txt to a name that has an extension. This is first, so that a.b.txt~ keeps it.
  /\.txt$(?<=\.\w{1,16}\.txt)/i,
  // Emacs saves unsaved work as #name#.
  /^#|#$/g,
  /\.(?:~\d+~|un~)$|~$/,
  /[._-](?:bak|backup|orig|old|prev|save|rej|te?mp)(?:[._-]?\d[\w.-]*)?$|\.te?mp\.\w+$|___jb_\w+___$/i,
  // Numbers and dates, and the further marks of a copy of a copy.
  /(?:[._-](?:bak|backup|orig|old|prev|save|copy)\d{0,8}|\.\d{1,14}|[._-]\d{4}-?\d\d-?\d\d(?:[T_-][\d:-]{4,8})?){1,4}$/i,
  /\.(?:sw[a-p]|kate-swp)$/,
  /^copy of | \(\d+\)| \([^()]*copy[^()]*\)| (?:- )?copy(?: \d+)?(?=\.|$| \()/gi,
  // Finder and iCloud number their copies.
  / \d{1,3}(?=\.|$)/,
  // The mark may stand before the extension, as does the time in an editor's local history.
  /(?:[._-](?:bak|backup|orig|old|copy)|_\d{14})(?=\.\w+$)/i,
];
/** Each of the marks has one of these. Most names have none, and the patterns above are slow to compile. */
const MAY_HAVE_MARK = /[#~ ]|[._-](?:bak|backup|orig|old|prev|save|rej|te?mp|copy|\d{4})|\.(?:txt$|sw|kate|\d)|_jb_/i;

/** `name` itself if it is not a copy's. */
export function originalName(name: string): string {
  return MAY_HAVE_MARK.test(name) ? MARKS.reduce((rest, mark) => rest.replace(mark, ""), name) : name;
}

/** Vim puts a dot before the name of a swap or undo file, unless the name has one already. */
export function originalNames(name: string): string[] {
  const original = originalName(name);
  if (original === name) return [];
  return /^\..*\.(?:sw[a-p]|kate-swp|un~)$/.test(name) ? [original, original.slice(1)] : [original];
}

/** The paths of the files beside it that `path` may be a copy of. */
export function originalPaths(path: RawPath): RawPath[] {
  return originalNames(baseName(path)).map((name) => joinPath(parentPath(path), name));
}
