// Chooses the address and the credentials with which an agent reaches its model. The admin's ceiling is applied later,
// at the start and to each request.
import { isIP } from "node:net";
import type { Model, ModelRoute, Provider } from "../../../../policy/model/policy.js";
import { valueAt } from "../../../protocol/value-at.js";
import type { Run } from "../../context.js";
import { CallerSettings, findSettings, parseSettings, type SettingsFile } from "./caller-settings.js";
import { headerCredentials } from "./custom-headers.js";
import { describeSource, invalid, isSwitchedOn, ModelChoice } from "./model-choice.js";

export interface RouteRequest {
  /** The agent's. */
  readonly name: string;
  readonly args: readonly string[];
  readonly modelUrl?: string;
  readonly login: boolean;
}

export interface ChosenRoute {
  readonly route: ModelRoute;
  /** The part of the agent's definition that the route was made from. */
  readonly provider: Provider;
  readonly choice: ModelChoice;
  /** The variable that an agent should read, if it can be told of only one. */
  readonly keyVariable: string;
  /** Whether the caller has named another address than the provider's own. */
  readonly isGateway: boolean;
}

type Credentials = NonNullable<ModelRoute["credentials"]>;

/** The URL is written into the agent's settings, so it has no character that means anything in those. */
const PLAIN_URL = /^https?:\/\/[\w.:[\]-]+(\/[\w.~%:@+=,/-]*)?$/;

/** A URL without a path keeps the usual one, such as `/v1`. `source` says who gave it. */
function checkedUrl(given: string, source: string, usual = given): string {
  if (!PLAIN_URL.test(given) || !URL.canParse(given))
    throw invalid(`${source} must be http:// or https://, a host and perhaps a path, with no user or query`);
  const { protocol, hostname, origin, pathname } = new URL(given);
  const loopback = ["localhost", "[::1]"].includes(hostname) || (isIP(hostname) === 4 && hostname.startsWith("127."));
  if (protocol === "http:" && !loopback)
    throw invalid(`${source}: a model that is not on loopback must be reached by https://`);
  const usualPath = /^https?:\/\/[^/]*(.*)/i.exec(usual)?.[1] ?? "";
  return origin + (pathname === "/" ? usualPath : pathname).replace(/\/+$/, "");
}

/** `source` is absent for the provider's own address. */
async function chooseUrl(
  { url, urlFrom }: Provider,
  choice: ModelChoice,
  modelUrl: string | undefined,
): Promise<{ url: string; source?: string }> {
  const sources = await choice.expandAll(urlFrom);
  const given =
    modelUrl === undefined ? await choice.caller.first(sources) : { source: "--model-url", value: modelUrl };
  if (given) {
    const source = describeSource(given.source);
    return { url: checkedUrl(given.value, source, url), source };
  }
  if (url === "") throw invalid(`this route to the model needs ${sources.map(describeSource).join(" or ")}`);
  return { url: checkedUrl(await choice.expand(url), "the model's URL") };
}

/** Stops a key that may be meant for a gateway from going to the vendor. */
async function requireNoOtherRoute(
  { gatewaySettings }: Model,
  files: readonly SettingsFile[],
  choice: ModelChoice,
  url: string,
): Promise<void> {
  const plain = (value: unknown): string => (isSwitchedOn(value) ? String(value).replace(/\/$/, "") : "");
  for (const [written, usual] of Object.entries(gatewaySettings?.usual ?? {})) {
    const key = await choice.expand(written);
    // Most files lack the key, and then no parser is loaded.
    for (const file of files.filter(({ text }) => text.includes(key.split(".").at(-1) ?? ""))) {
      const value = plain(valueAt(await parseSettings(file), key));
      if (["", url, plain(usual)].includes(value)) continue;
      const isForeign = file.origin === "foreign";
      const asVariable = key.replace(`${gatewaySettings?.variables}.`, "");
      const own = (await choice.caller.find(`settings:${key}`)) ?? (await choice.caller.find(asVariable));
      if (isForeign ? plain(own) === value : own !== undefined && plain(own) !== value) continue;
      const why = isForeign
        ? "but a repository or a cell could have written that file"
        : "which Cellward cannot follow";
      throw invalid(
        `${key} in ${file.name} chooses another route to the model, ${why}. ` +
          `Say where the key may go with --model-url: your gateway, or ${url}`,
      );
    }
  }
}

async function chooseProvider(model: Model, choice: ModelChoice, { login }: RouteRequest): Promise<Provider> {
  const provider = (await choice.route(model.routes)) ?? model;
  const named = async (conditions: readonly string[]): Promise<string> =>
    (await choice.expandAll(conditions.map((one) => one.replace(/^\$\{(\w+)\}!?=.*/, "the $1 ${$1}"))))
      .map(describeSource)
      .join(" with ");
  const cannotServe = async (conditions: readonly string[], remedy: string): Promise<Error> =>
    invalid(`${await named(conditions)} chooses a route to the model that Cellward cannot serve; ${remedy}`);
  if (provider.refuse !== undefined) throw await cannotServe(provider.when, provider.refuse);
  for (const condition of provider.unsupported)
    if (await choice.holds(condition)) throw await cannotServe([condition], "unset it to use another");
  if (login && provider !== model) throw invalid(`${await named(provider.when)} cannot go with --login`);
  return provider;
}

async function keysOf({ key, keyFrom, header, tokens }: Provider, choice: ModelChoice): Promise<Credentials> {
  const name = key === undefined ? undefined : await choice.expand(key);
  const wanted = [
    ...tokens.map((token) => ({ name: token, sources: [token], header: "authorization" })),
    ...(name === undefined ? [] : [{ name, sources: await choice.expandAll(keyFrom ?? [name]), header }]),
  ];
  const found = wanted.map(async ({ name, sources, header }) => {
    const given = await choice.caller.first(sources);
    return given ? [{ name, header, from: { kind: "env", name, read: () => given.value } } as const] : [];
  });
  return (await Promise.all(found)).flat();
}

function loginRoute(model: Model, url: string, { modelUrl, login: signsIn }: RouteRequest): ModelRoute {
  const { login, paths } = model;
  for (const endpoint of [login?.tokenUrl, login?.revokeUrl])
    if (endpoint !== undefined) checkedUrl(endpoint, "the login's endpoint");
  const own = login?.url;
  const atLogin = own === undefined ? url : checkedUrl(modelUrl ?? own, "the login's URL", own);
  return { url: atLogin, paths, login, signsIn };
}

/** A route has either keys or the login. Without `--login`, a key comes first. */
export async function chooseRoute(
  run: Run,
  model: Model,
  request: RouteRequest,
  hasLogin: () => boolean,
): Promise<ChosenRoute> {
  const { name, args, modelUrl, login } = request;
  // These options say where the model is, so no file's gateway counts, and no file's key goes to another.
  const files = findSettings(run, model.gatewaySettings?.files ?? [], args).filter(
    ({ origin }) => origin === "inline" || (!login && modelUrl === undefined && !model.hasOwnUrl),
  );
  const choice = new ModelChoice(
    model.inputs,
    await CallerSettings.read(run.callerEnv, args, files, model.gatewaySettings),
  );
  const provider = await chooseProvider(model, choice, request);
  const { url, source } = await chooseUrl(provider, choice, modelUrl);
  const isGateway = source !== undefined && url !== provider.url.replace(/\/+$/, "");
  if (source === undefined) {
    const unheeded = provider === model ? files : files.filter(({ origin }) => origin === "foreign");
    await requireNoOtherRoute(model, unheeded, choice, url);
  }

  const headers = headerCredentials(model, choice.caller.env);
  const keys = login ? [] : await keysOf(provider, choice);
  const key = await choice.expand(provider.key ?? "");
  const chosen = { provider, choice, isGateway, keyVariable: keys[0]?.name ?? key };
  // Only `--login` sends a subscription's token to a gateway.
  const offersLogin = provider === model && model.login !== undefined && !isGateway && modelUrl === undefined;
  const lacksKey = key !== "" && keys.length === 0;
  if (login || (lacksKey && offersLogin && hasLogin())) {
    // The subscription is another service than the one that this gateway stands for.
    if (isGateway && modelUrl === undefined && model.login?.url !== undefined)
      throw invalid(`${source} names a gateway for API keys; unset it, or send the login there with --model-url`);
    return { ...chosen, route: { ...loginRoute(model, url, request), credentials: headers } };
  }
  if (lacksKey) {
    const others = provider.tokens.length > 0 ? `, or a token in ${provider.tokens.join(" or ")}` : "";
    const subscription = offersLogin ? `, or sign in with \`cellward agent ${name} --login\`` : "";
    const note = provider.withoutKey === undefined ? "" : `. ${provider.withoutKey}`;
    throw invalid(`${key} is not set; put your API key in it${others}${subscription}${note}`);
  }
  const paths = await choice.expandAll(provider.paths);
  const urls = isGateway ? [] : await choice.expandAll(provider.urls);
  return { ...chosen, route: { url, paths, urls, credentials: [...keys, ...headers] } };
}
