// The logins that the user's own tools already have, and what the user has answered about them in this run. A cell
// holds a placeholder for each. network/with-logins.ts decides which request gets the value.
import type { RawPath } from "../../../native/binding/raw-path.js";
import { formatAuthority, normalizeHost } from "../../../policy/decide/address.js";
import { isBeneathUrl, isDownload, isPackageFileOf } from "../../../policy/decide/login-scope.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import { isDummyKey } from "../../../policy/secrets/dummy-keys.js";
import { CellwardError } from "../../protocol/errors.js";
import { USERS_LOGIN_LIMITS } from "../../protocol/limits.js";
import type { Carried, Credential } from "../../protocol/proxy/messages.js";
import type { Authorized } from "../authorized.js";
import type { Subject } from "../subject.js";
import { placeholderFor } from "./placeholder.js";
import type { Witness } from "./witness.js";

export interface UsersLogin {
  /** For the log and the question, such as "~/.npmrc". Never holds the value. */
  readonly source: string;
  /** Where it was read. It stops working once the policy keeps one of these from cells. */
  readonly files?: readonly RawPath[];
  /** Scheme, host, port and path prefix at which it works. */
  readonly url: URL;
  /** As in ~/.netrc, it is for the host alone, whatever the scheme and the port. Each port asks by itself. */
  readonly isForHost?: boolean;
  readonly value: string;
  /** "for-writes": a registry's token, which downloads use without a question. "always": ~/.netrc, git's and gh's logins. */
  readonly asks: "for-writes" | "always";
}

/** A login as one request would use it. */
export interface LoginUse extends Pick<UsersLogin, "files"> {
  /** An answer holds for every use with this key. */
  readonly key: string;
  /** Such as "your login from ~/.npmrc". */
  readonly name: string;
  readonly asks: "never" | "once" | "each-time";
  /** It may run a program on the host. Throws if there is no such login. */
  credential(permit: Authorized<unknown>): Credential | Promise<Credential>;
}

/** Undefined where the login does not work. */
export type FindUse = (facts: EndpointFacts, user: string | undefined) => LoginUse | undefined;

/** A cell, known only by its identity. */
type AnyCell = { readonly id: string };

export class UsersLogins {
  /** By key. A promise stands for an open question, and settles when that ends. */
  readonly answers = new Map<string, "yes" | { readonly denied: Subject } | Promise<void>>();
  /** By placeholder. */
  readonly #finders = new Map<string, FindUse>();
  readonly #offered = new Map<string, string>();
  readonly #fetched = new Map<string, { readonly until: number; readonly value: Promise<string> }>();
  readonly #cells = new WeakSet<AnyCell>();
  readonly #sentTo = new Set<string>();
  readonly #noted = new Set<string>();
  #lastFetch: Promise<unknown> = Promise.resolve();

  constructor(private readonly witness: Witness) {}

  offer({ source, files, url, isForHost, value, asks }: UsersLogin): string {
    const key = `${source} ${url.protocol}//${url.host}${url.pathname}`;
    // One file can hold several values for one URL. Their order tells them apart, and tells nothing of them.
    let placeholder = placeholderFor(`${key} ${asks}`);
    for (let count = 2; (this.#offered.get(placeholder) ?? value) !== value; count++)
      placeholder = placeholderFor(`${key} ${asks} ${count}`);
    this.#offered.set(placeholder, value);
    this.watch(source, value, placeholder);
    const use = { key, files, name: `your login from ${source}`, credential: () => credentialOf(placeholder, value) };
    this.provide(placeholder, (facts) => {
      if (isForHost && normalizeHost(url.hostname) === facts.host)
        return { ...use, key: `${source} ${facts.scheme}://${formatAuthority(facts)}`, asks: "once" };
      if (asks === "always") return isBeneathUrl(url, facts) ? { ...use, asks: "once" } : undefined;
      if (!isBeneathUrl(url, facts) && !isPackageFileOf(url, facts)) return undefined;
      return { ...use, asks: isDownload(facts) ? "never" : "each-time" };
    });
    return placeholder;
  }

  provide(placeholder: string, find: FindUse): void {
    this.#finders.set(placeholder, find);
  }

  watch(name: string, value: string, placeholder: string): void {
    if (!isDummyKey(value)) this.witness.watch({ kind: "secret", name, value, placeholder });
  }

  /** Keeps what a program on the host has answered, or its failure, for a short time. Only one runs at once. */
  fetched(key: string, fetch: () => Promise<string>): Promise<string> {
    const known = this.#fetched.get(key);
    if (known && Date.now() < known.until) return known.value;
    if (!known && this.#fetched.size >= USERS_LOGIN_LIMITS.perRun)
      throw new CellwardError("limit", `the run has used ${USERS_LOGIN_LIMITS.perRun} logins already`);
    const value = this.#lastFetch.then(fetch);
    this.#lastFetch = value.catch(() => undefined);
    this.#fetched.set(key, { until: Date.now() + USERS_LOGIN_LIMITS.keptMs, value });
    return value;
  }

  /** Lets a cell use the logins. In any other, such as a hosted server's, their placeholders are worth nothing. */
  admit(cell: AnyCell): void {
    this.#cells.add(cell);
  }

  admits(cell: AnyCell): boolean {
    return this.#cells.has(cell);
  }

  has(placeholder: string): boolean {
    return this.#finders.has(placeholder);
  }

  find({ placeholder, user }: Carried, facts: EndpointFacts): LoginUse | undefined {
    return this.#finders.get(placeholder)?.(facts, user);
  }

  /** So that a fault in a file is told once, and not for each cell. */
  isFirstNote(subject: string): boolean {
    return this.#noted.size < this.#noted.add(subject).size;
  }

  noteSentTo(facts: EndpointFacts): void {
    this.#sentTo.add(formatAuthority(facts));
  }

  wasSentTo(facts: EndpointFacts): boolean {
    return this.#sentTo.size > 0 && this.#sentTo.has(formatAuthority(facts));
  }
}

export function credentialOf(placeholder: string, value: string): Credential {
  if (/\p{Cc}/u.test(value)) throw new CellwardError("invalid", "it has a control character, so no header can hold it");
  return { placeholder, value: Buffer.from(value).toString("latin1") };
}
