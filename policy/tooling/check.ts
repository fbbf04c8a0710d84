// Everything that is wrong with a policy file, and what is likely a mistake.
import { addressRange } from "../decide/address-range.js";
import { isAddress } from "../decide/address.js";
import { sealedOnlyRules } from "../decide/agent-mode.js";
import { portsOf } from "../decide/endpoint.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";
import { endpointsOf } from "../language/compile-network.js";
import type { LoadOptions } from "../language/layers.js";
import { parseEndpoint } from "../language/notation.js";
import { describeProblem, PolicyError, type Problem } from "../language/problems.js";
import { absolutePath, checkPlaces } from "../language/site.js";
import { at, type Entry, items, keyName, members, problemAt, roots } from "../language/source.js";
import type { NetworkPolicy } from "../model/policy.js";
import { truePath } from "../language/true-path.js";
import { grantHazard, looksSecret, socketHazard, usersPlaces } from "./hazards.js";
import { overruledBy, probedRules } from "./probes.js";
import { audiencesOf, readStandalone, type Standalone, type View, viewOf } from "./views.js";

export interface Checked {
  readonly errors: readonly Problem[];
  readonly warnings: readonly Problem[];
}

const WELL_KNOWN_SECRETS = [
  "AWS_SECRET_ACCESS_KEY",
  "GITHUB_TOKEN",
  "GH_TOKEN",
  "NPM_TOKEN",
  "OPENAI_API_KEY",
  "ANTHROPIC_API_KEY",
];

function warn<Value>(entries: readonly Entry<Value>[], cause: (value: Value) => string | false | undefined): Problem[] {
  return entries.flatMap((entry) => {
    const found = cause(entry.value);
    return found ? [problemAt(entry, found)] : [];
  });
}

function dangerousGrants({ site, sources, callerEnv }: View): Problem[] {
  const root = roots(sources);
  const [files, network, env] = [at(root, "files"), at(root, "network"), at(root, "env")];
  const servers = members(at(at(root, "mcp"), "servers")).map(([, server]) => server);
  const place = (text: string): ReturnType<typeof absolutePath> => truePath(absolutePath(site, text)).path;
  const places = usersPlaces(site.home, callerEnv);
  const hazardOf = (text: string, key: "read" | "write"): string | undefined =>
    [place(text), absolutePath(site, text)].map((path) => grantHazard(path, key === "write", places)).find(Boolean);
  return [
    ...(["read", "write"] as const).flatMap((key) => warn(items(at(servers, key)), (text) => hazardOf(text, key))),
    ...(["read", "write"] as const).flatMap((key) =>
      warn(items(at(files, key)), (text) =>
        place(text).startsWith(`${site.workspace}/`) || place(text) === site.workspace
          ? "the workspace is granted already, so this changes nothing; see readonly, deny and lift"
          : hazardOf(text, key),
      ),
    ),
    ...members(at(files, "lift")).flatMap(([name, list]) =>
      warn(items([list]), (text) => /^[.*/]+$/.test(text) && `this switches ${name} off for a whole tree`),
    ),
    ...warn(items(at(files, "lend")), (text) => /^[.*/]+$/.test(text) && "this lends every secret of a whole tree"),
    ...warn(items(at(network, "sockets")), (text) => socketHazard(place(text))),
    ...warn(items([...at(network, "allow"), ...at(servers, "hosts")]), (rule) => {
      const [{ host = "" } = {}] = endpointsOf(rule);
      if (/^\*(\.[^.]+)?$/.test(host) && host !== "*.test")
        return "all hosts are open, so a cell can send the workspace anywhere";
      return (
        isAddress(host) &&
        addressRange(host) === "metadata" &&
        "a cloud's metadata service hands out this machine's credentials"
      );
    }),
    ...warn(
      items(at(env, "pass")),
      (name) =>
        (looksSecret(name) || WELL_KNOWN_SECRETS.some((known) => wildcardMatches(name, known))) &&
        "this gives cells a real secret; [secrets] gives them a placeholder",
    ),
    ...members(at(env, "set")).flatMap(([name, entry]) =>
      warn(
        [entry],
        (text) => looksSecret(name) && text.length >= 16 && "a secret's value belongs in [secrets], not in a policy",
      ),
    ),
  ];
}

function idleSecrets({ sources, compiled }: View): Problem[] {
  return members(at(roots(sources), "secrets")).flatMap(([name, secret]) => {
    const owners = compiled.mcp
      .map(({ running }) => running)
      .filter(({ secrets }) => secrets.some((one) => one.name === name));
    const networks = (owners.length > 0 ? owners : [compiled]).map(({ network }) => network);
    return idleHosts(items(at([secret], "hosts")), networks, owners.length > 0 ? "its server's hosts" : "[network]");
  });
}

function idleHosts(hosts: Entry<string>[], networks: readonly NetworkPolicy[], place: string): Problem[] {
  return warn(hosts, (text) => {
    const pattern = parseEndpoint(text);
    if (pattern.host === "*") return "this sends the secret to every host that a cell can reach";
    const decisions = portsOf(pattern).flatMap((port) =>
      networks.map((network) => network.decide({ scheme: "https", host: pattern.host, port })),
    );
    const open = decisions.filter(({ effect }) => effect !== "deny");
    if (decisions.length > 0 && open.length === 0 && !pattern.host.startsWith("*"))
      return `no rule of ${place} in this file opens this host, and a secret does not open it`;
    return open.some(({ inspect }) => !inspect) && "this host is reached by a tunnel, into which no secret can be put";
  });
}

function shadowedRules({ site, sources, compiled }: View): Problem[] {
  return probedRules(site, sources).flatMap((probed) => {
    const winner = overruledBy(probed, compiled);
    if (!winner || /^files\/(outside|read-only)$/.test(winner.name)) return [];
    const place = winner.file === undefined ? "" : ` (${winner.file}:${winner.line})`;
    return [problemAt(probed.entry, `never decides anything: ${winner.name}${place} beats it`)];
  });
}

/** Where a file chooses own tools, and also has a rule that holds only in a sealed cell. */
function overruledMode({ sources, compiled }: View): Problem[] {
  const [rule] = sealedOnlyRules(compiled);
  if (!rule || compiled.agent.mode.value === "sealed") return [];
  const result = compiled.agent.required ? "no agent can start" : "agents run sealed";
  const cause = `${result}: ${rule.name} (${rule.file}:${rule.line}) applies only to the broker's tools`;
  const modes = at(at(roots(sources), "agent"), "mode");
  return warn(modes.filter(({ path }) => keyName(path) === compiled.agent.mode.key).slice(-1), () => cause);
}

export async function checkStandalone(standalone: Standalone): Promise<Checked> {
  const [errors, warnings]: [Problem[][], Problem[][]] = [[], []];
  for (const audience of audiencesOf(standalone)) {
    const view = await viewOf(standalone, audience);
    const { site, sources, compiled } = view;
    // A ceiling grants nothing, so it may well name the home folder.
    if (!audience.ceiling)
      checkPlaces(site, compiled.files.grants, standalone.layer === "user" ? standalone.files : []);
    errors.push(site.errors);
    warnings.push(site.warnings, dangerousGrants(view), idleSecrets(view), overruledMode(view));
    // A rule that only an agent, a user or a group overrides still serves the others.
    const own = (problem: Problem): boolean =>
      Object.keys(audience).length === 0 || /^(agents|users|groups|ceiling)\./.test(problem.message);
    warnings.push(shadowedRules(view).filter(own));
    const unknown = members(at(roots(sources), "agents")).filter(
      ([name]) => name === audience.agent && !compiled.agents[name],
    );
    warnings.push(unknown.map(([, entry]) => problemAt(entry, "this is no preset, and this file gives it no command")));
  }
  return { errors: distinct(errors.flat()), warnings: distinct(warnings.flat()) };
}

export async function checkFiles(files: readonly string[], options: LoadOptions): Promise<Checked> {
  const all: Checked[] = [];
  for (const file of files)
    try {
      all.push(await checkStandalone(await readStandalone(file, options)));
    } catch (error) {
      if (!(error instanceof PolicyError)) throw error;
      all.push({ errors: error.problems, warnings: [] });
    }
  return { errors: distinct(all.flatMap((one) => one.errors)), warnings: distinct(all.flatMap((one) => one.warnings)) };
}

function distinct(problems: readonly Problem[]): Problem[] {
  return [...new Map(problems.map((one) => [describeProblem(one), one])).values()].sort(
    (a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0),
  );
}
