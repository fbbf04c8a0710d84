// Turns one entry into a server's policy file, tries that under the policy in force, and puts it in words.
import path from "node:path";
import { beneath, pathText, rawPath } from "../../../native/binding/raw-path.js";
import { type AcceptedScope, serverFile, serverFolder } from "../../../policy/language/accepted-servers.js";
import { type LayerFiles, type LoadOptions, readLayerFiles } from "../../../policy/language/layers.js";
import { compileLayers } from "../../../policy/language/load.js";
import { parseDocument } from "../../../policy/language/parse.js";
import { PolicyError } from "../../../policy/language/problems.js";
import type { Document } from "../../../policy/language/schema.js";
import { truePath } from "../../../policy/language/true-path.js";
import type { Policy } from "../../../policy/model/policy.js";
import type { Server } from "../../../policy/model/servers.js";
import { partsOf } from "../../monitor/programs/installation.js";
import { loadOptionsOf } from "../../monitor/run/run.js";
import { SCRIPT } from "../../monitor/servers/code.js";
import type { RunRequest } from "../../protocol/control/messages.js";
import { sha256 } from "../../protocol/digest.js";
import { OFFER_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";
import { convert, type Converted } from "../mcp-import/convert.js";
import type { Found } from "./entries.js";

export interface Proposal extends Pick<Converted, "toml" | "keys"> {
  readonly question: string;
}

/** The policy without any accepted server. */
export interface Baseline {
  readonly load: LoadOptions;
  readonly files: LayerFiles;
  readonly policy: Policy;
}

export type Caller = Pick<RunRequest, "workspace" | "startFolder" | "policyFile" | "env">;

export async function readBaseline(caller: Caller, agent: string): Promise<Baseline> {
  const load = loadOptionsOf({ ...caller, agent });
  const files = { ...(await readLayerFiles(load)), accepted: [] };
  return { load, files, policy: await compileLayers(files, load) };
}

const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word));

/** A server's cell shows the program and the scripts that its command names, with no grant. */
function codeOutside({ launch, cwd }: Server, { workspace }: AcceptedScope): string[] {
  if (launch.kind !== "command") return [];
  return launch.words
    .map((word) => word.replaceAll("${workspace}", () => pathText(workspace)))
    .filter((word, index) => (index === 0 ? word.includes("/") : SCRIPT.test(word)))
    .map((word) => rawPath(path.resolve(cwd ?? pathText(workspace), word)))
    .filter((file) => beneath(workspace, file) === undefined)
    .flatMap((file) => partsOf(pathText(truePath(file).path)));
}

function whatRuns({ launch, cwd, env }: Server): string[][] {
  if (launch.kind === "url")
    return [
      ["calls", launch.url],
      ...Object.entries(launch.headers).map(([name, text]) => ["header", `${name}: ${text}`]),
    ];
  const words = launch.words.map(quoted).join(" ");
  return [
    ["runs", launch.kind === "command" ? words : `the npm package ${launch.spec} ${words}`.trimEnd()],
    ...(launch.kind === "package" ? [["from", launch.registry]] : []),
    ...(cwd === undefined ? [] : [["in", cwd]]),
    ...Object.entries(env).map(([name, text]) => ["with", `${name}=${quoted(text)}`]),
  ];
}

/** From the file and not from what the ceiling leaves of it, which can grow without a new question. */
function whatItGets(server: Server, document: Document, scope: AcceptedScope): string[][] {
  const { launch } = server;
  const hosts =
    launch.kind === "url" ? [new URL(launch.url).host] : (document.mcp?.servers?.[server.name]?.hosts ?? []);
  const secrets = Object.values(document.secrets ?? {}).map(({ from, hosts: to }) => {
    const source = from.startsWith("env:")
      ? `YOUR VARIABLE ${from.slice("env:".length)}`
      : "a key that the entry holds";
    return ["secret", `${source}, ${to.length > 0 ? `sent to ${to.join(", ")}` : "which it can send to no host"}`];
  });
  return [
    ["files", launch.kind === "url" ? "none" : "reads the workspace, except hidden files; writes none"],
    ...codeOutside(server, scope).map((file) => ["files", `reads ${file}, OUTSIDE THE WORKSPACE`]),
    ["hosts", hosts.join(", ") || "none"],
    ...(secrets.length > 0 ? secrets : [["secret", "none"]]),
  ];
}

/** Throws the reason where the server cannot be hosted. */
export async function propose(base: Baseline, scope: AcceptedScope, found: Found, id: string): Promise<Proposal> {
  const { name, entry } = found;
  const converted = convert(name, entry, serverFolder(scope, id), scope.folders.home, {
    // Otherwise a repository could choose the name of a secret of the policy, or of another server, and get that.
    secretSuffix: `_${sha256(name).slice(0, 12)}`,
  });
  const toml = `version = 1\n${converted.toml}`;
  const file = serverFile(scope, id);
  let document: Document;
  let policy: Policy;
  try {
    const parsed = parseDocument(file, Buffer.from(toml));
    document = parsed.document;
    policy = await compileLayers({ ...base.files, accepted: [{ ...parsed, file, digest: id }] }, base.load);
  } catch (cause) {
    if (!(cause instanceof PolicyError)) throw cause;
    throw new Error(cause.problems.map(({ message }) => message).join("; "), { cause });
  }
  const server = policy.mcp.find((one) => one.name === name);
  if (!server) throw new Error("the admin's ceiling allows only the admin's servers");

  const rows = [
    ...converted.notes.map((note) => ["note", note]),
    ...(base.files.admin.length > 0 ? [["note", "the admin's ceiling can narrow what follows"]] : []),
    ...whatRuns(server),
    ...whatItGets(server, document, scope),
  ];
  const question = [
    `cellward: ${found.isProjects ? "this project's" : "your"} settings have the MCP server ${name} (${found.file})`,
    ...rows.map(([label = "", text]) => `  ${label.padEnd(8)}${text}`),
  ]
    .map(visible)
    .join("\n");
  if (question.length > OFFER_LIMITS.questionCharacters) throw new Error("it is too long to show in a question");
  return { toml, keys: converted.keys, question };
}
