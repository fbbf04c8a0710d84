// The logins of GitHub's command, gh. A cell gets its hosts.yml and its variables, with a placeholder for each token.
import path from "node:path";
import { CELL_HOME } from "../../../cell-launcher/plan/spec.js";
import { joinPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { passes } from "../../../policy/decide/environment.js";
import { isAtOrigin } from "../../../policy/decide/login-scope.js";
import type { Policy } from "../../../policy/model/policy.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Credential } from "../../protocol/proxy/messages.js";
import { visible } from "../../protocol/visible.js";
import type { Authorized } from "../authorized.js";
import type { Cell, Run } from "../context.js";
import type { Opening } from "../gates/gate.js";
import { SETTINGS } from "../../protocol/settings-place.js";
import { readHostFile } from "../settings/host-file.js";
import { formatGhHosts, type GhHost, isGhHost, parseGhHosts } from "./gh-hosts.js";
import { placeholderFor } from "./placeholder.js";
import { credentialOf } from "./users-logins.js";

const COPY = joinPath(SETTINGS, "gh-hosts.yml");
const GITHUB = "github.com";
/** In each list, gh takes the first that is set. */
const VARIABLES = {
  hosted: ["GH_TOKEN", "GITHUB_TOKEN"],
  enterprise: ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
} as const;
export const GH_TOKENS: readonly string[] = Object.values(VARIABLES).flat();

const kindOf = (host: string): keyof typeof VARIABLES =>
  /^github\.com$|\.ghe\.com$/i.test(host) ? "hosted" : "enterprise";

/** Where gh itself sends a host's token: to the API, and as git's helper to the repositories. */
function originsOf(host: string): URL[] {
  const prefixes = kindOf(host) === "hosted" ? ["", "api.", "uploads.", "gist."] : [""];
  return prefixes.map((prefix) => `https://${prefix}${host}`).flatMap((url) => (URL.canParse(url) ? new URL(url) : []));
}

async function tokenInKeyring(run: Run, permit: Authorized<unknown>, host: string): Promise<string> {
  const { helperEnvironment, runHelper } = await import("./host-helper.js");
  // With one of these set, gh would print that in the place of the keyring's.
  const unset = Object.fromEntries(GH_TOKENS.map((name) => [name, undefined]));
  const env = { ...helperEnvironment(run), ...unset, GH_PROMPT_DISABLED: "1", GH_NO_UPDATE_NOTIFIER: "1" };
  const token = (await runHelper(run, permit, { argv: ["gh", "auth", "token", `--hostname=${host}`], env }))?.trim();
  if (!token) throw new CellwardError("unavailable", "gh has no token for it; run `gh auth login` outside the cell");
  return token;
}

/** Gives the placeholder. Without a `token`, gh is asked for it at the first use. */
function provide(
  run: Run,
  source: string,
  hosts: readonly string[],
  token: string | undefined,
  files?: readonly RawPath[],
): string {
  const { usersLogins } = run.secrets;
  const placeholder = placeholderFor(`gh ${source}`);
  const watched = (value: string): string => {
    usersLogins.watch(source, value, placeholder);
    return value;
  };
  if (token !== undefined) watched(token);
  usersLogins.provide(placeholder, (facts) => {
    const host = hosts.find((one) => originsOf(one).some((origin) => isAtOrigin(origin, facts)));
    if (host === undefined) return undefined;
    const key = `gh ${source} ${host}`;
    const credential = async (permit: Authorized<unknown>): Promise<Credential> => {
      const fetch = (): Promise<string> => tokenInKeyring(run, permit, host).then(watched);
      return credentialOf(placeholder, token ?? (await usersLogins.fetched(key, fetch)));
    };
    return { key, files, name: `your login from ${source}`, asks: "once", credential };
  });
  return placeholder;
}

function hostsFile({ callerEnv: { GH_CONFIG_DIR, XDG_CONFIG_HOME }, folders }: Run): string {
  const folder = GH_CONFIG_DIR || path.join(XDG_CONFIG_HOME || path.join(folders.home, ".config"), "gh");
  return path.join(folder, "hosts.yml");
}

async function readHosts(run: Run, file: string): Promise<GhHost[] | undefined> {
  const found = path.isAbsolute(file) ? readHostFile(run.policy, rawPath(file)) : undefined;
  if (found === undefined || found.is === "absent" || found.is === "folder") return undefined;
  const hosts = found.is === "file" ? await parseGhHosts(found.content.toString()) : undefined;
  const faults = { file: "it has a syntax error", changeable: "a cell could change it" };
  const reason = found.is === "unusable" ? found.reason : faults[found.is];
  if (!hosts && run.secrets.usersLogins.isFirstNote(file))
    run.tell(visible(`cells do not get gh's logins from ${file}, since ${reason}`));
  return hosts;
}

/** Whether the policy has its own say about one of the variables. gh would prefer a placeholder to what it gives. */
function isSetByPolicy(policy: Policy, { callerEnv }: Run, names: readonly string[]): boolean {
  const { withheld, set } = policy.env;
  return names.some((name) => withheld.includes(name) || name in set || (!!callerEnv[name] && passes(policy, name)));
}

export async function ghLogins({ run, policy }: Cell): Promise<Pick<Opening, "env" | "files" | "links">> {
  const { callerEnv } = run;
  const { GH_HOST = "" } = callerEnv;
  const chosen = isGhHost(GH_HOST) ? [GH_HOST] : [];
  const env: Record<string, string> = chosen.length > 0 && !("GH_HOST" in policy.env.set) ? { GH_HOST } : {};
  const file = hostsFile(run);
  const hosts = await readHosts(run, file);
  const known = [GITHUB, ...chosen, ...(hosts ?? []).map(({ name }) => name)];

  for (const [kind, names] of Object.entries(VARIABLES)) {
    if (policy.network.barsLogins || isSetByPolicy(policy, run, names)) continue;
    const ofKind = known.filter((host) => kindOf(host) === kind);
    for (const name of names) {
      const token = callerEnv[name]?.trim();
      if (token) env[name] = provide(run, `$${name}`, ofKind, token);
    }
  }
  if (!hosts) return { env };

  // A token that the policy passes as it is must not be watched, or it could not leave.
  const passed = GH_TOKENS.filter((name) => passes(policy, name));
  const shown = hosts
    .filter(({ token }) => token === undefined || passed.every((name) => callerEnv[name] !== token))
    .map((host) => ({ ...host, token: provide(run, `gh for ${host.name}`, [host.name], host.token, [rawPath(file)]) }));
  return {
    env,
    files: [{ at: COPY, content: formatGhHosts(shown) }],
    links: [{ at: joinPath(CELL_HOME, ".config/gh/hosts.yml"), target: COPY }],
  };
}
