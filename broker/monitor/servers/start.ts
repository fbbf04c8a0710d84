// Starts the server that a policy entry describes. A command or code that differs from its pin is never started.
import { statSync } from "node:fs";
import path from "node:path";
import { CELL_HOME } from "../../../cell-launcher/plan/spec.js";
import { unless } from "../../../native/binding/errno.js";
import { beneath, pathText, rawPath } from "../../../native/binding/raw-path.js";
import { forServer } from "../../../policy/decide/narrow.js";
import { truePath } from "../../../policy/language/true-path.js";
import type { Server } from "../../../policy/model/servers.js";
import { CellwardError } from "../../protocol/errors.js";
import { visible } from "../../protocol/visible.js";
import type { Cell, CellRole, Launchable, Run } from "../context.js";
import { holdValue, NEVER_ASKS, type Operation } from "../operation.js";
import { submit } from "../pipeline.js";
import { partsOf } from "../programs/installation.js";
import { namesOnPath } from "../../protocol/search-path.js";
import { resolveExecutable } from "../programs/resolve.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import { codeOf, SCRIPT, surveyCode } from "./code.js";
import type { Link, LinkListener } from "./link.js";
import { linkLocal } from "./local.js";
import { changedParts, type Pin, type Fingerprint, withheld } from "./pins.js";

/** Interpreters are not pinned, since system updates change them. The scripts that they run are. */
const INTERPRETER = /\/(?:node(?:js)?|deno|bun|python[\d.]*|uv|ruby|perl|php|java|dotnet|(?:ba|da)?sh|env)$/;

export interface PreparedServer {
  readonly server: Server;
  readonly words: readonly string[];
  readonly cwd: string;
  /** Host paths that its cell can read besides its grants. */
  readonly runtime: readonly string[];
  /** Its command and code. */
  readonly fingerprint: Fingerprint;
  readonly stamp: string;
}

function expandVariables(text: string, values: Readonly<Record<string, string>>): string {
  return text.replace(/\$\{(\w+)\}/g, (whole, name: string) => (Object.hasOwn(values, name) && values[name]) || whole);
}

/** The program and the scripts among the words. They need no grant, unless a cell could have put them there. */
function findCode(run: Run, server: Server, cwd: string, written: readonly string[]): Found {
  const found: Found = { words: [], runtime: [], code: [] };
  for (const [index, word] of written.entries()) {
    const onPath = index === 0 && !word.includes("/");
    const named = onPath ? namesOnPath(word, pathText(run.searchPath))[0] : path.resolve(cwd, word);
    const location = named !== undefined && (index === 0 || SCRIPT.test(word)) && truePath(rawPath(named));
    const file = location && location.exists ? pathText(location.path) : undefined;
    if (!location || file === undefined || !statSync(file).isFile()) {
      found.words.push(word);
      continue;
    }
    const isGranted = server.running.files.at(rawPath(named)).read.effect === "allow";
    const plantable = run.policy.writable.reach(rawPath(named));
    if (plantable && !isGranted)
      throw new CellwardError(
        "invalid",
        visible(`cells can change ${named}, so its folder must be in the server's read`),
      );
    found.words.push(isGranted || onPath ? word : file);
    if (!plantable && !onPath) found.runtime.push(...partsOf(file));
    if (!INTERPRETER.test(file) || plantable) found.code.push(...codeOf(file));
  }
  return found;
}
type Found = Record<"words" | "runtime" | "code", string[]>;

/** Installs what is missing. With `pin`, the code is not read again if no file has changed. */
export async function prepare(run: Run, server: Server, pin: Pin | undefined): Promise<PreparedServer> {
  const { launch, running } = server;
  if (launch.kind === "url")
    return { server, words: [], cwd: "/", runtime: [], fingerprint: { command: [launch.url] }, stamp: "" };
  const workspace = pathText(run.workspace);
  const shares = running.files.grants.some((grant) => beneath(run.workspace, grant.path) !== undefined);
  const cwd = server.cwd ?? (shares ? workspace : CELL_HOME);
  const words = launch.words.map((word) => expandVariables(word, { workspace }));
  let found: Found;
  if (launch.kind === "package") {
    const { folder, program } = await (await import("./install.js")).installPackage(run, server, launch);
    found = { words: [program, ...words], runtime: [folder], code: [folder] };
  } else found = findCode(run, server, server.cwd ?? workspace, words);
  const { stamp, digests } = await surveyCode([...found.code, ...server.code]);
  const command = [...(launch.kind === "package" ? [launch.spec] : []), ...launch.words];
  const code = pin?.look?.stamp === stamp ? pin.seen.code : await digests();
  return { ...found, server, cwd, stamp, fingerprint: { command, code } };
}

function roleOf({ server, runtime }: PreparedServer): CellRole {
  const narrow: CellRole["narrow"] = (policy) => forServer(policy, server, "running");
  return { label: `server ${server.name}`, runtime: runtime.map(rawPath), narrow, renewed: true };
}

interface Start {
  readonly prepared: PreparedServer;
  readonly pin: Pin | undefined;
  readonly listener: LinkListener;
}

interface HeldLocal extends Start, Launchable, Disposable {}

/** Gives a function that puts the workspace and the cell's placeholders into a text. */
function fillerFor({ run, policy }: Cell): (text: string) => string {
  const values = { ...run.secrets.environmentFor(policy), workspace: pathText(run.workspace) };
  return (text) => expandVariables(text, values);
}

const DECIDING: Pick<Operation<Start, Start & Disposable, Link>, "decide" | "describe" | "question" | "unchanged"> = {
  decide(_cell, { prepared: { server, fingerprint }, pin }) {
    const changed = pin?.pinned ? changedParts({ pinned: pin.pinned, seen: fingerprint }) : [];
    if (changed.length > 0) return withheld(server.name, `Its ${changed.join(" and ")} changed after it was pinned.`);
    return { effect: "allow", rule: server.rule };
  },
  describe: (_cell, { prepared }) => ({ kind: "tool", verb: "start", object: `the server ${prepared.server.name}` }),
  ...NEVER_ASKS,
};

const startLocal: Operation<Start, HeldLocal, Link> = {
  ...DECIDING,
  resolve(cell, start) {
    const { words, cwd } = start.prepared;
    const argv = words.map(fillerFor(cell)).map(rawPath);
    const held = unless([...UNRESOLVED], () => resolveExecutable(cell.view, cell.run.searchPath, rawPath(cwd), argv));
    if (!held) throw new CellwardError("invalid", visible(`${words[0]} is no program that the server's cell can see`));
    return { ...start, executable: held.executable, [Symbol.dispose]: () => held[Symbol.dispose]() };
  },
  perform(cell, held) {
    const { prepared, listener } = held;
    const { files, programs } = cell.policy;
    const fill = fillerFor(cell);
    const env = Object.fromEntries(Object.entries(prepared.server.env).map(([name, value]) => [name, fill(value)]));
    const kind = files.grants.length > 0 || programs.restricts ? "work" : "sealed";
    const cwd = rawPath(prepared.cwd);
    return linkLocal(cell.run, held, { ...roleOf(prepared), kind, env, cwd, isHostedServer: true }, listener);
  },
};

type Remote = Start & Extract<Server["launch"], { kind: "url" }>;

const startRemote: Operation<Remote, Remote & Disposable, Link> = {
  ...DECIDING,
  resolve: (_cell, start) => holdValue(start),
  async perform(cell, { prepared, listener, url, headers: written }) {
    const fill = fillerFor(cell);
    const implied = cell.policy.secrets
      .filter(({ name }) => !Object.values(written).some((value) => value.includes(`\${${name}}`)))
      .map(({ name, header = "authorization" }) => [
        header,
        `${header === "authorization" ? "Bearer " : ""}\${${name}}`,
      ]);
    const headers = [...implied, ...Object.entries(written)].map(([name = "", value = ""]) => [
      name.toLowerCase(),
      fill(value),
    ]);
    const { linkRemote } = await import("./remote.js");
    return linkRemote(cell.run.openCell(roleOf(prepared)), url, Object.fromEntries(headers), listener);
  },
};

export async function openLink(run: Run, start: Start): Promise<Link> {
  const { launch } = start.prepared.server;
  using requester = run.openCell(roleOf(start.prepared));
  if (launch.kind === "url") return await submit(requester, startRemote, { ...start, ...launch });
  return await submit(requester, startLocal, start);
}
