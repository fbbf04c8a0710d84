// The policy language. The types, the validation, the JSON Schema and docs/policy.md all come from here.
import * as z from "zod";
import { isBlock } from "../decide/address-range.js";
import { SENDING } from "../decide/endpoint.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";
import { FLOW_PRESETS, NETWORK_GROUPS } from "../presets/groups.js";
import { PROTECTIONS } from "../presets/protections.js";
import { PROGRAM_EFFECTS } from "../programs/facts.js";
import { AREAS, MODES } from "../model/policy.js";
import { parseEndpoint, reject } from "./notation.js";
import { agentDefinition } from "./schema-agents.js";
import { devices } from "./schema-devices.js";
import { mcp } from "./schema-servers.js";
import * as is from "./values.js";

const { table, oneOf } = is;
const list = <Type extends z.ZodType>(type: Type, description: string): z.ZodArray<Type> =>
  z.array(type).describe(description);
const effect = oneOf(["allow", "ask", "deny"]);
const reason = z.string().optional().describe("Shown with the decision.");

const nameAmong = (title: string, names: readonly string[]): z.ZodString =>
  is.written(title, (text) => {
    if (!names.some((name) => wildcardMatches(text, name))) reject(`unknown name; ${is.suggestion(text, names)}`);
  });

const files = table({
  read: list(is.place, "Files and folders outside the workspace that cells may read."),
  write: list(is.place, "Files and folders outside the workspace that cells may read and change."),
  hide: list(is.filePattern, "Cells see a decoy or nothing. Changing or moving the real file needs approval."),
  lend: list(is.filePattern, "Commands read these hidden files as they are. The model and the network get no values."),
  ask: list(is.filePattern, "A change needs approval, whether or not the file exists yet."),
  readonly: list(is.filePattern, "May be read, and never changed."),
  deny: list(is.filePattern, "Neither read nor changed."),
  lift: z
    .record(nameAmong("PROTECTION", Object.keys(PROTECTIONS)), z.array(is.filePattern))
    .describe("Where a default protection is off. Its name may hold `*`."),
}).partial();

const env = table({
  pass: list(is.matching("name", /^[\w*]+$/, "a variable's name, which may hold *"), "Variables that cells inherit."),
  set: z.record(is.variable, is.text).describe("Variables with a fixed value."),
}).partial();

const endpointRule = z.union([
  is.endpoint,
  table({
    host: is.host.describe("The host, and a port."),
    methods: list(is.matching("method", /^[a-z]+$/i, "a method, such as GET"), "Only these methods.")
      .min(1)
      .optional(),
    paths: list(is.written("path", parseUrlPath), "Only these paths, and what is beneath them.").min(1).optional(),
    inspect: z.boolean().optional().describe("`false` makes a tunnel: nothing is read, and no secret is put in."),
    reason,
  })
    .refine(
      (rule) => rule.inspect !== false || !(rule.methods ?? rule.paths),
      "methods and paths cannot be enforced in a tunnel; remove them, or inspect = false",
    )
    .meta({ title: "endpoint rule" }),
]);

function parseUrlPath(path: string): void {
  if (!path.startsWith("/")) reject("a path starts with /");
  parseEndpoint(`any${path}`);
}

const network = table({
  allow: list(endpointRule, "Endpoints that cells may reach."),
  ask: list(endpointRule, "Endpoints that need approval."),
  deny: list(endpointRule, "Endpoints that are refused. With no port, on every port."),
  groups: list(oneOf(Object.keys(NETWORK_GROUPS)), "Ready-made additions to `allow`."),
  lift: z
    .record(nameAmong("SENDING", Object.keys(SENDING)), z.array(is.endpoint))
    .describe("Where `push`, `publish`, `relay`, `upload` or `login` needs no approval. `*` leaves out `login`."),
  ask_upload_over: is.size.describe("A larger request body needs approval. Default: 1 MiB."),
  private: list(
    is.written("block", (text) => isBlock(text) || reject("expected a block of addresses, such as 10.0.0.0/8")),
    "Private addresses to which an allowed name may lead.",
  ),
  expose: list(is.exposure, 'Ports of the cell to offer on the host\'s loopback: `3000` or `"8080:3000"`, host first.'),
  sockets: list(is.place, "Unix sockets of the host that cells may connect to."),
  proxy: is.url.describe("A company proxy, through which the broker connects."),
  no_proxy: list(is.host, "Hosts that are reached without that proxy."),
  ca: list(is.place, "Files of certificates that the broker trusts beside the usual ones."),
}).partial();

const secrets = z.record(
  is.variable,
  table({
    from: is.secretSource.describe("`env:NAME`, `file:PATH`, or `credential:NAME` from systemd."),
    hosts: list(is.host, "Where the broker puts in the real value. They must be in `[network]` too."),
    header: is.header.optional().describe("Only in this header. Default: those whose names speak of a credential."),
  }),
);

const programRule = z.union([
  is.command,
  table({
    program: is.command.optional().describe("A program, its first words and options."),
    effect: oneOf(PROGRAM_EFFECTS).optional().describe("What the arguments make the program do."),
    reason,
  })
    .refine((rule) => rule.program ?? rule.effect, "a rule needs a program or an effect")
    .meta({ title: "program rule" }),
]);

const programs = table({
  default: effect.describe("For a program that no rule names. Default: `allow`."),
  allow: list(programRule, "Commands that run. A name stands only for an installed program."),
  ask: list(programRule, "Commands that need approval."),
  deny: list(programRule, "Commands that are refused."),
  pin: z
    .record(
      is.matching("PROGRAM", /^(~?\/\S+|[^\s/*?]+)$/, "a program's name or absolute path"),
      is.matching("SHA-256", /^[0-9a-f]{64}$/i, "the 64 digits that sha256sum prints"),
    )
    .describe("A program of this name or path is refused if it has another digest."),
}).partial();

const packages = table({
  scripts: oneOf(["allow", "ask", "off"]).describe("Install scripts. Default: `allow`."),
  lockfile: oneOf(["optional", "required"]).describe(
    "Whether an install must follow a lock file. Default: `optional`.",
  ),
}).partial();

const signing = table({
  action: effect.describe(
    "Whether the broker [signs commits and tags](signing.md) with the key in your git settings. Default: `ask`, once a run.",
  ),
}).partial();

const toolRule = z.union([
  is.toolName,
  table({
    tool: is.toolName.describe("`TOOL` or `SERVER__TOOL`, which may hold `*`."),
    arguments: z.record(z.string(), z.string()).optional().describe("Patterns that the arguments' text must match."),
    reason,
  }).meta({ title: "tool rule" }),
]);

const tools = table({
  default: effect.describe("For a tool that no rule names. Default: `allow`."),
  allow: list(toolRule, "Tools that may be called. What they do is still decided by the other sections."),
  ask: list(toolRule, "Tools that need approval."),
  deny: list(toolRule, "Tools that are refused."),
}).partial();

const labelled = table({
  files: list(is.filePattern, "Files with this label."),
  hosts: list(is.endpoint, "Endpoints with this label."),
  tools: list(is.toolName, "Tools with this label."),
}).partial();

const flows = table({
  presets: list(oneOf(Object.keys(FLOW_PRESETS)), "Ready-made labels."),
  action: oneOf(["ask", "deny"]).describe("For a write to the outside, once a run has both labels. Default: `ask`."),
  untrusted: labelled.describe("Sources of content that an attacker could write."),
  private: labelled.describe("Sources of private data."),
  outside: labelled.describe("What counts as a write to the outside, beside network requests that write."),
}).partial();

const action = oneOf(["log", "redact", "block"]);
const witness = table({
  secret: table({
    model: action.describe("A real secret on its way to the model. Default: `redact`."),
    egress: action.describe("A real secret on its way out. Default: `block`."),
  }).partial(),
  canary: table({
    model: action.describe("A canary on its way to the model. Default: `log`."),
    egress: action.describe("A canary on its way out. Default: `block`."),
  }).partial(),
  patterns: z.boolean().describe("Warn of text that looks like an unknown key. Default: `true`."),
}).partial();

const approvals = table({
  mode: oneOf(["wait", "deny"]).describe("As `--ask`. Default: wait if a person can be reached."),
  timeout: is.time.describe("How long a question waits. Default: 10 minutes."),
  max_pending: is.count.describe("Questions that one run may have waiting. Default: 16."),
}).partial();

const limits = table({
  memory: is.size.describe("Memory of a run."),
  cpu_time: is.time.describe("Processor time of each process."),
  cpu_percent: is.count.describe("Share of the processors: 200 is two of them."),
  processes: is.count.describe("Processes and threads of a run."),
  descriptors: is.count.describe("Open files of each process."),
  file_size: is.size.describe("The largest file that a cell may write."),
  written: is.size.describe("Ends a run that has written this much to disk. It is sampled."),
  output: is.size.describe("Ends a run that prints more than this."),
  request_rate: is.count.describe("Requests of a run in one second. Further ones are refused."),
  idle_timeout: is.time.describe("Ends a run that has done nothing for this long."),
  wall_timeout: is.time.describe("Ends a run after this long."),
}).partial();

const undo = table({
  enabled: z.boolean().describe("Whether earlier content is saved. Default: `true`."),
  max_size: is.size.describe("Space for the copies of one run. Default: 1 GiB."),
  keep_size: is.size.describe("Space for a workspace's journals that are over a day old. Default: 10 GiB."),
  keep_runs: is.count.describe("Runs of a workspace that can be undone. Default: 500."),
  keep_days: is.count.describe("Days for which a run can be undone. Default: 7."),
}).partial();

const audit = table({
  keep_days: is.count.describe("Days for which the log is kept. Default: 90."),
  export: table({
    otlp: is.url.describe("A collector that gets every event."),
    journald: z.boolean().describe("Whether the journal gets every event."),
  }).partial(),
}).partial();

const notify = table({
  desktop: z.boolean().describe("Whether `notify-send` announces a waiting approval."),
  webhook: table({
    url: is.url.describe("Gets a signed POST for each waiting approval."),
    key: is.secretSource.describe("The signing key: `env:NAME`, `file:PATH` or `credential:NAME`."),
  }),
}).partial();

const areas = {
  files,
  devices,
  env,
  network,
  secrets,
  programs,
  packages,
  signing,
  tools,
  mcp,
  flows,
  witness,
  approvals,
  limits,
};
const start = table({
  mode: oneOf(MODES).describe("The mode of `cellward agent` where no flag chooses one. Default: `own-tools`."),
}).partial();
const perAgent = table({ ...areas, agent: start }).partial();
const agent = agentDefinition.extend({
  policy: perAgent.optional().meta({
    title: "sections",
    description: "Rules for this agent's runs alone, such as `[agents.NAME.policy.network]`.",
  }),
});
const sections = table({
  ...areas,
  undo,
  audit,
  notify,
  agent: start,
  agents: z.record(is.name, table(agent.shape)),
}).partial();

const ceiling = table({
  open: list(oneOf(AREAS), "Sections that are left to users. The admin's rules that restrict still hold."),
  files: table(files.pick({ read: true, write: true, lend: true, lift: true }).shape),
  devices,
  env: table(env.pick({ pass: true }).shape),
  network: table(network.omit({ deny: true, proxy: true, no_proxy: true, ca: true }).shape),
  secrets,
  programs: table(programs.pick({ allow: true, ask: true }).shape),
  signing,
  tools: table(tools.pick({ allow: true, ask: true }).shape),
  agent: table({ mode: oneOf(MODES).describe("The only mode in which agents start.") }).partial(),
}).partial();

const forSome = table({ ...sections.shape, ceiling: ceiling.optional() }).meta({ title: "sections" });

const SUBJECTS = ["read", "write", "run", "url", "tool"] as const;
const example = table({
  read: z.string().optional().describe("A file to read."),
  write: z.string().optional().describe("A file to write."),
  run: z
    .union([z.string(), z.array(z.string()).min(1)])
    .optional()
    .describe("A command: words, or a list of them."),
  url: z.string().optional().describe("A URL, or `METHOD URL`."),
  tool: z.string().optional().describe("A tool to call."),
  arguments: z.record(z.string(), z.unknown()).optional().describe("The tool's arguments."),
  agent: is.name.optional().describe("As this agent."),
  user: z.string().optional().describe("In an admin's file: as this user."),
  group: z.string().optional().describe("In an admin's file: as a member of this group."),
  expect: oneOf(["allow", "ask", "deny", "hide"]).describe("The decision that it must get."),
}).refine(
  (test) => SUBJECTS.filter((key) => key in test).length === 1,
  `a test needs exactly one of ${SUBJECTS.join(", ")}`,
);

export const documentSchema = table({
  version: z.literal(1, "the file must start with version = 1").describe("The version of the language."),
  extends: z
    .union([z.string(), z.array(z.string())])
    .optional()
    .describe("Presets, or paths of other policy files from this one's folder, that are part of the same layer."),
  ...sections.shape,
  ceiling: ceiling
    .optional()
    .describe("Admin only. What lower layers may add. The keys take what they take outside the ceiling."),
  users: z
    .record(z.string().meta({ title: "NAME" }), forSome)
    .optional()
    .describe("Admin only. Any of the sections above, and a `ceiling`, for one user."),
  groups: z
    .record(z.string().meta({ title: "NAME" }), forSome)
    .optional()
    .describe("Admin only. The same for the members of a group."),
  tests: z.array(example).optional().describe("Examples for `cellward policy test`. Each has one request."),
});

export type Document = z.output<typeof documentSchema>;
export type Sections = z.output<typeof sections>;
export type Example = z.output<typeof example>;
