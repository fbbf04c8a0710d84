// What a cell sees in the place of each secret in the user's settings. A login whose host is known becomes a
// placeholder, which the proxy swaps at that host alone. Any other secret becomes a canary.
import { unescape } from "node:querystring";
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { type LoginRule, NO_PASSWORD } from "../../../policy/presets/tool-logins.js";
import type { Run } from "../context.js";
import { sourceName } from "../files/masking/decoy.js";
import type { Span } from "../files/masking/formats/field.js";
import { replaceParts } from "../files/masking/mask.js";
import { isWorthWatching, looksLikeToken, secretSpans } from "../files/masking/secret-values.js";
import type { UsersLogin } from "../secrets/users-logins.js";

type Part = Parameters<typeof replaceParts>[1][number];

/** As in a list of Go's proxies, a URL ends at a comma or a bar. */
const URL_WITH_LOGIN = /\b(https?:\/\/)([^\s/"']+)@([^\s,|"']+)/g;
/** A Python index lies beside the files that it lists. */
const INDEX_PAGE = /(?<=\/)\+?simple\/?$/;

const bytesOf = (text: string): Buffer => Buffer.from(text, "latin1");
const toBase64 = (text: string): string => bytesOf(text).toString("base64");
const fromBase64 = (text: string): string => Buffer.from(text, "base64").toString("latin1");

function webAddress(text: string | undefined): URL | undefined {
  const url = URL.parse(text ?? "");
  if (!url || !/^https?:$/.test(url.protocol)) return undefined;
  return new URL(url.origin + url.pathname);
}

/** The secrets of one file or variable. All texts have one character for each byte. */
export class SecretValues {
  #canaries = 0;

  /** `source` names the file in the log and in questions. */
  constructor(
    private readonly run: Pick<Run, "secrets" | "witness">,
    private readonly source: RawPath,
    private readonly files: readonly RawPath[] = [],
  ) {}

  /** Has the witness watch for a value that is left out. */
  watch(key: string, secret: string): void {
    if (isWorthWatching("secret", secret))
      this.run.witness.watch({ kind: "secret", name: sourceName(this.source, key), value: bytesOf(secret) });
  }

  canary(key: string, secret: string): string {
    this.watch(key, secret);
    const number = ++this.#canaries > 1 ? `#${this.#canaries}` : "";
    return this.run.witness.plant(sourceName(this.source, key) + number);
  }

  /** Without the address of a registry, a login is a secret like any other. */
  login(key: string, value: string, address: string | undefined, rule: Omit<LoginRule, "key" | "url">): string {
    const url = webAddress(address);
    if (!url) return this.canary(key, value);
    const asks = rule.alwaysAsks ? "always" : "for-writes";
    const offer = (secret: string): string => this.#offer(url, asks, bytesOf(secret).toString(), rule.isForHost);
    if (rule.encoding === "base64") return toBase64(offer(fromBase64(value)));
    if (rule.encoding !== "pair") return offer(value);
    return value.includes(":") ? pairWith(offer, value) : toBase64(pairWith(offer, fromBase64(value)));
  }

  /** Replaces the logins in `value`'s URLs, and the secrets that `find` sees in the rest of it. */
  masked(key: string, value: string, find: (text: string) => Span[], asks: UsersLogin["asks"] = "always"): string {
    // The logins are taken out first. With them in it, a list of URLs looks like one long password.
    const logins: Part[] = [];
    let removed = 0;
    const rest = value.replace(URL_WITH_LOGIN, (whole, scheme: string, login: string, place: string, index: number) => {
      const url = webAddress(scheme + place.replace(INDEX_PAGE, ""));
      // With an empty password, the name is the token.
      const isSecret = login.endsWith(":") || secretSpans(`${scheme}${login}@`, false).length > 0;
      if (!url || !isSecret) return whole;
      const start = index + scheme.length - removed;
      logins.push({
        start,
        end: start,
        by: `${pairWith((secret) => this.#offer(url, asks, unescape(secret)), login)}@`,
      });
      removed += login.length + 1;
      return scheme + place;
    });
    const secrets = find(rest).map(([start, end]) => ({ start, end, by: this.canary(key, rest.slice(start, end)) }));
    const kept = logins.filter(({ start: at }) => secrets.every(({ start, end }) => at <= start || at >= end));
    return replaceParts(
      rest,
      [...kept, ...secrets].sort((a, b) => a.start - b.start),
    );
  }

  #offer(url: URL, asks: UsersLogin["asks"], value: string, isForHost?: boolean): string {
    const { source, files } = this;
    return this.run.secrets.offerLogin({ source: pathText(source), files, url, isForHost, value, asks });
  }
}

/** A token may also stand in the place of the user's name. */
function pairWith(offer: (secret: string) => string, pair: string): string {
  const [user = "", password] = pair.split(/:(.*)/s);
  const hasPassword = !!password && password !== NO_PASSWORD;
  const shownUser = user && (!hasPassword || looksLikeToken(user)) ? offer(user) : user;
  return password === undefined ? shownUser : `${shownUser}:${hasPassword ? offer(password) : password}`;
}
