// Takes real credentials out of what servers answer.
import { isDummyKey } from "../../../policy/secrets/dummy-keys.js";
import { strength, sum } from "../../../policy/secrets/strength.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import type { WatchedValue } from "../../protocol/proxy/witness.js";
import { remembered } from "../../protocol/remembered.js";
import { asBuffer, Detector } from "../detector/detector.js";
import { Pieces } from "../detector/pieces.js";
import { type ByteFilter, type Judge, ScannedStream } from "../detector/stream.js";
import { basicLogin } from "./credentials.js";

const REPLACE_ALL: Judge = { admit() {}, unread() {}, redacts: () => true, marker: ({ source }) => source.name };

export class ReplyCleaner {
  readonly #detector = new Detector(false);

  replace(value: string | Uint8Array, replacement: string): void {
    this.#detector.watch({ kind: "secret", name: replacement, value });
  }

  /** For a header, with one character a byte. */
  clean(text: string): string {
    return asBuffer(this.stream({ hold: false }).push(Buffer.from(text, "latin1"))).toString("latin1");
  }

  /** For a body, once decompressed. Its length may change. `hold` is as for the scanner's streams. */
  stream({ hold = true }: { readonly hold?: boolean } = {}): ByteFilter {
    return new ScannedStream(this.#detector, new Pieces(), REPLACE_ALL, hold);
  }
}

/**
 * Turns a Basic header that was sent back into the one that the cell wrote. Replacing only the password would leave
 * text that is no longer Base64. The padding stays, since the proxy reads Base64 with any.
 */
export function echoCleaner(sent: string, written: string): ReplyCleaner {
  const encoded = (header: string): string => header.replace(/^basic +|=+$/gi, "");
  const cleaner = new ReplyCleaner();
  cleaner.replace(encoded(sent), encoded(written));
  return cleaner;
}

export class ReplyCleaners {
  /** Replaces each of the run's secrets by its placeholder. */
  readonly ofServers = new ReplyCleaner();
  /**
   * A model is never shown a secret, so a guessable one in its reply is a coincidence. Replacing it there would put a
   * placeholder into the code that the model writes.
   */
  readonly ofModels = new ReplyCleaner();
  readonly #ofCompanyProxies = new Map<string, ReplyCleaner>();

  watch({ value, placeholder }: WatchedValue): void {
    if (placeholder === undefined) return;
    const bytes = Buffer.from(value, "latin1");
    this.ofServers.replace(bytes, placeholder);
    if (sum(strength(value)) >= WITNESS_LIMITS.weakBits) this.ofModels.replace(bytes, placeholder);
  }

  /** Takes out the company proxy's login. Undefined if it has none. */
  ofCompanyProxy(proxy: URL): ReplyCleaner | undefined {
    const login = basicLogin(proxy);
    if (login === undefined) return undefined;
    return remembered(this.#ofCompanyProxies, login, () => {
      const cleaner = new ReplyCleaner();
      const pair = Buffer.from(login, "base64").toString();
      const password = pair.slice(pair.indexOf(":") + 1);
      for (const value of isDummyKey(password) ? [login] : [login, password])
        cleaner.replace(value, "[redacted:proxy]");
      return cleaner;
    });
  }
}
