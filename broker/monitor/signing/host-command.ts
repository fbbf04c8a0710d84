// Runs one of the user's programs for signing, outside any cell. No cell can change the program or what it is pointed
// at, and it has no terminal.
import { spawn } from "node:child_process";
import { once } from "node:events";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import { pathText, rawPath } from "../../../native/binding/raw-path.js";
import { CellwardError } from "../../protocol/errors.js";
import { SIGNING_LIMITS } from "../../protocol/limits.js";
import { namesOnPath } from "../../protocol/search-path.js";
import { SYSTEM_PATH } from "../../protocol/system-path.js";
import type { Authorized } from "../authorized.js";
import type { Run } from "../context.js";
import { contentAt, entriesAt } from "../git/host-files.js";
import { changeablePart } from "../programs/host-program.js";
import { gnupgHome } from "./settings.js";

/** What leads to an agent, a keyring or a dialog. Others, such as NODE_OPTIONS, could load code from the workspace. */
const PASSED_SETTINGS =
  /^(?:USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|(?:WAYLAND_)?DISPLAY|DBUS_SESSION_BUS_ADDRESS|XDG_SESSION_TYPE|XDG_CURRENT_DESKTOP|SSH_ASKPASS_REQUIRE|PINENTRY_USER_DATA|WSL_INTEROP|WSL_DISTRO_NAME)$/;
const PASSED_PLACES =
  /^(?:GNUPGHOME|SSH_AUTH_SOCK|SSH_ASKPASS|SSH_SK_PROVIDER|XAUTHORITY|XDG_(?:RUNTIME_DIR|(?:CONFIG|DATA|STATE|CACHE)_HOME))$/;
const GNUPG_PROGRAM = /^[ \t]*[\w-]+-(?:program|driver)[ \t]+"?([~/][^"\n]*)/gm;
const COMPLAINT_CHARACTERS = 1000;

export interface HostCommand {
  /** The first is an absolute path. */
  readonly argv: readonly string[];
  readonly env: Readonly<Record<string, string | undefined>>;
}

/** A relative name counts, since the user's git would look for it in the work tree. */
function isChangeable({ policy }: Run, name: string): boolean {
  return !path.isAbsolute(name) || policy.writable.reach(rawPath(name));
}

export function requireUnchangeable(run: Run, name: string): void {
  if (isChangeable(run, name)) throw changeable(name);
}

const changeable = (name: string): CellwardError =>
  new CellwardError("refused", `${name} is where a cell could change it`);

/** Its files are often links into a repository of dotfiles, and its settings name programs such as pinentry. */
export function requireUnchangeableKeyring(run: Run): void {
  const folder = gnupgHome(run);
  requireUnchangeable(run, folder);
  for (const { name } of entriesAt(rawPath(folder))) {
    const file = path.join(folder, pathText(name));
    requireUnchangeable(run, file);
    const settings = name.endsWith(".conf") ? String(contentAt(rawPath(file)) ?? "") : "";
    for (const [, written = ""] of settings.matchAll(GNUPG_PROGRAM)) {
      const program = written.trim().replace(/^~(?=\/)/, () => run.folders.home);
      const exposed = changeablePart(run.policy, [program], SYSTEM_PATH);
      if (exposed !== undefined) throw changeable(exposed);
    }
  }
}

/** Throws if the program is missing, or if a cell could change it. */
export function resolveHostCommand(run: Run, [name = "", ...args]: readonly string[]): HostCommand {
  const { callerEnv, folders } = run;
  const safeFolders = (callerEnv.PATH ?? "").split(":").filter((folder) => !isChangeable(run, folder));
  const PATH = [...safeFolders, SYSTEM_PATH].join(":");
  if (name.includes("/")) requireUnchangeable(run, name);
  const [program] = namesOnPath(name, PATH);
  if (program === undefined) throw new CellwardError("unavailable", `the program ${name} is not installed`);
  const exposed = changeablePart(run.policy, [program, ...args], PATH);
  if (exposed !== undefined) throw changeable(exposed);

  const passed = Object.entries(callerEnv).filter(
    ([key, value = ""]) => PASSED_SETTINGS.test(key) || (PASSED_PLACES.test(key) && !isChangeable(run, value)),
  );
  // A cell reads from and writes to the run's terminal, so pinentry must not ask for a passphrase there.
  const env = { ...Object.fromEntries(passed), HOME: folders.home, PATH, GPG_TTY: "/dev/null" };
  return { argv: [program, ...args], env };
}

/** Gives the program's standard output. If it fails, the error quotes its last words, which are not for a cell. */
export async function runHostCommand(
  _permit: Authorized<unknown>,
  { argv: [program = "", ...fixed], env }: HostCommand,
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
    if ((size += chunk.length) > SIGNING_LIMITS.outputBytes) stop("printed too much");
    else chunks.push(chunk);
  });
  child.stderr.on("data", (chunk: Buffer) => (complaint = (complaint + chunk.toString()).slice(-COMPLAINT_CHARACTERS)));
  child.stdin.on("error", () => undefined).end(input);
  const withdraw = (): void => stop("was cancelled");
  signal?.addEventListener("abort", withdraw);
  const deadline = setTimeout(stop, SIGNING_LIMITS.programMs, "took too long");
  try {
    const [code, killer] = (await once(child, "close")) as [number | null, string | null];
    if (code === 0 && stopped === undefined) return Buffer.concat(chunks);
    const quoted = complaint
      .replace(/^\[GNUPG:\].*/gm, "")
      .trim()
      .replace(/\s+/g, " ");
    throw new CellwardError("unavailable", `${program} ${stopped ?? `ended with ${code ?? killer}`}`, { quoted });
  } finally {
    clearTimeout(deadline);
    signal?.removeEventListener("abort", withdraw);
  }
}
