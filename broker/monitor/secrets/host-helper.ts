// Runs a program that knows one of the user's logins, outside any cell. No cell can change the program or what its
// environment points at, and it has no terminal or display to prompt on.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { unless } from "../../../native/binding/errno.js";
import { rawPath } from "../../../native/binding/raw-path.js";
import { CellwardError } from "../../protocol/errors.js";
import { USERS_LOGIN_LIMITS } from "../../protocol/limits.js";
import { namesOnPath } from "../../protocol/search-path.js";
import { SYSTEM_PATH } from "../../protocol/system-path.js";
import type { Run } from "../context.js";
import { changeablePart } from "../programs/host-program.js";

export type HelperEnvironment = Readonly<Record<string, string | undefined> & { HOME: string; PATH: string }>;

/** What leads to a keyring or to a helper's settings. Others, such as NODE_OPTIONS, could load the workspace's code. */
const PASSED = new RegExp(
  [
    String.raw`^(?:USER|LOGNAME|LANG|LC_\w+|TZ|DBUS_SESSION_BUS_ADDRESS|GNUPGHOME|WSL_INTEROP|WSL_DISTRO_NAME)$`,
    String.raw`^XDG_(?:RUNTIME_DIR|(?:CONFIG|DATA|STATE|CACHE)_HOME)$|^(?:https?_proxy|no_proxy|HTTPS?_PROXY|NO_PROXY)$`,
    String.raw`^(?:GH|GITHUB|GLAB|GITLAB|GCM|AWS|AZURE|CLOUDSDK|OP|PASSWORD_STORE)_`,
  ].join("|"),
);

/** `named` are further variables of the caller's, which the helper's own text uses. */
export function helperEnvironment(
  { callerEnv, folders, policy }: Run,
  named: readonly string[] = [],
): HelperEnvironment {
  const isChangeable = (place: string): boolean => place.startsWith("/") && policy.writable.reach(rawPath(place));
  const passed = Object.entries(callerEnv).filter(
    ([name, value = ""]) => (PASSED.test(name) || named.includes(name)) && !value.split(":").some(isChangeable),
  );
  const fixed = (callerEnv.PATH ?? "").split(":").filter((folder) => folder.startsWith("/") && !isChangeable(folder));
  return { ...Object.fromEntries(passed), HOME: folders.home, PATH: [...fixed, SYSTEM_PATH].join(":") };
}

/** Its standard output, or undefined if it failed. What it complains of is dropped, since that may quote a secret. */
export async function runHelper(
  run: Run,
  [name = "", ...args]: readonly string[],
  env: HelperEnvironment,
  input = "",
): Promise<string | undefined> {
  const [program] = namesOnPath(name, env.PATH);
  if (program === undefined) throw new CellwardError("unavailable", `${name} is not installed`);
  const exposed = changeablePart(run.policy, [program], env.PATH);
  if (exposed !== undefined) throw new CellwardError("refused", `a cell could change ${exposed}`);
  run.ended.throwIfAborted();

  // In a session of its own, /dev/tty does not open.
  const child = spawn(program, args, { env, cwd: "/", detached: true, stdio: ["pipe", "pipe", "ignore"] });
  let failure: string | undefined;
  const stop = (why: string): void => {
    failure ??= why;
    const { pid } = child;
    if (pid !== undefined) unless(["ESRCH"], () => process.kill(-pid, "SIGKILL"));
    child.stdout.destroy();
  };
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (chunk: string) => {
    if ((output += chunk).length > USERS_LOGIN_LIMITS.helperBytes) stop("printed too much");
  });
  child.stdin.on("error", () => undefined).end(input);
  const withRun = (): void => stop("was stopped with the run");
  run.ended.addEventListener("abort", withRun);
  const deadline = setTimeout(stop, USERS_LOGIN_LIMITS.helperMs, "did not answer in time");
  const [code] = (await once(child, "close").catch(() => [stop("could not be started")])) as unknown[];
  clearTimeout(deadline);
  run.ended.removeEventListener("abort", withRun);
  if (failure) throw new CellwardError("unavailable", `${name} ${failure}`);
  return code === 0 ? output : undefined;
}
