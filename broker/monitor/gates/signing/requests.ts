// Decodes what native/cell-init/ask.c sends for the stand-ins in signing/stand-in.ts.
import { pathText, type RawPath } from "../../../../native/binding/raw-path.js";
import { CellwardError } from "../../../protocol/errors.js";
import { SIGNING_LIMITS } from "../../../protocol/limits.js";
import type { Cell } from "../../context.js";
import { isListed, type RequestName } from "../../requests.js";
import { publicKey } from "../../signing/public-key.js";
import { sign } from "../../signing/sign.js";
import { type KeyClaim, signerFor } from "../../signing/signer.js";
import { FORMATS } from "../../signing/stand-in.js";

export interface Reply {
  /** The exit code of the program that asked. */
  readonly code: number;
  readonly text?: string | Uint8Array;
}

const malformed = (): CellwardError => new CellwardError("invalid", "the request for signing cannot be read");

class Fields {
  #at = 0;

  constructor(private readonly message: Buffer) {}

  next(): RawPath {
    const end = this.message.indexOf(0, this.#at);
    if (end < 0 || end > SIGNING_LIMITS.fieldBytes) throw malformed();
    const field = this.message.toString("latin1", this.#at, end) as RawPath;
    this.#at = end + 1;
    return field;
  }

  claim(): KeyClaim {
    const name = this.next();
    const format = FORMATS.find((one) => one === name);
    if (!format) throw malformed();
    return { format, key: pathText(this.next()), gitDir: this.next() };
  }

  body(): Buffer {
    if (this.message.length - this.#at > SIGNING_LIMITS.objectBytes) throw tooLarge();
    return this.message.subarray(this.#at);
  }
}

export const tooLarge = (): CellwardError =>
  new CellwardError("limit", `a commit or tag of more than ${SIGNING_LIMITS.objectBytes >> 20} MiB is not signed`);

type Handler = (cell: Cell, fields: Fields, signal: AbortSignal) => Reply | Promise<Reply>;

export const SIGNING_REQUESTS = {
  sign: async (cell, fields, signal) => ({
    code: 0,
    text: await sign(cell, { ...fields.claim(), payload: fields.body() }, signal),
  }),
  isUsersKey: (cell, fields) => ({ code: signerFor(cell, fields.claim()) ? 0 : 1 }),
  publicKey: async (cell, fields, signal) => ({ code: 0, text: await publicKey(cell, fields.next(), signal) }),
} satisfies Record<RequestName<"signing">, Handler>;

export async function answer(cell: Cell, message: Buffer, signal: AbortSignal): Promise<Reply> {
  const fields = new Fields(message);
  const name: string = fields.next();
  if (!isListed("signing", name)) throw malformed();
  return SIGNING_REQUESTS[name](cell, fields, signal);
}
