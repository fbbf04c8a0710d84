// Shows an approval prompt on the user's terminal, while the cell's output is paused and it receives no keys.
import { setTimeout as sleep } from "node:timers/promises";
import type { Choice } from "../protocol/choice.js";
import { RELAY_LIMITS } from "../protocol/limits.js";
import { AnswerReader, type Key } from "./answer.js";
import { writeAll } from "./output-copier.js";
import { pagesOf } from "./pages.js";
import { INPUT_MODES, setMode } from "./screen-state.js";
import type { CellTerminal } from "./terminal.js";

const CLEAR = "\x1b[H\x1b[2J";
/** Ends any sequence that reached the terminal unfiltered through a pipeline, and leaves the printer and VT52 modes. */
const CANCEL_SEQUENCES = "\x18\x1b\\\x1b[4i\x1b<";
/** Resets every mode that could hide, recolour, move or translate text, or change how keys are encoded. */
const RESET = [
  "\x1b[0m\x0f\x1b(B\x1b%G\x1b[4l\x1b[r",
  ...[5, 6, 69, 2026, ...INPUT_MODES].map((mode) => setMode(mode, false)),
  ...[7, 25].map((mode) => setMode(mode, true)),
  ...[104, 110, 111, 112].map((colours) => `\x1b]${colours}\x07`),
  "\x1b[>4;0m\x1b[>0u",
].join("");
const POP_KEY_ENCODING = "\x1b[<u";

function screenOf(pages: string[][], page: number, typed: string, offersRule: boolean): string {
  const rule = offersRule ? ' (or "run" or "workspace" to add the rule)' : "";
  const paging = pages.length > 1 ? `Page ${page + 1} of ${pages.length} (space: next, b: back). ` : "";
  return `${CLEAR}${pages[page]?.join("\r\n")}\r\n\r\n\x1b[1m${paging}Allow this? [y/N]${rule}\x1b[0m ${typed}`;
}

/** Resolves to the answer, or to undefined if `signal` aborts first. */
export async function ask(
  terminal: CellTerminal,
  text: string,
  signal: AbortSignal,
  offersRule: boolean,
): Promise<Choice | undefined> {
  const show = (output: string): Promise<void> => writeAll(terminal.copier.target, Buffer.from(output));
  const reader = new AnswerReader(offersRule);
  const keys: Key[] = [];
  let lastKeyAt = 0;
  let isOnScreen = false;
  let wake = (): void => {};
  using _keyboard = terminal.divert((typed) => {
    keys.push(...reader.read(typed));
    lastKeyAt = performance.now();
    wake();
  });
  const interrupt = (): void => wake();
  const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});

  /** Waits for a pause in the typing, so that no key can answer a question that the user has not seen. */
  async function discardTyping(): Promise<void> {
    lastKeyAt = performance.now();
    for (let left; !signal.aborted && (left = lastKeyAt + RELAY_LIMITS.quietKeyboardMs - performance.now()) > 0;)
      await pause(left);
    keys.length = 0;
    reader.line = "";
  }

  async function readAnswer(): Promise<Choice | undefined> {
    for (let page = 0, shown = -1, size = "", pages: string[][] = []; !signal.aborted;) {
      if (!isOnScreen) await discardTyping();
      isOnScreen = true;
      const currentSize = JSON.stringify(terminal.size);
      if (currentSize !== size) pages = pagesOf(text, terminal.size);
      size = currentSize;
      for (const key of keys.splice(0)) {
        const last = pages.length - 1;
        if (key === "enter" && page === last) return false;
        if (typeof key === "string") page += key === "back" ? -1 : key === "edited" ? 0 : 1;
        else if (typeof key.choice === "boolean" || shown === last) return key.choice;
        // The last page says what a rule would cover, so none is added from another.
        else page = last;
      }
      page = Math.max(0, Math.min(page, pages.length - 1));
      const woken = new Promise<void>((resolve) => (wake = resolve));
      await show(screenOf(pages, page, reader.line, offersRule));
      shown = page;
      if (!signal.aborted) await woken;
    }
    return undefined;
  }

  const fullScreen = terminal.screen.onAlternateScreen;
  using _undo = terminal.whileAsking(fullScreen ? "" : setMode(1049, false));
  await show(`${CANCEL_SEQUENCES}${fullScreen ? "" : setMode(1049, true)}${RESET}${CLEAR}`);
  signal.addEventListener("abort", interrupt);
  using _resizes = terminal.caller.onSignal("SIGWINCH", interrupt);
  // While the job was stopped, the shell has had the screen.
  using _continuations = terminal.caller.onSignal("SIGCONT", () => {
    isOnScreen = false;
    wake();
  });
  try {
    return await readAnswer();
  } finally {
    signal.removeEventListener("abort", interrupt);
    await show(
      `${POP_KEY_ENCODING}${CLEAR}${fullScreen ? "" : setMode(1049, false)}${terminal.screen.restoreSequence}`,
    );
    if (fullScreen) terminal.repaint();
  }
}
