// Which files a server is made of, and their digest.
import { createHash } from "node:crypto";
import {
  closeSync,
  constants,
  existsSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
} from "node:fs";
import path from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { CellwardError } from "../../protocol/errors.js";
import { MCP_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";
import { packagesNeededBy, partsOf } from "../programs/installation.js";

export const SCRIPT = /\.(?:[cm]?[jt]s|py|rb|pl|php|sh|bash|zsh|jar|dll|wasm|node|so)$/;
/** These change without the code changing, or are generated from it. */
const NOT_CODE = [".git", "__pycache__", ".cache"];
const SCRIPT_BYTES = 1 << 20;
const YIELD_EVERY_MS = 10;

/**
 * A program from npm is its packages. Any other script is itself, the scripts and folders beside it whose names it
 * mentions, and the packages that the nearest package.json lists.
 */
export function codeOf(program: string): string[] {
  const packages = partsOf(program);
  if (packages[0] !== program || !SCRIPT.test(program)) return packages;
  const folder = path.dirname(program);
  const siblings = readdirSync(folder, { withFileTypes: true }).filter(({ name }) => name !== "node_modules");
  const parts = new Set([program]);
  for (const part of parts) {
    const status = lstatSync(part);
    const text = status.isFile() && status.size <= SCRIPT_BYTES ? readFileSync(part, "latin1") : "";
    const named = new Set(Array.from(text.matchAll(/(?:\.\/|import |from )([\w-]+)/g), ([, name]) => name));
    for (const sibling of siblings)
      if (named.has(sibling.name.split(".")[0]) && (sibling.isDirectory() || SCRIPT.test(sibling.name)))
        parts.add(path.join(folder, sibling.name));
  }
  let top = folder;
  while (top !== "/" && !existsSync(path.join(top, "package.json"))) top = path.dirname(top);
  return [...parts, ...packagesNeededBy(top)];
}

export interface Code {
  /** A digest of inode numbers, sizes and change times. It shows that a file has changed without reading any. */
  readonly stamp: string;
  /** The SHA-256 of each part: of the names, link targets and content of all beneath it. */
  digests(): Promise<Record<string, string>>;
}

/** Follows no symlink, and lets other requests run meanwhile. */
export async function surveyCode(parts: readonly string[]): Promise<Code> {
  let yieldAt = 0;
  const shouldYield = (): boolean => performance.now() > yieldAt;
  const yieldToRequests = async (): Promise<void> => {
    await nextTurn();
    yieldAt = performance.now() + YIELD_EVERY_MS;
  };
  const stamp = createHash("sha256");
  const leaves = new Map<string, { file: string; isLink: boolean }[]>();
  let count = 0;
  for (const part of [...new Set(parts)].sort()) {
    const found = [];
    for (let waiting = [part], file; (file = waiting.pop()) !== undefined;) {
      if (++count > MCP_LIMITS.codeFiles)
        throw new CellwardError("limit", visible(`its code, in ${part}, has more than ${MCP_LIMITS.codeFiles} files`));
      if (shouldYield()) await yieldToRequests();
      const status = lstatSync(file);
      if (status.isDirectory()) {
        for (const name of readdirSync(file).sort()) if (!NOT_CODE.includes(name)) waiting.push(`${file}/${name}`);
      } else if (status.isFile() || status.isSymbolicLink()) {
        stamp.update(`${file}\0${status.ino} ${status.size} ${status.ctimeMs}\0`);
        found.push({ file, isLink: status.isSymbolicLink() });
      }
    }
    leaves.set(part, found);
  }

  const chunk = Buffer.allocUnsafe(1 << 20);
  async function contentDigest(file: string): Promise<string> {
    const hash = createHash("sha256");
    const descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
    try {
      for (let length; (length = readSync(descriptor, chunk)) > 0;) {
        hash.update(chunk.subarray(0, length));
        if (shouldYield()) await yieldToRequests();
      }
    } finally {
      closeSync(descriptor);
    }
    return hash.digest("hex");
  }

  async function digests(): Promise<Record<string, string>> {
    const all: Record<string, string> = {};
    for (const [part, files] of leaves) {
      const hash = createHash("sha256");
      for (const { file, isLink } of files)
        hash.update(`${file.slice(part.length)}\0${isLink ? `>${readlinkSync(file)}` : await contentDigest(file)}\0`);
      all[part] = hash.digest("hex");
    }
    return all;
  }
  return { stamp: stamp.digest("hex"), digests };
}
