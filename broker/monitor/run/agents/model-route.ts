// Chooses the address and the credentials with which an agent reaches its model. The admin's ceiling is applied later,
// at the start and to each request.
import { isIP } from "node:net";
import type { Model, ModelRoute } from "../../../../policy/model/policy.js";
import { CellwardError } from "../../../protocol/errors.js";
import type { Environment } from "../../../protocol/folders.js";
import { visible } from "../../../protocol/visible.js";
import { callerValue, gatewayInSettings } from "./caller-settings.js";
import { headerCredentials } from "./custom-headers.js";

export interface RouteChoice {
  /** The agent's. */
  readonly name: string;
  readonly modelUrl?: string;
  readonly login: boolean;
}

interface Caller {
  readonly env: Environment;
  readonly workspace: string;
  hasLogin(): boolean;
}

/** The URL is written into the agent's settings, so it has no character that means anything in those. */
const PLAIN_URL = /^https?:\/\/[\w.:[\]-]+(\/[\w.~%:@+=,/-]*)?$/;
const SWITCHED_OFF = /^(0|false|no|off)$/i;

const invalid = (cause: string): CellwardError => new CellwardError("invalid", visible(cause));

/** A URL without a path keeps the usual one, such as `/v1`. `source` says who gave it. */
function checkedUrl(given: string, source: string, usual: string): string {
  if (!PLAIN_URL.test(given) || !URL.canParse(given))
    throw invalid(`${source} must be http:// or https://, a host and perhaps a path, with no user or query`);
  const { protocol, hostname, origin, pathname } = new URL(given);
  const loopback = ["localhost", "[::1]"].includes(hostname) || (isIP(hostname) === 4 && hostname.startsWith("127."));
  if (protocol === "http:" && !loopback)
    throw invalid(`${source}: a model that is not on loopback must be reached by https://`);
  return origin + (pathname === "/" ? new URL(usual).pathname : pathname).replace(/\/+$/, "");
}

async function chooseUrl(model: Model, { modelUrl, login }: RouteChoice, { env, workspace }: Caller): Promise<string> {
  const loginUrl = login ? model.login?.url : undefined;
  const usual = loginUrl ?? model.url;
  if (modelUrl !== undefined) return checkedUrl(modelUrl, "--model-url", usual);

  for (const source of model.urlFrom) {
    const given = await callerValue(source, env);
    if (given === undefined) continue;
    const url = checkedUrl(given, source, model.url);
    if (loginUrl === undefined) return url;
    // The subscription is another service than the one that this gateway stands for.
    if (url !== model.url)
      throw invalid(`${source} names a gateway for API keys; unset it, or send the login there with --model-url`);
  }

  const setting = login ? undefined : await gatewayInSettings(model, env, workspace);
  if (setting !== undefined)
    throw invalid(
      `${setting} chooses another route to the model, and the agent's cell does not get that file. ` +
        `Say where the key may go with --model-url: your gateway, or ${usual}`,
    );
  return checkedUrl(usual, "the model's URL", usual);
}

function loginRoute(model: Model, url: string, { login: signsIn }: RouteChoice, env: Environment): ModelRoute {
  const { login, paths } = model;
  for (const endpoint of [login?.tokenUrl, login?.revokeUrl])
    if (endpoint !== undefined) checkedUrl(endpoint, "the login's endpoint", endpoint);
  return { url, paths, login, signsIn, credentials: headerCredentials(model, env) };
}

/** A route has either keys or the login. Without `--login`, a key comes first. */
export async function modelRouteOf(
  model: Model | undefined,
  choice: RouteChoice,
  caller: Caller,
): Promise<ModelRoute | undefined> {
  const { name, modelUrl, login } = choice;
  const { env } = caller;
  if (login && !model?.login) throw invalid("--login: this agent has no subscription login");
  if (!model) {
    if (modelUrl !== undefined) throw invalid("--model-url: this agent has no model");
    return undefined;
  }
  for (const source of model.unsupported)
    if (!SWITCHED_OFF.test((await callerValue(source, env)) ?? "off"))
      throw invalid(`${source} chooses a route to the model that Cellward cannot serve; unset it to use another`);

  const url = await chooseUrl(model, choice, caller);
  const headers = headerCredentials(model, env);
  if (login) return loginRoute(model, url, choice, env);

  const isSet = (name: string): boolean => Boolean(env[name]?.trim());
  const key = model.key !== undefined && isSet(model.key) ? model.key : undefined;
  const tokens = model.tokens
    .filter(isSet)
    .map((name) => ({ name, from: { kind: "env", name }, header: "authorization" }) as const);
  if (model.key !== undefined && key === undefined && tokens.length === 0) {
    // Only `--login` sends a subscription's token to a gateway.
    const atVendor = modelUrl === undefined && url === checkedUrl(model.url, "the model's URL", model.url);
    if (atVendor && caller.hasLogin())
      return loginRoute(model, await chooseUrl(model, { ...choice, login: true }, caller), choice, env);
    const others = model.tokens.length > 0 ? `, or a token in ${model.tokens.join(" or ")}` : "";
    const subscription = model.login && atVendor ? `, or sign in with \`cellward agent ${name} --login\`` : "";
    throw invalid(`${model.key} is not set; put your API key in it${others}${subscription}`);
  }
  return { url, paths: model.paths, key, header: model.header, credentials: [...tokens, ...headers] };
}

/** The variable that an agent should read, if it can be told of only one. */
export function keyVariableOf({ tokens, key = "" }: Model, { credentials = [] }: ModelRoute): string {
  return tokens.find((token) => credentials.some(({ name }) => name === token)) ?? key;
}
