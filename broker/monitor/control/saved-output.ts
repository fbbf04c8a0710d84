// The end of a detached run that nobody was watching, kept for `cellward attach`.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { unless } from "../../../native/binding/errno.js";
import { FORMATS, requireFormat } from "../../protocol/formats.js";
import { HOSTING_LIMITS } from "../../protocol/limits.js";
import type { OutputChunk } from "./detached-output.js";

export interface SavedOutput {
  readonly code?: number;
  readonly error?: string;
  readonly droppedBytes: number;
  readonly pieces: readonly { readonly way: OutputChunk["way"]; readonly base64: string }[];
}

export function saveOutput(
  state: string,
  id: string,
  { backlog, droppedBytes }: { backlog: readonly OutputChunk[]; droppedBytes: number },
  { code, error }: Pick<SavedOutput, "code" | "error">,
): void {
  const folder = `${state}/output`;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  expireSavedOutput(state);
  const pieces = backlog.map(({ way, bytes }) => ({ way, base64: bytes.toString("base64") }));
  writeFileSync(`${folder}/${id}`, JSON.stringify({ format: FORMATS.output, code, error, droppedBytes, pieces }), {
    mode: 0o600,
  });
}

export function expireSavedOutput(state: string): void {
  for (const name of unless(["ENOENT"], () => readdirSync(`${state}/output`)) ?? []) {
    const file = `${state}/output/${name}`;
    const written = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - written > HOSTING_LIMITS.savedOutputMs) rmSync(file, { force: true });
  }
}

export function readSavedOutput(state: string, id: string): SavedOutput | undefined {
  const text = /^\w+$/.test(id) && unless(["ENOENT"], () => readFileSync(`${state}/output/${id}`, "utf8"));
  if (!text) return undefined;
  const saved = JSON.parse(text) as SavedOutput & { format: number };
  requireFormat("output", saved.format, `${state}/output/${id}`);
  return saved;
}
