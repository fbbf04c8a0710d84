import type { Login } from "../model/confinement.js";
import type { Model, Provider } from "../model/model-route.js";
import type { Sections } from "./schema.js";
import type { Site } from "./site.js";
import { at, type Entry, last, members, merged, problemAt } from "./source.js";

type WrittenModel = NonNullable<NonNullable<Sections["agents"]>[string]["model"]>;
type WrittenRoute = NonNullable<WrittenModel["routes"]>[string];
type Routes = readonly Entry<Record<string, WrittenRoute>>[];

function loginOf(entries: readonly Entry<NonNullable<WrittenModel["login"]>>[]): Login | undefined {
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

function providerOf(entries: readonly Entry<WrittenRoute>[]): Provider {
  return {
    when: last(entries, "when") ?? [],
    refuse: last(entries, "refuse"),
    url: last(entries, "url") ?? "",
    urlFrom: last(entries, "url_from") ?? [],
    paths: last(entries, "paths") ?? [],
    urls: last(entries, "urls") ?? [],
    key: last(entries, "key"),
    keyFrom: last(entries, "key_from"),
    header: last(entries, "header")?.toLowerCase(),
    tokens: last(entries, "tokens") ?? [],
    withoutKey: last(entries, "without_key"),
    pass: last(entries, "pass") ?? [],
    unsupported: last(entries, "unsupported") ?? [],
    values: merged(at(entries, "values")),
    env: merged(at(entries, "env")),
    files: merged(at(entries, "files")),
  };
}

/** A route has none of the usual route's addresses or keys, so that a key cannot stray to another vendor. */
function routesOf(site: Site, tables: Routes, served: Routes, usual: Provider): Provider[] {
  const all = members(tables);
  function entriesOf(name: string, outer: readonly string[]): Entry<WrittenRoute>[] {
    const own = all.flatMap(([key, entry]) => (key === name ? [entry] : []));
    const like = at(own, "like").at(-1);
    if (!like) return own;
    if (!outer.includes(like.value) && all.some(([key]) => key === like.value))
      return [...entriesOf(like.value, [...outer, like.value]), ...own];
    site.errors.push(problemAt(like, "this names no other route"));
    return own;
  }
  // Added routes come first, since a preset may end with one that refuses all else.
  const first = members(tables.slice(0, 1)).map(([name]) => name);
  const order = [...all.map(([name]) => name).filter((name) => !first.includes(name)), ...first];
  return [...new Set(order)].map((name) => {
    const entries = entriesOf(name, [name]);
    const own = providerOf(entries);
    if (own.when.length === 0 || (own.refuse === undefined && own.url === "" && own.urlFrom.length === 0))
      site.errors.push(...entries.slice(-1).map((one) => problemAt(one, "a route needs when, and a url or url_from")));
    return {
      ...own,
      refuse: members(served).some(([key]) => key === name) ? own.refuse : "the policy names the model's address",
      paths: last(entries, "paths") ?? usual.paths,
      pass: [...usual.pass, ...own.pass],
      unsupported: [...usual.unsupported, ...own.unsupported],
      values: { ...usual.values, ...own.values },
      env: { ...usual.env, ...own.env },
      files: { ...usual.files, ...own.files },
    };
  });
}

export function modelOf(site: Site, entries: readonly Entry<WrittenModel>[]): Model | undefined {
  if (last(entries, "url") === undefined || last(entries, "paths") === undefined) {
    site.errors.push(...entries.slice(-1).map((entry) => problemAt(entry, "a model needs a url and paths")));
    return undefined;
  }
  const usual = providerOf(entries);
  const latest = (key: keyof WrittenModel): number => entries.findLastIndex(({ value }) => value[key] !== undefined);
  // A policy that replaces a preset's URL has said where the code goes, so the preset's other routes are refused.
  const sinceUrl = entries.slice(latest("url"));
  return {
    ...usual,
    keyFrom: last(entries.slice(Math.max(0, latest("key"))), "key_from"),
    login: loginOf(at(entries, "login")),
    headersFrom: last(entries, "headers_from"),
    gatewaySettings: last(entries, "gateway_settings"),
    hasOwnUrl: latest("gateway_settings") < latest("url"),
    inputs: Object.fromEntries(members(at(entries, "inputs")).map(([name, { value }]) => [name, value])),
    routes: routesOf(site, at(entries, "routes"), at(sinceUrl, "routes"), usual),
  };
}

/** The caller's variables that may hold a credential for the model, whichever route is taken. */
export function credentialVariables(model: Model): string[] {
  const names = [model, ...model.routes].flatMap(({ key = "", keyFrom = [], tokens }) => [key, ...keyFrom, ...tokens]);
  return [...new Set([...names, model.headersFrom?.variable ?? ""])].filter((name) => /^\w+$/.test(name));
}
