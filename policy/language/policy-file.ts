import { closeSync, constants, fstatSync, openSync, readFileSync, statSync } from "node:fs";
import { sha256 } from "../../broker/protocol/digest.js";
import { messageOf } from "../../broker/protocol/errors.js";
import { POLICY_LIMITS } from "../../broker/protocol/limits.js";
import { parentPath, pathBytes, pathText, type RawPath, rawPath } from "../../native/binding/raw-path.js";
import type { CheckedFiles } from "./checked-files.js";
import type { Parsed } from "./parse.js";
import { PolicyError } from "./problems.js";
import type { TruePath } from "./true-path.js";

export interface PolicyFile extends Parsed {
  /** As it was named. */
  readonly file: string;
  /** Absent for a preset. */
  readonly location?: TruePath;
  readonly digest: string;
}

function readBounded(path: RawPath): Buffer {
  // Without O_NONBLOCK, a FIFO in a policy's place would hold the monitor for ever.
  const descriptor = openSync(pathBytes(path), constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
  try {
    const status = fstatSync(descriptor);
    if (!status.isFile()) throw new Error("a policy must be a regular file");
    if (status.size > POLICY_LIMITS.fileBytes) throw new Error("a policy file cannot be larger than 1 MiB");
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

export async function readPolicyFile(file: string, location: TruePath, checked?: CheckedFiles): Promise<PolicyFile> {
  let bytes: Buffer;
  try {
    bytes = readBounded(location.path);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new PolicyError([{ file, message: missing ? "there is no such file" : messageOf(error) }]);
  }
  const digest = sha256(bytes);
  const known = await checked?.parse(file, bytes, digest);
  const parsed = known ?? (await import("./parse.js")).parseDocument(file, bytes);
  if (!known) await checked?.add(file, bytes, digest, parsed);
  return { file, location, digest, ...parsed };
}

/** Refuses a file or folder of the admin's that someone else could change or replace. */
export function requireGuarded(file: string, { path, links }: TruePath, owners: readonly number[]): void {
  for (const start of [path, ...links.map(parentPath)])
    for (let step = start; step !== rawPath("/"); step = parentPath(step)) {
      const status = statSync(pathBytes(step));
      // In a sticky folder others can add names, but not replace one.
      const shared = (status.mode & 0o022) !== 0 && !(step !== start && status.mode & 0o1000);
      if (!shared && owners.includes(status.uid)) continue;
      const message = `others than root can write ${pathText(step)}; make root its owner and run chmod go-w on it`;
      throw new PolicyError([{ file, message }]);
    }
}
