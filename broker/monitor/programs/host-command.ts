// Runs one of the user's programs that holds a key or a login, outside any cell. No cell can change the program or what
// it is pointed at, and it has no terminal.
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import { rawPath } from "../../../native/binding/raw-path.js";
import { CellwardError } from "../../protocol/errors.js";
import { namesOnPath } from "../../protocol/search-path.js";
import { SYSTEM_PATH } from "../../protocol/system-path.js";
import type { Authorized } from "../authorized.js";
import type { Run } from "../context.js";
import { changeablePart } from "./host-program.js";

const COMPLAINT_CHARACTERS = 1000;

export type HostEnvironment = Readonly<Record<string, string | undefined> & { HOME: string; PATH: string }>;

export interface HostCommand {
  /** The first is an absolute path. */
  readonly argv: readonly string[];
  readonly env: HostEnvironment;
  readonly limits: { readonly programMs: number; readonly outputBytes: number };
}

/** A relative name counts, since the user's git would look for it in the work tree. */
export function isChangeable({ policy }: Run, name: string): boolean {
  return !path.isAbsolute(name) || policy.writable.reach(rawPath(name));
}

export function requireUnchangeable(run: Run, name: string): void {
  if (isChangeable(run, name)) throw changeable(name);
}

export const changeable = (name: string): CellwardError =>
  new CellwardError("refused", `${name} is where a cell could change it`);

/** The caller's variables that `passes` selects, and their PATH without the folders that a cell could change. */
export function hostEnvironment(run: Run, passes: (name: string, value: string) => boolean): HostEnvironment {
  const { callerEnv, folders } = run;
  const safeFolders = (callerEnv.PATH ?? "").split(":").filter((folder) => !isChangeable(run, folder));
  const passed = Object.entries(callerEnv).filter(([name, value = ""]) => passes(name, value));
  return { ...Object.fromEntries(passed), HOME: folders.home, PATH: [...safeFolders, SYSTEM_PATH].join(":") };
}

/** Gives `argv` with the program's path. Throws if the program is missing, or if a cell could change it. */
export function findHostProgram(
  run: Run,
  [name = "", ...args]: readonly string[],
  { PATH }: HostEnvironment,
): string[] {
  if (name.includes("/")) requireUnchangeable(run, name);
  const [program] = namesOnPath(name, PATH);
  if (program === undefined) throw new CellwardError("unavailable", `the program ${name} is not installed`);
  const exposed = changeablePart(run.policy, [program, ...args], PATH);
  if (exposed !== undefined) throw changeable(exposed);
  return [program, ...args];
}

/** Gives the program's standard output. If it fails, the error quotes its last words, which are not for a cell. */
export async function runHostCommand(
  _permit: Authorized<unknown>,
  { argv: [program = "", ...fixed], env, limits }: HostCommand,
  { args = [], input, signal }: { args?: readonly string[]; input?: Uint8Array; signal?: AbortSignal },
): Promise<Buffer> {
  signal?.throwIfAborted();
  // In a session of its own, /dev/tty does not open.
  const child = spawn(program, [...fixed, ...args], { env, cwd: "/", detached: true });
  let stopped: string | undefined;
  const stop = (why: string): void => {
    stopped ??= why;
    const { pid } = child;
    if (pid !== undefined) unless(["ESRCH"], () => process.kill(-pid, "SIGKILL"));
    child.stdout.destroy();
    child.stderr.destroy();
  };
  const chunks: Buffer[] = [];
  let size = 0;
  let complaint = "";
  child.stdout.on("data", (chunk: Buffer) => {
    if ((size += chunk.length) > limits.outputBytes) stop("printed too much");
    else chunks.push(chunk);
  });
  child.stderr.on("data", (chunk: Buffer) => (complaint = (complaint + chunk.toString()).slice(-COMPLAINT_CHARACTERS)));
  child.stdin.on("error", () => undefined).end(input);
  const withdraw = (): void => stop("was cancelled");
  signal?.addEventListener("abort", withdraw);
  const deadline = setTimeout(stop, limits.programMs, "took too long");
  try {
    const [code, killer] = (await once(child, "close")) as [number | null, string | null];
    if (code === 0 && stopped === undefined) return Buffer.concat(chunks);
    const quoted = complaint
      .replace(/^\[GNUPG:\].*/gm, "")
      .trim()
      .replace(/\s+/g, " ");
    const cause = stopped === undefined || signal?.aborted ? "unavailable" : "limit";
    throw new CellwardError(cause, `${program} ${stopped ?? `ended with ${code ?? killer}`}`, { quoted });
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener("abort", withdraw);
  }
}
