// The handler of each request that ../../requests.ts lists for a cell's socket. replies.ts scans what is sent back.
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import { pathBytes, type RawPath } from "../../../../native/binding/raw-path.js";
import { serverNames } from "../../servers/use-tool.js";
import type { RequestName } from "../../requests.js";
import type { Cell } from "../../context.js";
import { useFileTool } from "../../files/use-file-tool.js";
import type { ClientPrograms } from "../../programs/client-programs.js";
import { startSearch } from "../../programs/search.js";
import { type Replaced, replaceText } from "../../files/replace-text.js";
import type { Ask, Asked } from "../../../protocol/frames.js";
import type { cellward } from "../../../protocol/generated/cell.js";
import type { Interim, Sessions } from "../../servers/sessions.js";
import { limitsOf, nameOf, variablesOf, wordsOf } from "./fields.js";
import type { ReplyScanner } from "./scanner.js";

/** What one connection can reach. */
export interface Client {
  readonly cell: Cell;
  readonly programs: ClientPrograms;
  readonly scanner: ReplyScanner;
  /** Loaded at the first use. */
  sessions(): Promise<Sessions>;
  cancel(id: number): void;
}

export type Answer<Name extends Ask> = NonNullable<cellward.Reply.$Properties[Name]>;

/** Where the content of an answer came from, for the scan. These fields are never sent. */
interface Origins {
  readFile: { readonly path: RawPath };
  /** Such as `github__get_issue`. Absent for the gateway's own errors and for definitions, which are marked already. */
  askServer: { readonly source?: string };
}
export type Unscanned<Name extends Ask> = Answer<Name> & (Name extends keyof Origins ? Origins[Name] : unknown);

export type Handler<Name extends Ask> = (
  client: Client,
  asked: Asked<Name>,
  signal: AbortSignal,
  interim: Interim,
) => Unscanned<Name> | Promise<Unscanned<Name>>;

export const HANDLERS: { readonly [Name in RequestName<"socket">]: Handler<Name> } = {
  cancel(client, { id }) {
    client.cancel(id);
    return {};
  },

  readFile({ cell }, { path, withoutQuestion }, signal) {
    // Drop capabilities once for the whole request instead of once for each step of the pipeline.
    return withoutCapabilities(() => useFileTool(cell, "read", { path: nameOf(path), withoutQuestion }, signal));
  },

  async listFolder({ cell }, { path, withoutQuestion }, signal) {
    const entries = await useFileTool(cell, "list", { path: nameOf(path), withoutQuestion }, signal);
    return { entries: entries.map((entry) => ({ ...entry, name: pathBytes(entry.name) })) };
  },

  async writeFile({ cell }, { path, content }, signal) {
    await useFileTool(cell, "write", { path: nameOf(path), content }, signal);
    return {};
  },

  // The monitor applies an edit, because the cell has seen only the redacted text.
  async editFile({ cell }, asked, signal) {
    let replaced: Replaced | undefined;
    const edit = (before: Buffer): Buffer => (replaced = replaceText(before, asked)).content;
    await useFileTool(cell, "edit", { path: nameOf(asked.path), edit }, signal);
    return { replacements: replaced?.replacements, line: replaced?.line };
  },

  async startProgram({ cell, programs }, asked, signal) {
    // The output waits for the proxy, whose start would otherwise count against the client's timeout.
    await cell.run.witness.ready();
    const { argv, cwd, stdin, mergeStderr, env } = asked;
    const start = { argv: wordsOf(argv), cwd: nameOf(cwd), stdin, mergeStderr, env: variablesOf(env) };
    return { program: await programs.start({ ...start, limits: limitsOf(asked) }, signal) };
  },

  search: async ({ programs }, query, signal) => ({ program: await startSearch(programs, query, signal) }),

  runCode: async ({ programs }, asked, signal) => ({ program: await programs.runCode(asked, signal) }),

  answerCode({ programs }, { program, answer }) {
    programs.tell(program, { answer });
    return {};
  },

  readOutput: ({ programs }, { program }, signal) => programs.read(program, signal),

  timeWaited: ({ programs }, { program }) => ({ milliseconds: programs.waitedMs(program) }),

  stopProgram({ programs }, { program }) {
    programs.stop(program);
    return {};
  },

  listServers: ({ cell }) => ({ names: serverNames(cell) }),

  async keepSession(client, { session, capabilities }, signal, interim) {
    await (await client.sessions()).keep(session, capabilities, interim, signal);
    return {};
  },

  askServer: async (client, { session, server, method, params }, signal) =>
    (await client.sessions()).ask(session, server, method, params, signal),

  async tellServers(client, { session, message }) {
    (await client.sessions()).tell(session, message);
    return {};
  },

  async fetch({ cell }, { url }, signal) {
    const { fetchUrl } = await import("../../network/fetch.js");
    return fetchUrl(cell, { url }, signal);
  },
};
