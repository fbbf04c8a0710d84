/**
 * A file name as the kernel sees it: one character for each byte. Decoding names as UTF-8 would make two different
 * invalid names equal.
 */
export type RawPath = string & { readonly rawPath: unique symbol };

export function rawPath(name: string | Uint8Array): RawPath {
  const isAscii = typeof name === "string" && !/[\x80-\uffff]/.test(name);
  return (isAscii ? name : Buffer.from(name).toString("latin1")) as RawPath;
}

export function pathBytes(path: RawPath): Buffer {
  return Buffer.from(path, "latin1");
}

/** Lossy for invalid UTF-8: for people and for interfaces that take text, never for a decision. */
export function pathText(path: RawPath): string {
  return /[\x80-\uffff]/.test(path) ? pathBytes(path).toString() : path;
}

/** `relative` is a RawPath or an ASCII literal. Nothing is normalised: `..` has no meaning without the file system. */
export function joinPath(directory: RawPath, relative: string): RawPath {
  return (relative === "" ? directory : directory === "/" ? `/${relative}` : `${directory}/${relative}`) as RawPath;
}

export function parentPath(path: RawPath): RawPath {
  return path.slice(0, path.lastIndexOf("/") || 1) as RawPath;
}

export function baseName(path: RawPath): RawPath {
  return path.slice(path.lastIndexOf("/") + 1) as RawPath;
}

export function components(path: RawPath): RawPath[] {
  return path.split("/").filter((name) => name !== "") as RawPath[];
}

/** The part of `path` beneath `directory`, by whole components: empty for the directory itself, else undefined. */
export function beneath(directory: RawPath, path: RawPath): RawPath | undefined {
  if (!path.startsWith(directory)) return undefined;
  if (directory === "/" || path.length === directory.length) return path.slice(directory.length) as RawPath;
  return path[directory.length] === "/" ? (path.slice(directory.length + 1) as RawPath) : undefined;
}

/** `folder`, and each folder above it as far as `top`. */
export function foldersUpTo(top: RawPath, folder: RawPath): RawPath[] {
  return beneath(top, folder) ? [folder, ...foldersUpTo(top, parentPath(folder))] : [folder];
}
