// Parses a GraphQL request by the grammar of executable documents, less its mutations and subscriptions.
import { USERS_LOGIN_LIMITS } from "../../protocol/limits.js";

const IGNORED = /(?:[ \t\r\n,]|#[^\r\n]*)*/y;
const NAME = /^[_A-Za-z]\w*$/;
const TOKEN = new RegExp(
  [
    String.raw`\.\.\.|[!$():=@[\]{}]|[_A-Za-z]\w*`,
    String.raw`-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?(?![\w.])`,
    String.raw`"""(?:\\"""|(?!"""|\\""")[^])*"""`,
    String.raw`"(?!"")(?:[^"\\\r\n]|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*"`,
    "$",
  ].join("|"),
  "y",
);
/**
 * Servers differ on where a string or a comment ends. Without these words anywhere in the text, none of them can find
 * such an operation in it. Names have no escapes.
 */
const WRITING_KEYWORD = /(?<![A-Za-z])(?:mutation|subscription)(?![A-Za-z])/i;

class Parser {
  /** Empty at the end of the text. */
  #token = "";
  #at = 0;
  #depth = 0;

  constructor(private readonly text: string) {
    this.#next();
  }

  document(): void {
    do this.#definition();
    while (this.#token !== "");
  }

  #next(): void {
    IGNORED.lastIndex = this.#at;
    IGNORED.test(this.text);
    TOKEN.lastIndex = IGNORED.lastIndex;
    const token = TOKEN.exec(this.text)?.[0];
    if (token === undefined) throw new SyntaxError("an unknown token");
    this.#token = token;
    this.#at = TOKEN.lastIndex;
  }

  #takes(token: string): boolean {
    if (this.#token !== token) return false;
    this.#next();
    return true;
  }

  #expect(token: string): void {
    if (!this.#takes(token)) throw new SyntaxError(`expected ${token}`);
  }

  #takesName(): boolean {
    return NAME.test(this.#token) && this.#takes(this.#token);
  }

  #name(): void {
    if (!this.#takesName()) throw new SyntaxError("expected a name");
  }

  /** Items between brackets. False if no bracket opens here. */
  #list(open: string, close: string, item: () => void, mayBeEmpty = false): boolean {
    if (!this.#takes(open)) return false;
    if (++this.#depth > USERS_LOGIN_LIMITS.queryDepth) throw new SyntaxError("nested too deeply");
    if (!mayBeEmpty) item();
    while (!this.#takes(close)) item();
    this.#depth--;
    return true;
  }

  #definition(): void {
    if (this.#takes("query")) {
      this.#takesName();
      this.#list("(", ")", () => this.#variable());
      this.#directives();
    } else if (this.#takes("fragment")) {
      this.#name();
      this.#expect("on");
      this.#name();
      this.#directives();
    }
    if (!this.#selections()) throw new SyntaxError("expected a query or a fragment");
  }

  #variable(): void {
    this.#expect("$");
    this.#name();
    this.#expect(":");
    this.#type();
    if (this.#takes("=")) this.#value();
    this.#directives();
  }

  #type(): void {
    if (!this.#list("[", "]", () => this.#type())) this.#name();
    this.#takes("!");
  }

  #selections(): boolean {
    return this.#list("{", "}", () => (this.#takes("...") ? this.#fragment() : this.#field()));
  }

  #fragment(): void {
    const hasType = this.#takes("on");
    if (hasType) this.#name();
    const isSpread = !hasType && this.#takesName();
    this.#directives();
    if (!isSpread && !this.#selections()) throw new SyntaxError("expected selections");
  }

  #field(): void {
    this.#name();
    if (this.#takes(":")) this.#name();
    this.#list("(", ")", () => this.#member());
    this.#directives();
    this.#selections();
  }

  #directives(): void {
    while (this.#takes("@")) {
      this.#name();
      this.#list("(", ")", () => this.#member());
    }
  }

  #member(): void {
    this.#name();
    this.#expect(":");
    this.#value();
  }

  #value(): void {
    if (this.#list("[", "]", () => this.#value(), true) || this.#list("{", "}", () => this.#member(), true)) return;
    if (/^["\d-]/.test(this.#token)) return this.#next();
    this.#takes("$");
    this.#name();
  }
}

export function hasOnlyQueries(document: string): boolean {
  if (WRITING_KEYWORD.test(document)) return false;
  try {
    new Parser(document).document();
    return true;
  } catch (error) {
    // A very long string or comment overflows the stack of a regular expression.
    if (error instanceof SyntaxError || error instanceof RangeError) return false;
    throw error;
  }
}
