// Git's login. In a cell, one helper answers with a placeholder. The user's own helpers are asked on the host, and only
// once a request that carries the placeholder has been authorized.
import { formatAuthority, isLoopback } from "../../../policy/decide/address.js";
import { repositoryOf } from "../../../policy/decide/login-scope.js";
import { type ConfigEntry, keyParts } from "../../../policy/git/config-syntax.js";
import { parseEndpoint } from "../../../policy/language/notation.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Authorized } from "../authorized.js";
import type { Cell, Run } from "../context.js";
import type { UsersGitEntry } from "../git/users-config.js";
import { placeholderFor } from "./placeholder.js";
import { credentialOf, type LoginUse } from "./users-logins.js";

const PLACEHOLDER = placeholderFor("git credential");
/** Git needs a name. This one leaves the choice to the user's helpers. */
const ANY_USER = "cellward";
const SOURCE = "git's credential helper";

/** Patterns for the shell's `case`, which match a host as git gives it to a helper. */
function hostPatterns(host: string, port: number | "*" | undefined): string[] {
  const names = host === "127.0.0.1" ? [host, "localhost"] : [formatAuthority({ host }).replace(/[[\]]/g, "\\$&")];
  const isUsual = port === undefined || port === "*" || port === 443;
  return names.flatMap((name) => [...(isUsual ? [name] : []), `${name}:${port ?? 443}`]);
}

/**
 * It answers only `get`, so nothing is ever stored or erased. It is silent where the cell has its own way to log in: at
 * the hosts of `[secrets]`, with a placeholder for a name, and at a server of the cell's own.
 */
function cellHelper({ network, secrets }: Policy): string {
  const named = secrets.flatMap(({ hosts }) => hosts.map(parseEndpoint));
  const silent = named.flatMap(({ host, port }) => hostPatterns(host, port));
  const local = network.addresses.filter(({ host }) => isLoopback(host));
  const ofHost = local.flatMap(({ host, port }) => hostPatterns(host, port));
  const cases = [
    ...(silent.length > 0 ? [`${silent.join("|")}) exit 0;;`] : []),
    ...(ofHost.length > 0 ? [`${ofHost.join("|")}) ;;`] : []),
    String.raw`localhost|localhost:*|127.*|\[::1\]*) exit 0;;`,
    `*) test "$protocol" = https || exit 0;;`,
  ];
  const steps = [
    `test "$1" = get || exit 0`,
    `user=${ANY_USER}`,
    "while IFS= read -r line; do value=${line#*=}",
    "case $line in protocol=*) protocol=$value;; host=*) host=$value;; username=*) user=$value;; esac; done",
    "case $user in cellward-placeholder-*) exit 0;; esac",
    `case $host in ${cases.join(" ")} esac`,
    String.raw`printf 'username=%s\npassword=%s\n' "$user" ${PLACEHOLDER}`,
  ];
  return `!answer() { ${steps.join("; ")}; }; answer`;
}

/** Whether the settings may choose another login for another repository of this host. */
function dependsOnPath(settings: readonly ConfigEntry[], { host }: EndpointFacts): boolean {
  return settings.some(({ key, value }) => {
    const { subsection, name } = keyParts(key);
    const mayApply = subsection === "" || subsection.includes("*") || subsection.toLowerCase().includes(host);
    const setsPath = name === "usehttppath" && !/^(?:false|no|off|0|)$/i.test(value ?? "true");
    return (mayApply || isLoopback(host)) && (setsPath || /(?<![:/])\/./.test(subsection));
  });
}

function useOf(
  run: Run,
  settings: readonly UsersGitEntry[],
  facts: EndpointFacts,
  user?: string,
): LoginUse | undefined {
  const repository = repositoryOf(facts);
  if (repository === undefined || user === undefined) return undefined;
  const { usersLogins } = run.secrets;
  const username = user === ANY_USER ? undefined : user;
  const path = dependsOnPath(settings, facts) ? `/${repository.replace(/\.git$/, "")}` : "";
  const key = `git ${facts.scheme} ${formatAuthority(facts)}${path} ${username ?? ""}`;

  async function fill(permit: Authorized<unknown>): Promise<string> {
    const { fillGitLogin } = await import("./git-helpers.js");
    const login = await fillGitLogin(run, permit, settings, { ...facts, repository: repository ?? "", username });
    // A token may stand in the place of the name, with a stock word for a password.
    const isTokenFirst = /^(?:x-oauth-basic)?$/.test(login.password);
    usersLogins.watch(SOURCE, isTokenFirst ? login.username : login.password, PLACEHOLDER);
    return `${login.username}:${login.password}`;
  }
  return {
    key,
    name: `your login${username === undefined ? "" : ` as ${JSON.stringify(username)}`} from ${SOURCE}`,
    files: settings.map(({ source }) => source),
    asks: "once",
    credential: async (permit) => ({
      ...credentialOf(`${user}:${PLACEHOLDER}`, await usersLogins.fetched(key, () => fill(permit))),
      header: "authorization",
    }),
  };
}

/** The cell's settings: its helper stands wherever the user has one. */
export function gitLogin({ run, policy }: Cell): ConfigEntry[] {
  if (policy.network.isCutOff || policy.network.barsLogins) return [];
  const settings = run.usersGit.entriesFor().filter(({ key }) => key.startsWith("credential."));
  // A URL with a password would show it to the cell.
  const helpers = settings.filter(({ key, value }) => value && key.endsWith(".helper") && !/:[^/]*@/.test(key));
  if (helpers.length === 0) return [];
  run.secrets.usersLogins.provide(PLACEHOLDER, (facts, user) => useOf(run, settings, facts, user));
  const value = cellHelper(policy);
  return [...new Set(helpers.map(({ key }) => key))].map((key) => ({ key, value }));
}
