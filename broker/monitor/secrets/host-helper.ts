// Asks a program on the host for one of the user's logins. It gets no display to prompt on.
import { CellwardError } from "../../protocol/errors.js";
import { USERS_LOGIN_LIMITS } from "../../protocol/limits.js";
import type { Authorized } from "../authorized.js";
import type { Run } from "../context.js";
import {
  findHostProgram,
  type HostEnvironment,
  hostEnvironment,
  isChangeable,
  runHostCommand,
} from "../programs/host-command.js";

/** What leads to a keyring or to a helper's settings. Others, such as NODE_OPTIONS, could load the workspace's code. */
const PASSED = new RegExp(
  [
    String.raw`^(?:USER|LOGNAME|LANG|LC_\w+|TZ|DBUS_SESSION_BUS_ADDRESS|GNUPGHOME|WSL_INTEROP|WSL_DISTRO_NAME)$`,
    String.raw`^XDG_(?:RUNTIME_DIR|(?:CONFIG|DATA|STATE|CACHE)_HOME)$|^(?:https?_proxy|no_proxy|HTTPS?_PROXY|NO_PROXY)$`,
    String.raw`^(?:GH|GITHUB|GLAB|GITLAB|GCM|AWS|AZURE|CLOUDSDK|OP|PASSWORD_STORE)_`,
  ].join("|"),
);

/** `named` are further variables of the caller's, which the helper's own text uses. */
export function helperEnvironment(run: Run, named: readonly string[] = []): HostEnvironment {
  const isExposed = (value: string): boolean =>
    value.split(/:(?!\/\/)/).some((part) => part.startsWith("/") && isChangeable(run, part));
  return hostEnvironment(run, (name, value) => (PASSED.test(name) || named.includes(name)) && !isExposed(value));
}

/** Its standard output, or undefined if it knows no login. Its complaint is dropped, since that may quote a secret. */
export async function runHelper(
  run: Run,
  permit: Authorized<unknown>,
  { argv, env, input = "" }: { argv: readonly string[]; env: HostEnvironment; input?: string },
): Promise<string | undefined> {
  const command = { argv: findHostProgram(run, argv, env), env, limits: USERS_LOGIN_LIMITS };
  try {
    return String(await runHostCommand(permit, command, { input: Buffer.from(input), signal: run.ended }));
  } catch (error) {
    if (!(error instanceof CellwardError)) throw error;
    if (error.code === "limit") throw new CellwardError("limit", error.message);
    return undefined;
  }
}
