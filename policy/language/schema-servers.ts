// The part of the language that defines hosted MCP servers.
import * as z from "zod";
import { NPM_PACKAGE } from "./npx.js";
import { devices } from "./schema-devices.js";
import * as is from "./values.js";

const { table, oneOf } = is;
const words = z.array(is.text);

const effect = oneOf(["allow", "ask", "deny"]);

const LOCAL_KEYS = [
  "args",
  "cwd",
  "code",
  "env",
  "read",
  "write",
  "workspace",
  "devices",
  "hosts",
  "loopback",
  "programs",
];

const server = table({
  command: words.min(1).describe("Starts the server."),
  package: is
    .matching("package", NPM_PACKAGE, "an npm package, such as @scope/name@1.2.3")
    .describe("An npm package and version, installed once."),
  registry: is.url.describe("Where `package` comes from. Default: npm's public registry."),
  args: words.describe("Arguments for `package`, or after `command`."),
  url: is.url.describe("A remote server, over Streamable HTTP."),
  headers: z.record(is.header, is.text).describe("Sent to `url`. `${NAME}` stands for one of its secrets."),
  cwd: is.place.describe("Where it starts. Default: the workspace if it has a share in it, else an empty home."),
  code: z.array(is.place).describe("Further files and folders to pin as its code."),
  env: z.record(is.variable, is.text).describe("Variables of the server's cell."),
  read: z.array(is.place).describe("What it may read."),
  write: z.array(is.place).describe("What it may change."),
  workspace: oneOf(["none", "read", "write"]).describe("Its share in the workspace. Default: `none`."),
  devices: devices.describe("Its devices. It gets none of the run's."),
  hosts: z.array(is.endpoint).describe("What it may reach."),
  loopback: z.boolean().describe("Lets it reach the servers that the run's commands start. Default: `false`."),
  secrets: z.array(is.variable).describe("Secrets that belong to this server alone."),
  programs: z.array(is.command).describe("If set, the only programs that it may start beside its own."),
  limits: table({
    memory: is.size.describe("Memory of its cell."),
    processes: is.count.describe("Processes and threads of its cell."),
    calls_per_minute: is.count.describe("Calls of its tools."),
    arguments_size: is.size.describe("The arguments of one call. Default: 1 MiB."),
    result_size: is.size.describe("The result of one call. Default: 8 MiB."),
  }).partial(),
  start_timeout: is.time.describe("For its answer to `initialize` and its lists. Default: 1 minute."),
  call_timeout: is.time.describe("For any other answer. Default: 10 minutes."),
  idle_timeout: is.time.describe("Stops it when it has not been used for this long. Default: 10 minutes."),
  sampling: effect.describe("Its requests to the client's model. Default: `deny`."),
  elicitation: effect.describe("Its questions to the user. Default: `deny`."),
  labels: z.array(oneOf(["untrusted", "private", "outside"])).describe("Flow labels of all its tools."),
})
  .partial()
  .refine(
    (one) => [one.command, one.package, one.url].filter(Boolean).length === 1,
    "a server needs exactly one of command, package, url",
  )
  .superRefine((one, context) => {
    const misplaced = [...(one.url ? LOCAL_KEYS : ["headers"]), ...(one.package ? [] : ["registry"])];
    const message = `does not go with ${one.url ? "url" : one.package ? "package" : "command"}`;
    for (const key of misplaced.filter((key) => key in one)) context.addIssue({ code: "custom", path: [key], message });
  });

/** With no doubled or final underscore, `SERVER__TOOL` can be split in only one way. */
const serverName = is.matching("NAME", /^[a-z][a-z0-9-]*(_[a-z0-9-]+)*$/, "lower-case letters, digits, - and single _");

export const mcp = table({
  servers: z.record(serverName, server),
  screen: table({
    action: oneOf(["off", "warn", "hold"]).describe("For text that looks like injected instructions. Default: `warn`."),
    classifier: words
      .refine(([program]) => program?.startsWith("/"), "expected a command that starts with an absolute path")
      .describe("A command of your own that judges each text too. It runs outside any cell."),
  }).partial(),
}).partial();
