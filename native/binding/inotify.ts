import { close } from "node:fs";
import { addon } from "./addon.js";
import { Descriptor } from "./descriptor.js";
import { checked, ERRNO } from "./errno.js";
import { O } from "./open.js";
import type { RawPath } from "./raw-path.js";

const native = addon<{
  inotify_init1(flags: number): number;
  inotify_add_watch(fd: number, path: string, mask: number): number;
  read(fd: number, into: Buffer): number;
}>();

export const IN = {
  MODIFY: 0x2,
  CLOSE_WRITE: 0x8,
  CLOSE_NOWRITE: 0x10,
  MOVED_FROM: 0x40,
  MOVED_TO: 0x80,
  CREATE: 0x100,
  DELETE: 0x200,
  OVERFLOW: 0x4000,
  IGNORED: 0x8000,
  IS_FOLDER: 0x40000000,
} as const;
const scratch = Buffer.allocUnsafeSlow(1 << 16);
const fields = new Int32Array(scratch.buffer);

export interface FolderEvent {
  readonly watch: number;
  readonly mask: number;
  /** The same for both events of one rename. */
  readonly cookie: number;
  readonly name: RawPath;
}

/** The kernel takes up to 20 ms to close an inotify instance, so that is left to the thread pool. */
class Inotify extends Descriptor {
  protected override close(fd: number): void {
    close(fd, () => undefined);
  }
}

export function openInotify(): Descriptor {
  return new Inotify(native.inotify_init1(O.NONBLOCK | O.CLOEXEC));
}

export function addWatch(inotify: Descriptor, folder: Descriptor, mask: number): number {
  return checked(native.inotify_add_watch(inotify.fd, folder.magicLink, mask));
}

/** All that is queued now. */
export function readEvents(inotify: Descriptor): FolderEvent[] {
  const events: FolderEvent[] = [];
  for (let length; (length = native.read(inotify.fd, scratch)) !== -ERRNO.EAGAIN;) {
    const text = scratch.toString("latin1", 0, checked(length));
    // Each event is four numbers and a name, which is padded with at least one NUL to a multiple of 16 bytes.
    for (let at = 0; at < length; at += 16 + (fields[at / 4 + 3] ?? 0)) {
      const name = (fields[at / 4 + 3] ? text.slice(at + 16, text.indexOf("\0", at + 16)) : "") as RawPath;
      events.push({ watch: fields[at / 4] ?? 0, mask: fields[at / 4 + 1] ?? 0, cookie: fields[at / 4 + 2] ?? 0, name });
    }
  }
  return events;
}
