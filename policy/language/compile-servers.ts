// Hosted MCP servers. Each keeps every restriction of the policy, and has only its own grants.
import { pathText } from "../../native/binding/raw-path.js";
import { tightest } from "../decide/limits.js";
import { endpointOf } from "../decide/narrow.js";
import { type Decision, strictest } from "../model/decision.js";
import type { Policy, ProgramPolicy, Secret } from "../model/policy.js";
import type { Confinement } from "../model/confinement.js";
import { remedyToAdd } from "../model/remedy.js";
import type { Launch, Server } from "../model/servers.js";
import { compilePrograms } from "./compile-calls.js";
import { compileDevices } from "./compile-devices.js";
import { grantsIn, type Placed, rulesOver } from "./compile-files.js";
import { compileNetwork } from "./compile-network.js";
import { parseBytes, parseMilliseconds } from "./notation.js";
import { npxPackage } from "./npx.js";
import type { Sections } from "./schema.js";
import { absolutePath, existing, type Site } from "./site.js";
import { at, type Entry, items, keyName, members, problemAt, ruleOf } from "./source.js";

type Written = NonNullable<NonNullable<Sections["mcp"]>["servers"]>[string];

const REGISTRY = "https://registry.npmjs.org";

/** A later definition of a name replaces an earlier one. */
export function serversIn(root: readonly Entry<Sections>[]): [string, Entry<Written>][] {
  return [...new Map(members(at(at(root, "mcp"), "servers")))];
}

function launchOf({ command = [], package: spec, args = [], registry = REGISTRY, url, headers = {} }: Written): Launch {
  if (url !== undefined) return { kind: "url", url, headers };
  if (spec !== undefined) return { kind: "package", spec, words: args, registry };
  const words = [...command, ...args];
  const npx = npxPackage(words);
  return npx ? { kind: "package", spec: npx.package, words: npx.args, registry } : { kind: "command", words };
}

function endpointEntry(entry: Entry<Written>, key: string, url: string, methods: string): Entry<string> {
  const { host, port, path } = endpointOf(url);
  const value = `${methods} ${host.includes(":") ? `[${host}]` : host}:${port}${path}`;
  return { ...entry, value, path: [...entry.path, key] };
}

function settingOf(entry: Entry<Written>, key: "sampling" | "elicitation"): Decision {
  const effect = entry.value[key] ?? "deny";
  const setting = { ...entry, value: effect, path: [...entry.path, key] };
  const remedy = `to allow it, set ${key} = "allow" under [${keyName(entry.path)}] in ${entry.source.file}`;
  return { effect, rule: ruleOf(setting, "A server may ask this only as its entry says.", remedy) };
}

/** A list of programs closes all others to the server, and opens none that the run's rules close. */
function programsOf(site: Site, name: string, entry: Entry<Written>, run: ProgramPolicy): ProgramPolicy {
  const { programs } = entry.value;
  if (!programs) return run;
  const launch = launchOf(entry.value);
  const own = ["env", launch.kind === "command" ? launch.words[0]?.replace(/.*\//, "") : "node"];
  const closed = compilePrograms(site, [{ ...entry, value: { programs: { allow: programs, default: "deny" } } }]);
  const remedy = remedyToAdd(`mcp.servers.${name}.programs`);
  const decide: ProgramPolicy["decide"] = (facts) => {
    if (facts.names.some((called) => own.includes(called))) return run.decide(facts);
    const { effect, rule } = closed.decide({ ...facts, indirect: false });
    return strictest(run.decide(facts), { effect, rule: { ...rule, remedy } });
  };
  return { ...run, decide, names: [...new Set([...run.names, ...closed.names])], restricts: true };
}

/** `run` holds all of the policy's secrets. `further` guards what no grant opens. */
export function compileServers(
  site: Site,
  root: readonly Entry<Sections>[],
  run: Pick<Policy, "secrets" | "programs" | "limits">,
  further: readonly Placed[],
): Server[] {
  // Problems in the run's own rules have been reported already.
  const quiet = { ...site, errors: [], warnings: [] };

  function secretOf(entry: Entry<string>): Secret[] {
    const named = run.secrets.filter(({ name }) => name === entry.value);
    if (named.length === 0) site.errors.push(problemAt(entry, `there is no [secrets.${entry.value}]`));
    return named;
  }

  return serversIn(root).map(([name, entry]) => {
    const { workspace = "none", limits = {}, ...written } = entry.value;
    const launch = launchOf(entry.value);
    const share = { ...entry, value: workspace, path: [...entry.path, "workspace"] };
    const grants = [
      ...(workspace === "none"
        ? []
        : [{ path: site.workspace, writable: workspace === "write", rule: ruleOf(share, "The policy grants this.") }]),
      ...grantsIn(site, [entry]),
    ];
    const hosts = launch.kind === "url" ? [endpointEntry(entry, "url", launch.url, "GET,POST,DELETE")] : [];
    const running: Confinement = {
      files: rulesOver(quiet, root, grants, further),
      devices: compileDevices(site, at([entry], "devices")),
      network: {
        ...compileNetwork(quiet, root, [...hosts, ...items(at([entry], "hosts"))]),
        loopback: written.loopback ?? false,
      },
      secrets: items(at([entry], "secrets")).flatMap(secretOf),
      programs: programsOf(site, name, entry, run.programs),
      limits: tightest(run.limits, {
        memoryBytes: limits.memory === undefined ? undefined : parseBytes(limits.memory),
        processes: limits.processes,
      }),
    };
    const registry = launch.kind === "package" ? [endpointEntry(entry, "registry", launch.registry, "GET,HEAD")] : [];
    const installing: Confinement = {
      programs: run.programs,
      limits: run.limits,
      files: rulesOver(quiet, [], [], []),
      devices: [],
      network: compileNetwork(quiet, root, registry),
      secrets: [],
    };
    return {
      name,
      launch,
      running,
      installing,
      rule: ruleOf({ ...entry, value: launch.kind }, "The policy hosts this server."),
      env: { ...written.env },
      cwd: written.cwd === undefined ? undefined : pathText(absolutePath(site, written.cwd)),
      code: existing(site, items(at([entry], "code"))).map(({ value }) => pathText(value)),
      callsPerMinute: limits.calls_per_minute,
      argumentsBytes: parseBytes(limits.arguments_size ?? "1MiB"),
      resultBytes: parseBytes(limits.result_size ?? "8MiB"),
      startMs: parseMilliseconds(written.start_timeout ?? "1m"),
      callMs: parseMilliseconds(written.call_timeout ?? "10m"),
      idleMs: parseMilliseconds(written.idle_timeout ?? "10m"),
      sampling: settingOf(entry, "sampling"),
      elicitation: settingOf(entry, "elicitation"),
    };
  });
}
