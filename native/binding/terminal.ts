// Terminals. The request numbers and `struct termios` are the same on x86-64 and arm64.
import { addon } from "./addon.js";
import { Descriptor } from "./descriptor.js";
import { checked } from "./errno.js";
import { O, openTrusted } from "./open.js";
import type { RawPath } from "./raw-path.js";

const native = addon<{
  terminal_control(fd: number, request: number, argument: Uint8Array | number): number;
  stream_seek(fd: number, offset: number, whence: number): number;
  process_group(): number;
}>();

const [TCGETS, TCSETS, TCFLSH, TIOCGPGRP, TIOCGWINSZ, TIOCSWINSZ] = [0x5401, 0x5402, 0x540b, 0x540f, 0x5413, 0x5414];
const [TIOCSPTLCK, TIOCGPTPEER] = [0x40045431, 0x5441];
const OFFSET = { input: 0, output: 4, local: 12, VEOF: 21, VTIME: 22, VMIN: 23 } as const;
const [BRKINT, ISTRIP, INLCR, IGNCR, ICRNL, IXON] = [0x2, 0x20, 0x40, 0x80, 0x100, 0x400];
const [OPOST, ISIG, ICANON, ECHO, ECHONL, TOSTOP, IEXTEN] = [0x1, 0x1, 0x2, 0x8, 0x40, 0x100, 0x8000];

/** A `struct termios`. */
export type Modes = Buffer;

export interface Size {
  readonly rows: number;
  readonly columns: number;
}

function query(terminal: Descriptor, request: number, bytes: number): Buffer {
  const answer = Buffer.alloc(bytes);
  checked(native.terminal_control(terminal.fd, request, answer));
  return answer;
}

export const isTerminal = (fd: number): boolean => native.terminal_control(fd, TCGETS, Buffer.alloc(36)) >= 0;
export const modesOf = (terminal: Descriptor): Modes => query(terminal, TCGETS, 36);
export const readsLines = (modes: Modes): boolean => (modes.readUInt32LE(OFFSET.local) & ICANON) !== 0;
export const stopsBackgroundWriters = (modes: Modes): boolean => (modes.readUInt32LE(OFFSET.local) & TOSTOP) !== 0;
export const endOfFileKey = (modes: Modes): Buffer => modes.subarray(OFFSET.VEOF, OFFSET.VEOF + 1);

export function setModes(terminal: Descriptor, modes: Modes): void {
  checked(native.terminal_control(terminal.fd, TCSETS, modes));
}

/** Every key arrives as it is typed. With `rawOutput`, a line feed no longer returns the cursor. */
export function rawModes(modes: Modes, rawOutput: boolean): Modes {
  const raw = Buffer.from(modes);
  const clear = (at: number, bits: number): number => raw.writeInt32LE(raw.readInt32LE(at) & ~bits, at);
  clear(OFFSET.input, BRKINT | ISTRIP | INLCR | IGNCR | ICRNL | IXON);
  clear(OFFSET.local, ISIG | ICANON | ECHO | ECHONL | IEXTEN);
  if (rawOutput) clear(OFFSET.output, OPOST);
  raw[OFFSET.VTIME] = 0;
  raw[OFFSET.VMIN] = 1;
  return raw;
}

export function sizeOf(terminal: Descriptor): Size {
  const size = query(terminal, TIOCGWINSZ, 8);
  return { rows: size.readUInt16LE(0), columns: size.readUInt16LE(2) };
}

/** The kernel sends SIGWINCH if the size changed. */
export function copySize(from: Descriptor, to: Descriptor, extraColumns = 0): void {
  const size = query(from, TIOCGWINSZ, 8);
  size.writeUInt16LE(Math.max(size.readUInt16LE(2) + extraColumns, 0), 2);
  checked(native.terminal_control(to.fd, TIOCSWINSZ, size));
}

export function dropInput(terminal: Descriptor): void {
  checked(native.terminal_control(terminal.fd, TCFLSH, 0));
}

/** Whether reading or changing the terminal would stop this process. Only its controlling terminal can. */
export function inBackgroundOf(terminal: Pick<Descriptor, "fd">): boolean {
  const group = Buffer.alloc(4);
  return native.terminal_control(terminal.fd, TIOCGPGRP, group) >= 0 && group.readInt32LE() !== native.process_group();
}

/** The multiplexer side of a new pseudo-terminal. */
export function openPseudoTerminal(): Descriptor {
  return openTrusted("/dev/ptmx" as RawPath, O.RDWR | O.NOCTTY | O.NONBLOCK);
}

/** The side that a program gets. */
export function openPeer(multiplexer: Descriptor): Descriptor {
  checked(native.terminal_control(multiplexer.fd, TIOCSPTLCK, Buffer.alloc(4)));
  return new Descriptor(native.terminal_control(multiplexer.fd, TIOCGPTPEER, O.RDWR | O.NOCTTY | O.CLOEXEC));
}

export const positionOf = (fd: number): number => checked(native.stream_seek(fd, 0, 1));

export function setPosition(fd: number, position: number): void {
  checked(native.stream_seek(fd, position, 0));
}
