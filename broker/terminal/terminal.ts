// The cell's pseudo-terminal, connected to the user's terminal. The cell never gets the user's terminal itself: it
// could read from it after the run, or while the user answers an approval prompt.
import { readSync, writeSync } from "node:fs";
import { RELAY_LIMITS } from "../protocol/limits.js";
import { whenReadable, type Descriptor } from "../../native/binding/descriptor.js";
import { unless } from "../../native/binding/errno.js";
import { O, openTrusted } from "../../native/binding/open.js";
import { Owner } from "../../native/binding/owner.js";
import type { RawPath } from "../../native/binding/raw-path.js";
import * as tty from "../../native/binding/terminal.js";
import { THIS_PROCESS, type Caller } from "./caller.js";
import { EscapeFilter } from "./escape-filter.js";
import { Notices } from "./notices.js";
import { OutputCopier, RETRY_MS, writeAll } from "./output-copier.js";
import { PendingReplies } from "./replies.js";
import { topRowBanner, ScreenState } from "./screen-state.js";

const BELL = "\x07";
const CHECK_MS = 50;
const REPAINT_MS = 100;
/** The errors from a terminal that has hung up, or whose other side is closed. */
const TERMINAL_GONE = ["EIO", "EBADF", "ENOTTY"] as const;

/**
 * Opens the terminal again, so that flags such as O_NONBLOCK do not affect other programs. After `su`, its device may
 * belong to another user, and only /dev/tty can be opened.
 */
function reopenTerminal(fd: number, flags: number): Descriptor | undefined {
  const open = (path: string): Descriptor | undefined =>
    unless(["EACCES", "ENXIO", "EIO"], () => openTrusted(path as RawPath, flags | O.NOCTTY));
  return open(`/proc/self/fd/${fd}`) ?? open("/dev/tty");
}

export class CellTerminal implements Disposable {
  readonly #owner: Owner;
  readonly #keyboard: Descriptor;
  readonly #master: Descriptor;
  readonly #firstModes: tty.Modes;
  /** Present while the user's terminal is in raw mode and this process reads its input. */
  #rawMode: Disposable | undefined;
  /** Present at the same times: the modes to put back. */
  #formerModes: tty.Modes | undefined;
  #closesQuestion = "";
  /** The cell needs keyboard input, so the terminal should be acquired whenever possible. */
  #wanted: boolean;
  /** Another program in the pipeline, such as a pager, was reading keys when the terminal was acquired. */
  #contested = false;
  readonly #replies = new PendingReplies();
  #unsent = Buffer.alloc(0);
  #divert: ((keys: Buffer) => void) | undefined;
  readonly #notices = new Notices();
  /** The program takes single keys and goes back over its lines, as an agent does that stays on the main screen. */
  #redrawsInline = false;
  #bannerTimer: NodeJS.Timeout | undefined;
  readonly screen = new ScreenState();
  readonly copier: OutputCopier;
  /** The slave side of the pseudo-terminal, which the cell gets. */
  readonly device: Descriptor;

  /**
   * `shared` means that other programs in a pipeline may be using the terminal. It is then not touched until the cell
   * needs input.
   */
  static open(
    fd: number,
    shared: boolean,
    refuseCopy: () => false,
    caller: Caller = THIS_PROCESS,
  ): CellTerminal | undefined {
    using owner = new Owner();
    const keyboard = owner.own(reopenTerminal(fd, O.RDONLY | O.NONBLOCK));
    const display = owner.own(reopenTerminal(fd, O.WRONLY));
    return keyboard && display && new CellTerminal(owner, keyboard, display, shared, refuseCopy, caller);
  }

  private constructor(
    owner: Owner,
    keyboard: Descriptor,
    display: Descriptor,
    readonly shared: boolean,
    refuseCopy: () => false,
    readonly caller: Caller,
  ) {
    this.#keyboard = keyboard;
    this.#wanted = !shared;
    this.#master = owner.own(caller.takeTerminal?.() ?? tty.openPseudoTerminal());
    this.device = owner.own(tty.openPeer(this.#master));
    // Copy the modes only if they are the ordinary line-based ones. Others belong to a line editor or a pager.
    const modes = tty.modesOf(keyboard);
    if (tty.readsLines(modes)) tty.setModes(this.device, modes);
    this.#firstModes = tty.modesOf(this.device);
    this.resize();
    const filter = new EscapeFilter(
      (effect, body) => (effect === "copy" ? refuseCopy() : this.#mayCauseInput(body)),
      caller.env,
    );
    this.copier = owner.own(new OutputCopier(this.#master, display.fd, (chunk) => this.#observe(filter.pass(chunk))));
    this.#owner = owner.move();
  }

  /**
   * Starts forwarding keys. Until now, Ctrl-C reached this process as a signal. It polls, because a shell sends no
   * signal when it moves a running job to the foreground.
   */
  connect(): void {
    const timer = setInterval(() => this.acquire(), CHECK_MS).unref();
    this.#owner.defer(() => clearInterval(timer));
    this.acquire();
  }

  get size(): tty.Size {
    return tty.sizeOf(this.#keyboard);
  }

  get inBackground(): boolean {
    return this.caller.inBackgroundOf(this.#keyboard);
  }

  resize(extraColumns = 0): void {
    unless(TERMINAL_GONE, () => tty.copySize(this.#keyboard, this.#master, extraColumns));
  }

  /** Briefly changes the width, which makes a full-screen program redraw everything. */
  repaint(): void {
    this.resize(-1);
    setTimeout(() => this.resize(), REPAINT_MS).unref();
  }

  /**
   * Prints a message, which must end in a newline. While the program is drawing, the message is held back, and the bell
   * and a headline say that it has come.
   */
  tell(message: string): void {
    void this.copier.flush(() => {
      const isFirst = !this.#notices.areWaiting;
      this.#notices.add(message);
      if (!this.#isDrawing()) return this.#asLines(this.#notices.takeWaiting());
      // A program that only hides its cursor, as for a progress bar, could not be made to repaint the top row.
      if (!this.screen.onAlternateScreen && !this.#redrawsInline) return isFirst ? BELL : "";
      const bell = this.#bannerTimer ? "" : BELL;
      clearTimeout(this.#bannerTimer);
      this.#bannerTimer = setTimeout(() => {
        this.#bannerTimer = undefined;
        this.repaint();
      }, RELAY_LIMITS.headlineMs).unref();
      return bell + topRowBanner(message.slice(0, Math.min(message.indexOf("\n"), (this.size.columns || 80) - 1)));
    });
  }

  /** The messages that the person may have missed, for when the program has ended. */
  lastMessages(): string {
    return this.#asLines(this.#notices.takeAll());
  }

  #asLines(text: string): string {
    return this.#rawMode ? text.replaceAll("\n", "\r\n") : text;
  }

  #takesSingleKeys(): boolean {
    return unless(TERMINAL_GONE, () => !tty.readsLines(tty.modesOf(this.device))) ?? false;
  }

  #isDrawing(): boolean {
    this.#redrawsInline &&= this.#takesSingleKeys();
    return this.screen.isDrawing || this.#redrawsInline;
  }

  #observe(chunk: Buffer): Buffer {
    if (this.screen.observe(chunk)) {
      this.#notices.noteRedraw();
      this.#redrawsInline ||= this.#takesSingleKeys();
    }
    this.#keepForUndo();
    if (this.#notices.areWaiting && !this.#isDrawing())
      void this.copier.flush(() => (this.#isDrawing() ? "" : this.#asLines(this.#notices.takeWaiting())));
    return chunk;
  }

  /**
   * Allows a query only while this process is the terminal's sole reader. Otherwise the shell or a pager would read the
   * reply as typed keys.
   */
  #mayCauseInput(body: string): boolean {
    if (!this.#rawMode) this.#wanted ||= tty.readsLines(tty.modesOf(this.#keyboard));
    this.acquire();
    if (!this.#rawMode || this.#contested) return false;
    this.#replies.expect(body);
    return true;
  }

  /**
   * Turns reports off and discards outstanding replies. Call before the shell gets the terminal back, while the cell's
   * output is paused or has ended.
   */
  async drainReplies(): Promise<void> {
    if (!this.#rawMode || this.copier.failure || this.inBackground) return;
    using _discarding = this.divert(() => {});
    await this.#replies.drain((query) => this.#show(this.screen.stopReportsSequence + query));
  }

  /** Acquires the terminal again after the job was stopped, and restores the modes that the program had set. */
  async resume(): Promise<void> {
    this.acquire();
    if (this.screen.stopReportsSequence && this.#mayCauseInput("")) await this.#show(this.screen.restoreSequence);
  }

  /** Until the result is disposed of, `closing` is the first thing that the terminal needs if this process dies. */
  whileAsking(closing: string): Disposable {
    const keep = (sequence: string): void => {
      this.#closesQuestion = sequence;
      this.#keepForUndo();
    };
    keep(closing);
    return { [Symbol.dispose]: () => keep("") };
  }

  #keepForUndo(): void {
    this.caller.keepForUndo?.(this.#formerModes, this.#closesQuestion + this.screen.resetSequence);
  }

  /** Errors are ignored: they mean that the terminal is gone. */
  #show(text: string): Promise<void> {
    return writeAll(this.copier.target, Buffer.from(text)).catch(() => {});
  }

  /**
   * True once the cell has changed its terminal's modes, or the user has typed a line that no other program has read.
   */
  #needsKeyboard(): boolean {
    if (this.#divert) return true;
    const modes = tty.modesOf(this.#keyboard);
    this.#wanted ||= !tty.modesOf(this.device).equals(this.#firstModes);
    if (this.#wanted || !tty.readsLines(modes)) return this.#wanted;
    const line = this.#read();
    if (line) this.#send(line.length > 0 ? line : tty.endOfFileKey(modes));
    return (this.#wanted = line !== undefined);
  }

  /**
   * Puts the user's terminal in raw mode, if the cell needs input. In the background it lets go instead: the caller was
   * stopped or killed without warning, and the terminal is the shell's.
   */
  acquire(): void {
    unless(TERMINAL_GONE, () => {
      if (this.inBackground) return this.release();
      if (this.#rawMode || !this.#needsKeyboard()) return;
      using rawMode = new Owner();
      const before = tty.modesOf(this.#keyboard);
      this.#contested = this.shared && !tty.readsLines(before);
      // Forward lines that were typed ahead first: in raw mode, their line endings would be read differently.
      if (tty.readsLines(before) && !this.#divert)
        for (let line; (line = this.#read()) && line.length > 0;) this.#send(line);
      rawMode.own(this.#enterRawMode(before));
      rawMode.own(whenReadable(this.#keyboard, () => this.#onKeys()));
      this.#rawMode = rawMode.move();
      this.resize();
    });
  }

  #enterRawMode(before: tty.Modes): Disposable {
    const remember = (modes?: tty.Modes): void => {
      this.#formerModes = modes;
      this.#keepForUndo();
    };
    const raw = tty.rawModes(before, !this.shared);
    remember(before);
    tty.setModes(this.#keyboard, raw);
    const leave = (): void => {
      // A shell that has taken the terminal back may have set modes of its own.
      if (!this.inBackground || tty.modesOf(this.#keyboard).equals(raw)) tty.setModes(this.#keyboard, before);
    };
    return {
      [Symbol.dispose]() {
        unless(TERMINAL_GONE, leave);
        remember(undefined);
      },
    };
  }

  release(): void {
    this.#rawMode?.[Symbol.dispose]();
    this.#rawMode = undefined;
  }

  #read(): Buffer | undefined {
    const keys = Buffer.allocUnsafe(4096);
    const length = unless(["EAGAIN"], () => readSync(this.#keyboard.fd, keys));
    // The caller may have lost the terminal since the last look, and these keys are then not for the cell.
    return length === undefined || this.inBackground ? undefined : keys.subarray(0, length);
  }

  #onKeys(): void {
    if (this.inBackground) return this.release();
    const keys = unless(TERMINAL_GONE, () => this.#read() ?? "none");
    if (keys === "none") return;
    if (!keys?.length) return this.release();
    this.#replies.onInput(keys);
    if (this.#divert) this.#divert(keys);
    else this.#send(keys);
  }

  #send(keys: Buffer): void {
    const waiting = this.#unsent.length > 0;
    this.#unsent = Buffer.concat([this.#unsent, keys]);
    if (!waiting) this.#sendUnsent();
  }

  #sendUnsent(): void {
    const sent = unless(TERMINAL_GONE, () => unless(["EAGAIN"], () => writeSync(this.#master.fd, this.#unsent)) ?? 0);
    this.#unsent = this.#unsent.subarray(sent ?? Infinity);
    if (this.#unsent.length > 0) setTimeout(() => this.#sendUnsent(), RETRY_MS).unref();
  }

  /** Sends keys to `listener` instead of the cell, until the result is disposed of. */
  divert(listener: (keys: Buffer) => void): Disposable {
    this.#divert = listener;
    this.acquire();
    return {
      [Symbol.dispose]: () => {
        this.#divert = undefined;
        if (!this.#wanted) this.release();
      },
    };
  }

  [Symbol.dispose](): void {
    // Discard unread input: it was meant for the cell, and must not reach the user's shell.
    if (this.#rawMode && !this.inBackground) unless(TERMINAL_GONE, () => tty.dropInput(this.#keyboard));
    this.release();
    this.#owner[Symbol.dispose]();
  }
}
