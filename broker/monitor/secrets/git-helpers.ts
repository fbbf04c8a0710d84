// Asks the user's own credential helpers for a login, on the host. Git gets only the settings that were checked here.
import { unescape } from "node:querystring";
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { formatAuthority } from "../../../policy/decide/address.js";
import type { ConfigEntry } from "../../../policy/git/config-syntax.js";
import type { EndpointFacts } from "../../../policy/model/facts.js";
import { CellwardError } from "../../protocol/errors.js";
import { namesOnPath } from "../../protocol/search-path.js";
import type { Authorized } from "../authorized.js";
import type { Run } from "../context.js";
import type { HostEnvironment } from "../programs/host-command.js";
import { changeablePart } from "../programs/host-program.js";
import { helperEnvironment, runHelper } from "./host-helper.js";

export interface GitLogin {
  readonly username: string;
  readonly password: string;
}

type Wanted = EndpointFacts & { readonly repository: string; readonly username: string | undefined };

const VARIABLE = /\$\{?(\w+)\}?/g;
const SHELL_WORD = /(?:"[^"]*"|'[^']*'|\\.|[^\s;|&()<>"'`\\])+/gs;
const NEVER_PROMPTS = { GIT_TERMINAL_PROMPT: "0", GIT_ASKPASS: "", GCM_INTERACTIVE: "never" };
const NO_OTHER_SETTINGS = { GIT_CONFIG_NOSYSTEM: "1", GIT_CONFIG_GLOBAL: "/dev/null" };

const text = (bytes: string): string => pathText(bytes as RawPath);

/** A helper is a shell command. Each of its words is checked as a file and as a program, so quoting hides nothing. */
function changeableIn({ policy, callerEnv }: Run, helper: string, { HOME, PATH }: HostEnvironment): string | undefined {
  const command = /^[!/]/.test(helper) ? helper.replace(/^!/, "") : `git-credential-${helper}`;
  const expanded = command.replace(VARIABLE, (whole, name: string) => callerEnv[name] ?? whole);
  const unquoted = Array.from(expanded.matchAll(SHELL_WORD), ([word]) => word.replace(/\\(.)|["']/gs, "$1"));
  const words = [...unquoted, ...expanded.split(/[\s;|&()<>"'`]+/)].flatMap((word) => [word, ...word.split("=")]);
  const files = [...new Set(words)]
    .map((word) => word.replace(/^~(?=\/|$)/, () => HOME))
    .flatMap((word) => (word.startsWith("/") ? word : word.includes("/") ? [] : namesOnPath(word, PATH).slice(0, 1)));
  return files.map((file) => changeablePart(policy, [file], PATH)).find((part) => part !== undefined);
}

/** The forms in which the user's own git may have asked. A cell's request shows only one spelling. */
function requestsFor({ scheme, host, port, repository, username }: Wanted): string[] {
  const hosts = (host === "127.0.0.1" ? [host, "localhost"] : [host]).map((name) =>
    formatAuthority({ host: name, port: port === (scheme === "https" ? 443 : 80) ? undefined : port }),
  );
  // Git LFS adds `.git` to the repository's name.
  const paths = new Set([repository, repository.replace(/\.git$/, "")].map((path) => unescape(path)));
  const name = username === undefined ? [] : [`username=${text(username)}`];
  const requests = hosts.flatMap((one) =>
    [...paths].map((path) => [`protocol=${scheme}`, `host=${one}`, `path=${path}`, ...name]),
  );
  // A line break would let a cell ask for another host's login.
  if (requests.flat().some((line) => /\p{Cc}|[\u2028\u2029]/u.test(line)))
    throw new CellwardError("invalid", "the name of the user or the repository has a control character");
  return requests.map((lines) => `${lines.join("\n")}\n\n`);
}

/** Throws, with the cause, if there is none. */
export async function fillGitLogin(
  run: Run,
  permit: Authorized<unknown>,
  settings: readonly ConfigEntry[],
  wanted: Wanted,
): Promise<GitLogin> {
  const entries = settings.map(({ key, value = "true" }) => ({ key: text(key), value: text(value) }));
  const helpers = entries.filter(({ key, value }) => key.endsWith(".helper") && value !== "");
  const named = helpers.flatMap(({ value }) => Array.from(value.matchAll(VARIABLE), ([, name = ""]) => name));
  const base = helperEnvironment(run, named);
  const exposed = new Map(helpers.map((entry) => [entry, changeableIn(run, entry.value, base)]));
  const usable = entries.filter((entry) => exposed.get(entry) === undefined);

  // The values go by the environment, since a helper's text may hold a password, and arguments are public.
  const values = Object.fromEntries(usable.map(({ value }, index) => [`CELLWARD_GIT_SETTING_${index}`, value]));
  const options = usable.map(({ key }, index) => `--config-env=${key}=CELLWARD_GIT_SETTING_${index}`);
  const argv = [
    "git",
    "-c",
    "credential.helper=",
    ...options,
    "-c",
    "credential.interactive=false",
    "credential",
    "fill",
  ];
  const env = { ...base, ...values, ...NEVER_PROMPTS, ...NO_OTHER_SETTINGS };
  for (const request of requestsFor(wanted)) {
    const answer = (await runHelper(run, permit, { argv, env, input: request })) ?? "";
    const [username, password] = ["username", "password"].map(
      (name) => new RegExp(`^${name}=(.*)$`, "m").exec(answer)?.[1],
    );
    if (username !== undefined && password !== undefined) return { username, password };
  }
  const skipped = [...exposed.values()].find((part) => part !== undefined);
  throw new CellwardError(
    "unavailable",
    skipped === undefined
      ? "your helpers have none for it; log in with git outside the cell first"
      : `a helper was not run, since a cell could change ${skipped}`,
  );
}
