import type { Login } from "../model/confinement.js";
import type { Model } from "../model/model-route.js";
import type { Sections } from "./schema.js";
import type { Site } from "./site.js";
import { at, type Entry, last, merged, problemAt } from "./source.js";

type Written = NonNullable<Sections["agents"]>[string];

function loginOf(entries: readonly Entry<NonNullable<NonNullable<Written["model"]>["login"]>>[]): Login | undefined {
  const tokenUrl = last(entries, "token_url");
  if (tokenUrl === undefined) return undefined;
  return {
    url: last(entries, "url"),
    tokenUrl,
    // The refresh token of a replaced endpoint must not go to the preset's vendor.
    revokeUrl: last(
      entries.filter(({ value }) => value.token_url === tokenUrl),
      "revoke_url",
    ),
    urls: last(entries, "urls") ?? [],
    signInUrls: last(entries, "sign_in_urls") ?? [],
    account: last(entries, "account") ?? [],
    details: last(entries, "details") ?? [],
    file: last(entries, "file"),
    values: merged(at(entries, "values")),
  };
}

export function modelOf(site: Site, entries: readonly Entry<NonNullable<Written["model"]>>[]): Model | undefined {
  const [url, paths] = [last(entries, "url"), last(entries, "paths")];
  if (url === undefined || paths === undefined) {
    site.errors.push(...entries.slice(-1).map((entry) => problemAt(entry, "a model needs a url and paths")));
    return undefined;
  }
  // A policy that replaces a preset's URL has said where the key goes, so the agent's own settings no longer matter.
  const sinceUrl = entries.slice(entries.findLastIndex(({ value }) => value.url !== undefined));
  return {
    url,
    paths,
    key: last(entries, "key"),
    header: last(entries, "header")?.toLowerCase(),
    login: loginOf(at(entries, "login")),
    values: merged(at(entries, "values")),
    env: merged(at(entries, "env")),
    urlFrom: last(entries, "url_from") ?? [],
    tokens: last(entries, "tokens") ?? [],
    headersFrom: last(entries, "headers_from"),
    pass: last(entries, "pass") ?? [],
    unsupported: last(entries, "unsupported") ?? [],
    gatewaySettings: last(sinceUrl, "gateway_settings"),
  };
}
