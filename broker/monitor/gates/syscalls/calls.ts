// The system calls of a work cell that concern files, and when each is trapped. The filter is made from this.
// A call that changes a file and is not here either needs a descriptor that the monitor opened for writing, or is not
// allowed at all.
import type { Trap } from "../../../../cell-launcher/plan/spec.js";
import { W_OK } from "../../../../native/binding/change.js";
import { O } from "../../../../native/binding/open.js";
import { CONTINUE, continueAfter, type Call, type Handler } from "./call.js";
import { STAGED_DESCRIPTOR } from "../../files/calls/calling-process.js";
import { access, alter, alterOpen, alterTimesAt, attribute, mode, noAttribute, owner, times } from "./metadata.js";
import { AT, create, link, mkdir, remove, rename, symlink, truncate } from "./names.js";
import { open, openat2, WRITING_FLAGS } from "./open.js";
import { bind } from "./sockets.js";
import type { RequestName } from "../../requests.js";
import type { NameChange } from "../../files/change/change.js";

export interface Trapped {
  readonly handle: Handler;
  /** The call is trapped if any of these conditions holds, or always if there are none. */
  readonly when?: readonly NonNullable<Trap["when"]>[];
}

const always = (handle: Handler): Trapped => ({ handle });
const withAny = (argument: number, bits: number[], handle: Handler): Trapped => ({
  handle,
  when: bits.map((bit) => ({ argument, mask: bit, value: bit })),
});
const made = (kind: "mkdir" | "mknod", c: Call, index: number) => (): NameChange => ({
  kind,
  mode: c.int(index) & 0xffff,
  umask: c.umask(),
});
const NOFOLLOW = AT.SYMLINK_NOFOLLOW;

export type TrappedCalls = { readonly [Name in RequestName<"systemCall">]?: Trapped };

export const FILE_CALLS: TrappedCalls = {
  open: withAny(1, WRITING_FLAGS, (c) => open(c, c.name(0), c.int(1), c.int(2))),
  openat: withAny(2, WRITING_FLAGS, (c) => open(c, c.nameAt(0), c.int(2), c.int(3))),
  openat2: always(openat2),
  creat: always((c) => open(c, c.name(0), O.WRONLY | O.CREAT | O.TRUNC, c.int(1))),
  truncate: always((c) => truncate(c, c.name(0), c.word(1))),

  mkdir: always((c) => mkdir(c, c.name(0), made("mkdir", c, 1))),
  mkdirat: always((c) => mkdir(c, c.nameAt(0), made("mkdir", c, 2))),
  mknod: always((c) => create(c, c.name(0), made("mknod", c, 1))),
  mknodat: always((c) => create(c, c.nameAt(0), made("mknod", c, 2))),
  bind: always(bind),
  symlink: always((c) => symlink(c, c.string(0), c.name(1))),
  symlinkat: always((c) => symlink(c, c.string(0), c.nameAt(1))),
  link: always((c) => link(c, c.name(0), c.name(1), 0)),
  linkat: always((c) => link(c, c.nameAt(0), c.nameAt(2), c.int(4))),
  rename: always((c) => rename(c, c.name(0), c.name(1), 0)),
  renameat: always((c) => rename(c, c.nameAt(0), c.nameAt(2), 0)),
  renameat2: always((c) => rename(c, c.nameAt(0), c.nameAt(2), c.int(4))),
  unlink: always((c) => remove(c, c.name(0), 0)),
  unlinkat: always((c) => remove(c, c.nameAt(0), c.int(2))),
  rmdir: always((c) => remove(c, c.name(0), AT.REMOVEDIR)),

  chmod: always((c) => alter(c, c.name(0), 0, mode(c, 1))),
  fchmod: always((c) => alterOpen(c, c.int(0), mode(c, 1))),
  fchmodat: always((c) => alter(c, c.nameAt(0), 0, mode(c, 2))),
  chown: always((c) => alter(c, c.name(0), 0, owner(c, 1))),
  lchown: always((c) => alter(c, c.name(0), NOFOLLOW, owner(c, 1))),
  fchown: always((c) => alterOpen(c, c.int(0), owner(c, 1))),
  fchownat: always((c) => alter(c, c.nameAt(0), c.int(4), owner(c, 2))),
  utime: always((c) => alter(c, c.name(0), 0, times(c, 1, 0n))),
  utimes: always((c) => alter(c, c.name(0), 0, times(c, 1, 1000n))),
  futimesat: always((c) => alterTimesAt(c, 0, times(c, 2, 1000n))),
  utimensat: always((c) => alterTimesAt(c, c.int(3), times(c, 2, 1n))),
  setxattr: always((c) => alter(c, c.name(0), 0, attribute(c))),
  lsetxattr: always((c) => alter(c, c.name(0), NOFOLLOW, attribute(c))),
  fsetxattr: always((c) => alterOpen(c, c.int(0), attribute(c))),
  removexattr: always((c) => alter(c, c.name(0), 0, noAttribute(c))),
  lremovexattr: always((c) => alter(c, c.name(0), NOFOLLOW, noAttribute(c))),
  fremovexattr: always((c) => alterOpen(c, c.int(0), noAttribute(c))),

  access: withAny(1, [W_OK], (c) => access(c, c.name(0), c.int(1), 0)),
  faccessat: withAny(2, [W_OK], (c) => access(c, c.nameAt(0), c.int(2), 0)),
  faccessat2: withAny(2, [W_OK], (c) => access(c, c.nameAt(0), c.int(2), c.int(3))),

  // These change nothing. They are the moments at which staged files are complete.
  close: {
    handle: (c) => continueAfter(c.files.beforeClose(c)),
    when: [{ argument: 0, mask: 0xffffffff, value: STAGED_DESCRIPTOR }],
  },
  execve: always(() => CONTINUE),
  exit_group: always((c) => continueAfter(c.files.beforeExit(c, c.int(0) & 0xff))),
};
