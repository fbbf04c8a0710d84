// Stores the user's answers for one agent in one workspace, and the files of the servers that are hosted now.
import { randomUUID } from "node:crypto";
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import { pathText } from "../../../native/binding/raw-path.js";
import {
  type AcceptedScope,
  answersFolder,
  serverFile,
  serverFolder,
} from "../../../policy/language/accepted-servers.js";
import { FORMATS, requireFormat } from "../../protocol/formats.js";
import { type Fields, fieldsOf } from "../../protocol/json-rpc.js";
import type { Converted } from "../mcp-import/convert.js";

/**
 * By the digest of the entry: false for a no, and the server's id for a yes. The id is random, since it gets into the
 * log and an entry may hold a key.
 */
export type Answers = ReadonlyMap<string, string | false>;

const answersFile = (scope: AcceptedScope): string => path.join(answersFolder(scope), "answers.json");

function parsed(text: string): Fields {
  try {
    return fieldsOf(JSON.parse(text));
  } catch {
    return {};
  }
}

/** A damaged record grants nothing. One of a newer Cellward is refused, so that it is not written over. */
export function readAnswers(scope: AcceptedScope): Answers {
  const { version, answers } = parsed(unless(["ENOENT"], () => readFileSync(answersFile(scope), "utf8")) ?? "");
  if (version === undefined) return new Map();
  requireFormat("offer", version, answersFile(scope));
  const isAnswer = (pair: [string, unknown]): pair is [string, string | false] =>
    pair[1] === false || (typeof pair[1] === "string" && /^[\w-]+$/.test(pair[1]));
  return new Map(Object.entries(fieldsOf(answers)).filter(isAnswer));
}

function scratchIn(scope: AcceptedScope): string {
  mkdirSync(answersFolder(scope), { recursive: true, mode: 0o700 });
  return path.join(answersFolder(scope), randomUUID());
}

export function saveAnswer(scope: AcceptedScope, digest: string, answer: string | false): void {
  const answers = { ...Object.fromEntries(readAnswers(scope)), [digest]: answer };
  const record = { version: FORMATS.offer, workspace: pathText(scope.workspace), answers };
  const fresh = scratchIn(scope);
  writeFileSync(fresh, `${JSON.stringify(record)}\n`, { mode: 0o600 });
  renameSync(fresh, answersFile(scope));
}

/** The folder comes and goes in one step, since another run may be reading it. */
export function host(scope: AcceptedScope, id: string, { toml, keys }: Pick<Converted, "toml" | "keys">): void {
  const fresh = scratchIn(scope);
  mkdirSync(fresh, { mode: 0o700 });
  for (const [file, text] of [[serverFile(scope, id), toml] as const, ...keys])
    writeFileSync(path.join(fresh, path.basename(file)), text, { mode: 0o600 });
  unless(["ENOTEMPTY", "EEXIST"], () => renameSync(fresh, serverFolder(scope, id)));
  rmSync(fresh, { recursive: true, force: true });
}

export function stopHosting(scope: AcceptedScope, id: string): void {
  const leaving = scratchIn(scope);
  unless(["ENOENT"], () => renameSync(serverFolder(scope, id), leaving));
  rmSync(leaving, { recursive: true, force: true });
}
