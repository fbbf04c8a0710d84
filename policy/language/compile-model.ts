import type { Model } from "../model/model-route.js";
import type { Sections } from "./schema.js";
import type { Site } from "./site.js";
import { at, type Entry, last, problemAt } from "./source.js";

type Written = NonNullable<Sections["agents"]>[string];

export function modelOf(site: Site, entries: readonly Entry<NonNullable<Written["model"]>>[]): Model | undefined {
  const [url, paths, login] = [last(entries, "url"), last(entries, "paths"), last(entries, "login")];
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
    login: login && { url: last(at(entries, "login"), "url"), tokenUrl: login.token_url, urls: login.urls },
    urlFrom: last(entries, "url_from") ?? [],
    tokens: last(entries, "tokens") ?? [],
    headersFrom: last(entries, "headers_from"),
    pass: last(entries, "pass") ?? [],
    unsupported: last(entries, "unsupported") ?? [],
    gatewaySettings: last(sinceUrl, "gateway_settings"),
  };
}
