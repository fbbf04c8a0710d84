// What the user's programs for signing get, and what must be out of every cell's reach before they run.
import path from "node:path";
import { pathText, rawPath } from "../../../native/binding/raw-path.js";
import { SIGNING_LIMITS } from "../../protocol/limits.js";
import { SYSTEM_PATH } from "../../protocol/system-path.js";
import type { Run } from "../context.js";
import { contentAt, entriesAt } from "../git/host-files.js";
import {
  changeable,
  findHostProgram,
  type HostCommand,
  hostEnvironment,
  isChangeable,
  requireUnchangeable,
} from "../programs/host-command.js";
import { changeablePart } from "../programs/host-program.js";
import { gnupgHome } from "./settings.js";

/** What leads to an agent, a keyring or a dialog. Others, such as NODE_OPTIONS, could load code from the workspace. */
const PASSED_SETTINGS =
  /^(?:USER|LOGNAME|LANG|LANGUAGE|LC_\w+|TZ|(?:WAYLAND_)?DISPLAY|DBUS_SESSION_BUS_ADDRESS|XDG_SESSION_TYPE|XDG_CURRENT_DESKTOP|SSH_ASKPASS_REQUIRE|PINENTRY_USER_DATA|WSL_INTEROP|WSL_DISTRO_NAME)$/;
const PASSED_PLACES =
  /^(?:GNUPGHOME|SSH_AUTH_SOCK|SSH_ASKPASS|SSH_SK_PROVIDER|XAUTHORITY|XDG_(?:RUNTIME_DIR|(?:CONFIG|DATA|STATE|CACHE)_HOME))$/;
const GNUPG_PROGRAM = /^[ \t]*[\w-]+-(?:program|driver)[ \t]+"?([~/][^"\n]*)/gm;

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
export function resolveHostCommand(run: Run, argv: readonly string[]): HostCommand {
  const passed = hostEnvironment(
    run,
    (name, value) => PASSED_SETTINGS.test(name) || (PASSED_PLACES.test(name) && !isChangeable(run, value)),
  );
  // A cell reads from and writes to the run's terminal, so pinentry must not ask for a passphrase there.
  const env = { ...passed, GPG_TTY: "/dev/null" };
  return { argv: findHostProgram(run, argv, env), env, limits: SIGNING_LIMITS };
}
