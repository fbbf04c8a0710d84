// Gives a cell one public key of the user's GPG keyring, so that its own gpg can check a signature. It must know the
// key's id, so it cannot list whom the user writes to.
import { existsSync } from "node:fs";
import { builtIn } from "../../../policy/model/decision.js";
import { CellwardError } from "../../protocol/errors.js";
import { SIGNING_LIMITS } from "../../protocol/limits.js";
import type { Authorized } from "../authorized.js";
import type { Cell } from "../context.js";
import { holdValue, NEVER_ASKS, type Operation } from "../operation.js";
import { submit } from "../pipeline.js";
import { type HostCommand, runHostCommand } from "../programs/host-command.js";
import { requireUnchangeableKeyring, resolveHostCommand } from "./host-command.js";
import { gnupgHome, settingsFor } from "./settings.js";
import { programFor } from "./signer.js";

interface KeyLookUp {
  readonly id: string;
  readonly command: HostCommand;
}

const PUBLIC = builtIn("allow", "signing/public-key", "Checking a signature needs only the signer's public key.");
const TOO_MANY = builtIn(
  "deny",
  "signing/limit",
  `A run can look up at most ${SIGNING_LIMITS.publicKeysPerRun} public keys.`,
  "start a new run",
);
const NOTHING = Buffer.of();
/** In `--with-colons` output: a key of full or ultimate validity, and its fingerprint. */
const VALID_KEY = /^pub:[fu]:.*\nfpr:{9}([0-9A-F]+):/m;
const ARMORED_KEY = /^-----BEGIN PGP PUBLIC KEY BLOCK-----\n/;

async function exportKey(lookUp: Authorized<KeyLookUp>, signal?: AbortSignal): Promise<Buffer> {
  const gpg = (...options: string[]): Promise<Buffer> =>
    runHostCommand(lookUp, lookUp.command, { args: ["--batch", ...options, `0x${lookUp.id}`], signal });
  const key = await gpg("--armor", "--export-options", "export-minimal", "--export");
  if (!ARMORED_KEY.test(key.toString("latin1"))) return NOTHING;
  const fingerprint = VALID_KEY.exec(String(await gpg("--with-colons", "--list-keys")))?.[1];
  return Buffer.concat([Buffer.from(fingerprint ? `${fingerprint}:6:\n` : ""), key]);
}

const lookUpKey: Operation<string, KeyLookUp & Disposable, Buffer> = {
  routine: true,
  resolve(cell, id) {
    const { run } = cell;
    const { firm } = settingsFor(cell, run.gitConfigs.workspaceGitDir);
    requireUnchangeableKeyring(run);
    const program = programFor("openpgp", firm, run.folders.home);
    return holdValue({ id, command: resolveHostCommand(run, [program]) });
  },
  decide: ({ run }) => (run.signing.publicKeys.size < SIGNING_LIMITS.publicKeysPerRun ? PUBLIC : TOO_MANY),
  describe: (_cell, { id }) => ({ kind: "program", verb: "look up", object: `the public GPG key ${id}` }),
  ...NEVER_ASKS,
  async perform({ run }, lookUp, { signal }) {
    // A look-up that fails counts too.
    run.signing.publicKeys.set(lookUp.id, NOTHING);
    const key = await exportKey(lookUp, signal);
    run.signing.publicKeys.set(lookUp.id, key);
    return key;
  },
};

/** Empty if the user does not have the key. A line for `gpg --import-ownertrust` comes first if they take it for valid. */
export async function publicKey(cell: Cell, id: string, signal: AbortSignal): Promise<Buffer> {
  if (!/^[0-9A-F]{16}$/.test(id)) throw new CellwardError("invalid", "the signature names no key");
  const { signing } = cell.run;
  // Otherwise gpg would make the folder.
  if (!existsSync(gnupgHome(cell.run))) return NOTHING;
  return signing.publicKeys.get(id) ?? signing.inTurn(() => submit(cell, lookUpKey, id, signal));
}
