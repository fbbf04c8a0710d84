// Reads the answer to an approval prompt from the keyboard. A cell can make the terminal produce input: many queries
// have replies, and some replies contain a "y". But a reply is an escape sequence and contains no Enter. So escape
// sequences are dropped, and only a complete line of "y" or "yes" approves, or of a whole word that adds a rule.
import { choiceTyped, type Choice } from "../protocol/choice.js";

export type Key = { readonly choice: Choice } | "enter" | "forward" | "back" | "edited";

const CTRL_C = "\x03";
const CTRL_D = "\x04";
const BELL = "\x07";
const ESCAPE = "\x1b";
const LONGEST_LINE = 12;
const PAGING: Readonly<Record<string, Key>> = { " ": "forward", b: "back" };

export class AnswerReader {
  #state: "text" | "escape" | "control" | "string" = "text";
  line = "";

  constructor(private readonly offersRule: boolean) {}

  /** Advances the parser. Returns true if `character` is part of an escape sequence. */
  #inSequence(character: string): boolean {
    if (this.#state === "string")
      this.#state = character === ESCAPE ? "escape" : character === BELL ? "text" : "string";
    else if (character === ESCAPE) this.#state = "escape";
    else if (this.#state === "escape")
      this.#state = "]P_^X".includes(character) ? "string" : "[O".includes(character) ? "control" : "text";
    else if (this.#state === "control") this.#state = /[@-~]/.test(character) ? "text" : "control";
    else return false;
    return true;
  }

  #key(character: string): Key | undefined {
    if (character === CTRL_C || character === CTRL_D) return { choice: false };
    if (this.#inSequence(character)) return undefined;
    if (character === "\r" || character === "\n") {
      const line = this.line;
      const choice = choiceTyped(line, this.offersRule);
      this.line = "";
      return choice !== undefined ? { choice } : line === "" ? "enter" : "edited";
    }
    if (this.line === "" && PAGING[character]) return PAGING[character];
    if (character === "\x7f" || character === "\b") this.line = this.line.slice(0, -1);
    else if (this.line.length < LONGEST_LINE) this.line += /[ -~]/.test(character) ? character : "?";
    return "edited";
  }

  read(keys: Buffer): Key[] {
    return [...keys.toString("latin1")].flatMap((character) => this.#key(character) ?? []);
  }
}
