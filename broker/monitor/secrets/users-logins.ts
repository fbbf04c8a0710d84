// The logins that the user's own tools already have. A cell holds a placeholder for each.
import { isDummyKey } from "../../../policy/secrets/dummy-keys.js";
import { sha256 } from "../../protocol/digest.js";
import type { Witness } from "./witness.js";

export interface UsersLogin {
  /** For the log and the question, such as "~/.npmrc". Never holds the value. */
  readonly source: string;
  /** Scheme, host, port and path prefix at which it works. */
  readonly url: URL;
  readonly value: string;
  /** "for-writes": a registry's token, which downloads use without a question. "always": ~/.netrc, git's and gh's logins. */
  readonly asks: "for-writes" | "always";
}

export class UsersLogins {
  /** By placeholder. */
  readonly #offered = new Map<string, UsersLogin>();

  constructor(private readonly witness: Witness) {}

  offer(login: UsersLogin): string {
    const { source, url, value } = login;
    // One file can hold several values for one URL. Their order tells them apart, and tells nothing of them.
    for (let index = 0; ; index++) {
      const placeholder = `cellward-placeholder-${sha256(`${source} ${url.origin}${url.pathname} ${index}`).slice(0, 24)}`;
      const known = this.#offered.get(placeholder);
      if (known && known.value !== value) continue;
      this.#offered.set(placeholder, login);
      if (!isDummyKey(value)) this.witness.watch({ kind: "secret", name: source, value, placeholder });
      return placeholder;
    }
  }
}
