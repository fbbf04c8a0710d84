// Tracks the terminal modes that a program has set, so that they can be restored or undone. Security does not depend on
// this: an approval prompt resets every mode, whatever was tracked here.

/** Modes in which the terminal sends unrequested reports: about the mouse, the focus, the theme and its size. */
export const REPORTING_MODES: readonly number[] = [9, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 1016, 2031, 2048];
/** All modes that change what the terminal sends: the above, plus cursor keys and bracketed paste. */
export const INPUT_MODES: readonly number[] = [1, ...REPORTING_MODES, 2004];
const ALTERNATE_SCREENS = [47, 1047, 1049];
const LINE_WRAP = 7;
const VISIBLE_CURSOR = 25;
const ON_BY_DEFAULT = [LINE_WRAP, VISIBLE_CURSOR];
const TRACKED_MODES: readonly number[] = [...INPUT_MODES, ...ALTERNATE_SCREENS, ...ON_BY_DEFAULT];

// eslint-disable-next-line no-control-regex
const SETTING = /\x1b\[(?:\?([\d;]+)([hl])|(>4(?:;\d?)?m)|((?:\d{1,4};\d{1,4})?r)|([<=>])(\d*)(?:;\d)?u)/g;

/** Sequences that move the cursor up or to a fixed row, scroll back, clear the screen or reset the terminal. */
// eslint-disable-next-line no-control-regex
const GOING_BACK = /\x1b(?:\[[\d;]*[AFHfdT]|\[[123]J|[Mc])/;

export const setMode = (mode: number, on: boolean): string => `\x1b[?${mode}${on ? "h" : "l"}`;

/** Shows `text` in the top row, and restores the cursor and the colours afterwards. */
export const topRowBanner = (text: string): string => `\x1b7\x1b[H\x1b[0;7m${text}\x1b[0m\x1b[K\x1b8`;

export class ScreenState {
  /** The modes that differ from their default. */
  readonly #changed = new Set<number>();
  #keyEncoding = "";
  #scrollRegion = "";
  /** State of kitty's keyboard protocol: how many entries were pushed, and whether flags were set without a push. */
  #pushedKeyFlags = 0;
  #setKeyFlags = false;

  /**
   * Returns whether the chunk may overwrite earlier lines of the main screen. It must come from the escape filter, which
   * never splits a sequence between chunks.
   */
  observe(chunk: Buffer): boolean {
    const text = chunk.toString("latin1");
    let seen = 0;
    let redraws = false;
    const lookUpTo = (end: number): void => {
      redraws ||= !this.onAlternateScreen && GOING_BACK.test(text.slice(seen, end));
      seen = end;
    };
    for (const match of text.matchAll(SETTING)) {
      lookUpTo(match.index);
      const [whole, modes = "", state, keyEncoding, scrollRegion, keyFlags, number] = match;
      if (keyFlags === ">") this.#pushedKeyFlags++;
      if (keyFlags === "<") this.#pushedKeyFlags = Math.max(this.#pushedKeyFlags - (Number(number) || 1), 0);
      if (keyFlags === "=" && this.#pushedKeyFlags === 0) this.#setKeyFlags = Number(number) !== 0;
      if (keyEncoding) this.#keyEncoding = whole;
      if (scrollRegion) this.#scrollRegion = whole;
      for (const mode of modes
        .split(";")
        .map(Number)
        .filter((each) => TRACKED_MODES.includes(each)))
        this.#changed[(state === "h") === ON_BY_DEFAULT.includes(mode) ? "delete" : "add"](mode);
    }
    lookUpTo(text.length);
    return redraws;
  }

  get onAlternateScreen(): boolean {
    return ALTERNATE_SCREENS.some((mode) => this.#changed.has(mode));
  }

  /** Whether the program seems to be drawing a user interface, which would garble or erase a line that we print. */
  get isDrawing(): boolean {
    return this.onAlternateScreen || this.#changed.has(VISIBLE_CURSOR);
  }

  /** Sequences that set the program's modes again, except for the alternate screen. */
  get restoreSequence(): string {
    const modes = [...this.#changed].filter((mode) => !ALTERNATE_SCREENS.includes(mode));
    const region = this.#scrollRegion && `\x1b7${this.#scrollRegion}\x1b8`;
    return modes.map((mode) => setMode(mode, !ON_BY_DEFAULT.includes(mode))).join("") + this.#keyEncoding + region;
  }

  /** Sequences that turn off the reports that the program asked for, so that none is typed into the user's shell. */
  get stopReportsSequence(): string {
    return REPORTING_MODES.map((mode) => (this.#changed.has(mode) ? setMode(mode, false) : "")).join("");
  }

  /** Sequences that reset the modes which a killed program left set. */
  get resetSequence(): string {
    const modes = [...this.#changed].map((mode) => setMode(mode, ON_BY_DEFAULT.includes(mode))).join("");
    const keyEncoding = /;[1-9]/.test(this.#keyEncoding) ? "\x1b[>4m" : "";
    const pop = this.#pushedKeyFlags > 0 ? `\x1b[<${this.#pushedKeyFlags}u` : "";
    const keyFlags = pop + (this.#setKeyFlags ? "\x1b[=0u" : "");
    // The main and the alternate screen have separate key flags, so reset them on both.
    return (this.onAlternateScreen ? keyFlags : "") + modes + keyEncoding + keyFlags;
  }
}
