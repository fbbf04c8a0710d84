// All that a policy says beside its allow, ask and deny rules, as sentences that can be listed and compared.
import { sha256 } from "../../broker/protocol/digest.js";
import { pathText } from "../../native/binding/raw-path.js";
import { formatAuthority } from "../decide/address.js";
import { endpointsOf } from "../language/compile-network.js";
import { serversIn } from "../language/compile-servers.js";
import type { Compiled } from "../language/compile.js";
import { parseEndpoint, parseFilePattern } from "../language/notation.js";
import type { Document } from "../language/schema.js";
import { at, items, keyName, members, roots, type Source } from "../language/source.js";
import { MODES } from "../model/policy.js";

export interface Statement {
  /** The key of the language that it comes from. */
  readonly key: string;
  /** The same for two statements about the same thing. */
  readonly about: string;
  readonly text: string;
  /** Greater where cells may do more. To say nothing is 0. */
  readonly width: number;
  /** Its values have no order, so any change may be a widening. */
  readonly unordered?: boolean;
  /** The server that it is about. It means nothing once that is gone. */
  readonly server?: string;
}

const grant = (key: string, text: string, about = text): Statement => ({
  key,
  about: `${key} ${about}`,
  text,
  width: 1,
});
const guard = (key: string, text: string, about = text): Statement => ({ ...grant(key, text, about), width: -1 });
const value = (key: string, shown: unknown, width: number): Statement => ({
  key,
  about: key,
  text: `${key} is ${shown}`,
  width,
});
/** `order` runs from the narrowest value to the widest. */
const choice = <Value>(key: string, chosen: Value, order: readonly Value[]): Statement =>
  value(key, chosen ?? "not set", order.indexOf(chosen));

function scaled(amount: number, units: Readonly<Record<string, number>>): string {
  const [unit, size] = Object.entries(units).find(([, size]) => amount % size === 0) ?? ["", 1];
  return `${amount / size}${unit}`;
}
const BYTES = { GiB: 1 << 30, MiB: 1 << 20, KiB: 1 << 10, B: 1 };
const TIME = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const most = (key: string, amount: number | undefined, units = {}): Statement =>
  value(key, amount === undefined ? "unlimited" : scaled(amount, units), amount ?? Infinity);
/** Of records, keeping more is the stricter. */
const kept = (key: string, amount: number, units = {}): Statement => value(key, scaled(amount, units), -amount);

const spelled = (host: string): string => JSON.stringify(parseEndpoint(host));

export function statementsOf({ env, network, secrets, packages, flows, witness, ...rest }: Compiled): Statement[] {
  const { approvals, limits, undo, audit, agents } = rest;
  const actions = ["block", "redact", "log"];
  return [
    ...env.pass.map((name) => grant("env.pass", `cells inherit ${name}`)),
    ...Object.entries(env.set).map(([name, text]) => grant("env.set", `${name} is set in cells`, `${name}=${text}`)),
    ...network.private.map((block) => grant("network.private", `allowed names may lead to ${block}`)),
    ...network.expose.map(({ host, cell }) => grant("network.expose", `the cell's port ${cell} is the host's ${host}`)),
    ...network.sockets.map((path) => grant("network.sockets", `cells may connect to ${pathText(path)}`)),
    ...network.ca.map((file) => grant("network.ca", `the certificates in ${file} are trusted`)),
    ...(network.proxy ? [grant("network.proxy", `connections go through ${new URL(network.proxy).host}`)] : []),
    most("network.ask_upload_over", network.uploadBytes, BYTES),
    ...secrets.flatMap(({ name, from, hosts, header = "any header" }) =>
      hosts.map((host) => {
        const text = `${name} (${Object.values(from).join(":")}) is sent in ${header} to`;
        return grant(`secrets.${name}`, `${text} ${host}`, `${text} ${spelled(host)}`);
      }),
    ),
    choice("packages.scripts", packages.scripts.value, ["off", "ask", "allow"]),
    choice("packages.lockfile", packages.lockfile.value, ["required", "optional"]),
    choice("signing.action", rest.signing.effect, ["deny", "ask", "allow"]),
    choice("flows.action", flows.effect, ["deny", "ask"]),
    ...(["secret", "canary"] as const).flatMap((kind) =>
      (["model", "egress"] as const).map((sink) =>
        choice(`witness.${kind}.${sink}`, witness[kind][sink].value, actions),
      ),
    ),
    choice("mcp.screen.action", rest.screen.action.value, ["hold", "warn", "off"]),
    choice("witness.patterns", witness.patterns, [true, false]),
    choice("approvals.mode", approvals.mode, ["deny", undefined, "wait"]),
    most("approvals.timeout", approvals.timeoutMs, TIME),
    most("approvals.max_pending", approvals.maxPending),
    most("limits.memory", limits.memoryBytes, BYTES),
    most("limits.cpu_time", limits.cpuSeconds && limits.cpuSeconds * 1000, TIME),
    most("limits.cpu_percent", limits.cpuPercent),
    most("limits.processes", limits.processes),
    most("limits.descriptors", limits.descriptors),
    most("limits.file_size", limits.fileBytes, BYTES),
    most("limits.written", limits.writtenBytes, BYTES),
    most("limits.output", limits.outputBytes, BYTES),
    most("limits.request_rate", limits.requestsPerSecond),
    most("limits.idle_timeout", limits.idleMs, TIME),
    most("limits.wall_timeout", limits.wallMs, TIME),
    choice("undo.enabled", undo.enabled, [true, false]),
    kept("undo.max_size", undo.maxBytes, BYTES),
    kept("undo.keep_size", undo.keepBytes, BYTES),
    kept("undo.keep_runs", undo.keepRuns),
    kept("undo.keep_days", undo.keepMs, TIME),
    kept("audit.keep_days", audit.keepMs ?? 90 * TIME.d, TIME),
    choice("agent.mode", rest.agent.mode.value, MODES),
    ...(rest.agent.required
      ? [
          guard(
            rest.agent.required.key,
            `agents must run ${rest.agent.required.value === "sealed" ? "sealed" : "with their own tools"}`,
          ),
        ]
      : []),
    ...Object.entries(agents).map(([name, agent]) => {
      const model = agent.model ? `, with its model at ${new URL(agent.model.url).host}` : "";
      const digest = sha256(JSON.stringify(agent)).slice(0, 8);
      return grant(`agents.${name}`, `the agent ${name} is ${agent.command.join(" ")}${model} (definition ${digest})`);
    }),
  ];
}

/** The keys that the sentences and the probes account for. Any other is listed as it is written. */
const DESCRIBED =
  /^(version|extends|tests|ceiling|open|users|groups|agent|files|devices|env|network|secrets|programs|packages|signing|tools|flows|witness|approvals|undo|limits|audit\.keep_days|mcp\.screen\.action)/;

function leavesOf(table: object, within: readonly string[]): [string[], unknown][] {
  return Object.entries(table).flatMap(([key, inner]): [string[], unknown][] => {
    const path = [...within, key];
    if (DESCRIBED.test(keyName(path)) || inner === undefined) return [];
    return typeof inner === "object" && !Array.isArray(inner) ? leavesOf(inner, path) : [[path, inner]];
  });
}

/** The lists of a server in which each item counts by itself. To drop one of its `args` may well widen it. */
const SERVER_LISTS: Readonly<Record<string, typeof grant>> = {
  read: grant,
  write: grant,
  devices: grant,
  hosts: grant,
  secrets: grant,
  labels: guard,
};

function plainStatements([path, written]: [string[], unknown]): Statement[] {
  const [key, server] = [keyName(path), path[1] === "servers" ? path[2] : undefined];
  const each = server === undefined ? undefined : SERVER_LISTS[path[3] ?? ""];
  if (each && Array.isArray(written)) return written.map((item) => ({ ...each(key, `${key} has ${item}`), server }));
  if (server !== undefined && path[3] === "loopback")
    return written ? [{ ...grant(key, `the server ${server} reaches the servers of the run's commands`), server }] : [];
  // A variable may hold a password, and so may all of a URL but its host.
  const text = JSON.stringify(written);
  const safe = /\.(env|headers)\./.test(key)
    ? "set"
    : text.replace(/(:\/\/)(?:[^/"\s]*@)?([^/?#"\s]*)[^"\s]*/g, "$1$2");
  const shown = safe === text ? text : `${safe} (digest ${sha256(text).slice(0, 8)})`;
  return [{ ...value(key, shown, 1), unordered: true, server }];
}

/** What compiles into matchers, and so has to be read from the files. */
export function writtenStatements(sources: readonly Source[]): Statement[] {
  const root = roots(sources);
  const [network, flows] = [at(root, "network"), at(root, "flows")];
  const servers = new Map(serversIn(root));
  const tunnels = items([...at(network, "allow"), ...at(network, "ask")]).flatMap(({ value: rule }) =>
    typeof rule !== "string" && rule.inspect === false ? endpointsOf(rule) : [],
  );
  return [
    ...members(at(at(root, "files"), "lift")).flatMap(([name, list]) =>
      list.value.map((text) =>
        grant("files.lift", `${name} is off for ${text}`, name + JSON.stringify(parseFilePattern(text))),
      ),
    ),
    ...items(at(at(root, "files"), "lend")).map(({ value: text }) =>
      grant("files.lend", `commands read the real ${text}`, JSON.stringify(parseFilePattern(text))),
    ),
    ...items(at(at(root, "devices"), "allow")).map(({ value: node }) =>
      grant("devices.allow", `commands may use the device ${node}`),
    ),
    ...items(at(at(root, "devices"), "groups")).map(({ value: name }) =>
      grant("devices.groups", `commands may use the devices of the group ${name}`),
    ),
    ...members(at(network, "lift")).flatMap(([name, list]) =>
      list.value.map((text) => grant("network.lift", `${name} needs no approval at ${text}`, name + spelled(text))),
    ),
    ...tunnels.map(({ host, port }) =>
      grant("network.allow", `${formatAuthority({ host })}${port ? `:${port}` : ""} is reached without inspection`),
    ),
    ...items(at(network, "no_proxy")).map(({ value: host }) =>
      grant("network.no_proxy", `${host} skips the proxy`, spelled(host)),
    ),
    ...members(at(at(root, "programs"), "pin")).map(([name, pin]) =>
      guard("programs.pin", `${name} must be ${pin.value.toLowerCase()}`),
    ),
    ...items(at(flows, "presets")).map(({ value: name }) => guard("flows.presets", `the flow preset ${name} is on`)),
    ...(["untrusted", "private", "outside"] as const).flatMap((label) =>
      (["files", "hosts", "tools"] as const).flatMap((kind) =>
        items(at(at(flows, label), kind)).map(({ value: text }) =>
          guard(`flows.${label}.${kind}`, `${text} is labelled ${label}`),
        ),
      ),
    ),
    ...sources
      .flatMap((source) =>
        leavesOf(source.sections, []).filter(
          ([[, table, name = ""]]) => table !== "servers" || servers.get(name)?.source === source,
        ),
      )
      .flatMap(plainStatements),
    ...sources.flatMap(({ sections }) =>
      ((sections as Document).ceiling?.open ?? []).map((area) => grant("ceiling.open", `[${area}] is left to users`)),
    ),
  ];
}
