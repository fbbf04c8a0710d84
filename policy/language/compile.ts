// Compiles trusted sources into one policy. Rules add up, and for a single value the last source wins.
import { pathText, rawPath } from "../../native/binding/raw-path.js";
import { restriction } from "../decide/file-rules.js";
import { builtIn } from "../model/decision.js";
import type { Area, Policy, Setting, WitnessAction, WitnessPolicy } from "../model/policy.js";
import { credentialVariables } from "./compile-model.js";
import { compileAgents } from "./compile-agents.js";
import { compilePrograms, compileTools } from "./compile-calls.js";
import { compileDevices } from "./compile-devices.js";
import { compileFiles, guard, type Placed } from "./compile-files.js";
import { compileFlows } from "./compile-flows.js";
import { compileNetwork, compileSecrets } from "./compile-network.js";
import { compileServers } from "./compile-servers.js";
import type { LoadOptions } from "./layers.js";
import { parseBytes, parseMilliseconds, parseSecretSource } from "./notation.js";
import type { Sections } from "./schema.js";
import { rely, type Site } from "./site.js";
import { at, type Entry, items, keyName, last, merged, roots, ruleOf, type Source } from "./source.js";

export type Compiled = Pick<Policy, Area>;

/** These variables only say how to show text, and reveal nothing about the user. */
export const ALWAYS_PASSED = "TERM COLORTERM TERM_PROGRAM NO_COLOR FORCE_COLOR LANG LANGUAGE LC_* TZ".split(" ");
const DAY_MS = 86_400_000;

function setting<Value>(entries: readonly Entry<Value>[], name: string, fallback: Value): Setting<Value> {
  const entry = entries.at(-1);
  if (entry) return { value: entry.value, key: keyName(entry.path), rule: ruleOf(entry, "The policy sets this.") };
  return { value: fallback, key: name, rule: { layer: "defaults", name, reason: "No policy file sets this." } };
}

const convert = <From, To>(value: From | undefined, to: (value: From) => To): To | undefined =>
  value === undefined ? undefined : to(value);

function compileWitness(root: readonly Entry<Sections>[]): WitnessPolicy {
  const witness = at(root, "witness");
  const actions = (kind: "secret" | "canary", model: WitnessAction): WitnessPolicy["secret"] => ({
    model: setting(at(at(witness, kind), "model"), `witness.${kind}.model`, model),
    egress: setting(at(at(witness, kind), "egress"), `witness.${kind}.egress`, "block"),
  });
  const patterns = last(witness, "patterns") ?? true;
  return { secret: actions("secret", "redact"), canary: actions("canary", "log"), patterns };
}

function compileAmounts(root: readonly Entry<Sections>[]): Pick<Policy, "approvals" | "limits" | "undo" | "audit"> {
  const [approvals, limits, undo] = [at(root, "approvals"), at(root, "limits"), at(root, "undo")];
  return {
    approvals: {
      mode: last(approvals, "mode"),
      timeoutMs: parseMilliseconds(last(approvals, "timeout") ?? "10m"),
      maxPending: last(approvals, "max_pending") ?? 16,
    },
    limits: {
      memoryBytes: convert(last(limits, "memory"), parseBytes),
      cpuSeconds: convert(last(limits, "cpu_time"), (time) => Math.ceil(parseMilliseconds(time) / 1000)),
      cpuPercent: last(limits, "cpu_percent"),
      processes: last(limits, "processes"),
      descriptors: last(limits, "descriptors"),
      fileBytes: convert(last(limits, "file_size"), parseBytes),
      writtenBytes: convert(last(limits, "written"), parseBytes),
      outputBytes: convert(last(limits, "output"), parseBytes),
      requestsPerSecond: last(limits, "request_rate"),
      idleMs: convert(last(limits, "idle_timeout"), parseMilliseconds),
      wallMs: convert(last(limits, "wall_timeout"), parseMilliseconds),
    },
    undo: {
      enabled: last(undo, "enabled") ?? true,
      maxBytes: parseBytes(last(undo, "max_size") ?? "1GiB"),
      keepRuns: last(undo, "keep_runs") ?? 500,
      keepBytes: parseBytes(last(undo, "keep_size") ?? "10GiB"),
      keepMs: (last(undo, "keep_days") ?? 7) * DAY_MS,
    },
    audit: {
      keepMs: convert(last(at(root, "audit"), "keep_days"), (days) => days * DAY_MS),
      otlp: last(at(at(root, "audit"), "export"), "otlp"),
      journald: last(at(at(root, "audit"), "export"), "journald"),
    },
  };
}

function compileMode(root: readonly Entry<Sections>[]): Policy["agent"] {
  const modes = at(at(root, "agent"), "mode");
  const inCeiling = ({ path }: Entry<unknown>): boolean => path.at(-3) === "ceiling";
  const required = convert(modes.findLast(inCeiling), (entry) => ({
    value: entry.value,
    key: keyName(entry.path),
    rule: ruleOf(entry, "The admin requires this mode."),
  }));
  const defaults = modes.filter((entry) => !inCeiling(entry));
  return { mode: required ?? setting(defaults, "agent.mode", "own-tools"), required };
}

function compileSigning(root: readonly Entry<Sections>[]): Policy["signing"] {
  const { value: effect, rule } = setting(at(at(root, "signing"), "action"), "signing.action", "ask");
  const remedy = `to sign without a question, set action = "allow" under [signing] in ${rule.file ?? "your policy"}`;
  return { effect, rule: { ...rule, reason: "A signature says that you vouch for this.", remedy } };
}

function compileNotify(site: Site, root: readonly Entry<Sections>[]): Policy["notify"] {
  const notify = at(root, "notify");
  const webhook = convert(at(notify, "webhook").at(-1), (entry) => {
    const key = parseSecretSource(entry.value.key);
    const placed = key.kind === "file" ? { ...key, path: pathText(rely(site, entry, key.path).path) } : key;
    return { url: entry.value.url, key: placed };
  });
  return { desktop: last(notify, "desktop") ?? false, webhook };
}

export function compile(
  site: Site,
  sources: readonly Source[],
  options: LoadOptions,
  own: readonly Placed[],
): Compiled {
  const root = roots(sources);
  const secrets = compileSecrets(site, root);
  const network = compileNetwork(site, root);
  const agents = compileAgents(site, root, options.agent);
  const authority = builtIn("ask", "network/ca", "The broker trusts the certificates in this file.").rule;
  const screen = at(at(root, "mcp"), "screen");
  const notify = compileNotify(site, root);
  const signingKey = notify.webhook?.key;
  const signs = builtIn("deny", "notify/key", "The broker signs its webhooks with the key in this file.").rule;
  const further = [
    ...(signingKey?.kind === "file" ? guard(rawPath(signingKey.path), restriction("deny", signs)) : []),
    ...own,
    ...network.ca.flatMap((file) => guard(rawPath(file), restriction("ask", authority))),
    ...secrets.flatMap(({ from, rule }) =>
      from.kind === "file" ? guard(rawPath(from.path), restriction("deny", rule)) : [],
    ),
  ];
  const programs = compilePrograms(site, root);
  const amounts = compileAmounts(root);
  const mcp = compileServers(site, root, { secrets, programs, limits: amounts.limits }, further);
  return {
    files: compileFiles(site, root, options.repositoryGrants ?? [], further),
    devices: compileDevices(site, at(root, "devices")),
    env: {
      pass: [...ALWAYS_PASSED, ...items(at(at(root, "env"), "pass")).map(({ value }) => value)],
      withheld: [
        ...(signingKey?.kind === "env" ? [signingKey.name] : []),
        ...secrets.flatMap(({ name, from }) => (from.kind === "env" ? [name, from.name] : [name])),
        ...Object.values(agents).flatMap(({ model }) => (model ? credentialVariables(model) : [])),
      ],
      set: merged(at(at(root, "env"), "set")),
    },
    network,
    secrets: secrets.filter((secret) => !mcp.some(({ running }) => running.secrets.includes(secret))),
    programs,
    mcp,
    packages: {
      scripts: setting(at(at(root, "packages"), "scripts"), "packages.scripts", "allow"),
      lockfile: setting(at(at(root, "packages"), "lockfile"), "packages.lockfile", "optional"),
    },
    signing: compileSigning(root),
    tools: compileTools(root),
    flows: compileFlows(site, root),
    witness: compileWitness(root),
    ...amounts,
    screen: {
      action: setting(at(screen, "action"), "mcp.screen.action", "warn"),
      classifier: last(screen, "classifier"),
    },
    notify,
    agent: compileMode(root),
    agents,
  };
}
