// Gives a cell its standard input when that is not a terminal. The cell never gets the user's own file or pipe: it
// could reopen that for writing through /proc, and inject input for whichever program reads it next.
import { fstatSync, readSync } from "node:fs";
import { RELAY_LIMITS } from "../protocol/limits.js";
import { Descriptor } from "../../native/binding/descriptor.js";
import { memoryFile } from "../../native/binding/open.js";
import type { Owner } from "../../native/binding/owner.js";
import { positionOf, setPosition } from "../../native/binding/terminal.js";
import { isNullDevice } from "../../cell-launcher/spawn/init-steps.js";
import type { Caller } from "./caller.js";

/**
 * Copies a small file into memory, so that the program can seek. Afterwards the real file's offset is moved to match,
 * so the next program gets whatever this one left unread.
 */
function copyOfFile(fd: number, size: number, owner: Owner): Descriptor {
  const content = Buffer.alloc(size);
  const copy = owner.own(memoryFile(content.subarray(0, readSync(fd, content, 0, size, 0))));
  const start = positionOf(fd);
  setPosition(copy.fd, start);
  owner.defer(() => setPosition(fd, Math.max(start, Math.min(positionOf(copy.fd), size))));
  return copy;
}

export function openCellInput(caller: Caller, owner: Owner): Descriptor {
  const [fd] = caller.streams;
  const status = fstatSync(fd);
  if (isNullDevice(status)) return owner.own(Descriptor.duplicate(fd));
  const small = status.isFile() && status.size > 0 && status.size <= RELAY_LIMITS.copiedInputBytes;
  return small ? copyOfFile(fd, status.size, owner) : caller.pipeFromInput(owner);
}
