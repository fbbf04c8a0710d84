// Has git in a cell ask the monitor for signatures. See signing/sign.ts for what is signed.
import { existsSync } from "node:fs";
import { installed } from "../../../../native/binding/installation.js";
import { rawPath } from "../../../../native/binding/raw-path.js";
import { Owner } from "../../../../native/binding/owner.js";
import { whenReadable, type Descriptor } from "../../../../native/binding/descriptor.js";
import type { ConfigEntry } from "../../../../policy/git/config-syntax.js";
import type { Cell } from "../../context.js";
import { repositoryAt } from "../../git/repository.js";
import { gnupgHome, repositorySettings, usersSettings } from "../../signing/settings.js";
import { ASK, DEFAULT_SSH_KEY, FORMATS, SIGNING_SOCKET, standInFiles, standInFor } from "../../signing/stand-in.js";
import type { Gate } from "../gate.js";

const CLOSED = { serve: () => ({ [Symbol.dispose]: () => undefined }) };
const ABOUT_SIGNING = /^gpg\.|^user\.signingkey$|gpgsign$|^tag\.forcesignannotated$/;
const NAMES_PROGRAM = /^gpg\.(?:.+\.)?(?:program|defaultkeycommand)$/;
const KEY_COMMAND = "gpg.ssh.defaultkeycommand";

/** The code that serves the socket is loaded at its first connection. */
function serveOnDemand(cell: Cell, listener: Descriptor): Disposable {
  const owner = new Owner();
  const watch = owner.own(
    whenReadable(listener, () => {
      watch[Symbol.dispose]();
      import("./listener.js")
        .then(({ serveListener }) => cell.ended.aborted || owner.own(serveListener(cell, listener)))
        .catch((error: Error) => cell.run.abort(error));
    }),
  );
  return owner;
}

export const signingGate: Gate = (cell, request) => {
  if (!request.runsUsersTools) return CLOSED;
  const repositories = cell.survey.repositories.gitDirs.flatMap((gitDir) => repositoryAt(gitDir, undefined) ?? []);
  const settings = [...usersSettings(cell), ...repositories.flatMap((one) => repositorySettings(cell, one))];
  // With a keyring, `git tag -s` and `git verify-commit` need no setting.
  if (!settings.some(({ key }) => ABOUT_SIGNING.test(key)) && !existsSync(gnupgHome(cell.run))) return CLOSED;

  const gitConfig: ConfigEntry[] = FORMATS.map((format) => ({
    key: `gpg.${format}.program`,
    value: standInFor(format),
  }));
  if (settings.some(({ key }) => key === KEY_COMMAND))
    gitConfig.push({ key: KEY_COMMAND, value: `echo ${DEFAULT_SSH_KEY}` });
  // A repository's own config is read after the cell's. Only the level of `git -c` comes later still.
  const isOverridden = settings.some(({ key, isWritable }) => isWritable && NAMES_PROGRAM.test(key));
  const parameters = gitConfig.map(({ key, value }) => `'${key}=${value}'`).join(" ");
  return {
    gitConfig,
    env: isOverridden ? { GIT_CONFIG_PARAMETERS: parameters } : undefined,
    files: standInFiles(),
    programs: [{ from: rawPath(installed("dist/native/cell-ask")), at: ASK }],
    listeners: [{ kind: "unix", path: SIGNING_SOCKET }],
    serve(_spawned, [listener]) {
      if (!listener) throw new Error("the cell came without its socket");
      return serveOnDemand(cell, listener);
    },
  };
};
