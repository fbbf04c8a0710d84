// Calls the user's signing program as git would, and lets nothing but a signature come back.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { rawPath } from "../../../native/binding/raw-path.js";
import { splitCommand } from "../../../policy/git/split-command.js";
import { CellwardError } from "../../protocol/errors.js";
import { SIGNING_LIMITS } from "../../protocol/limits.js";
import type { Authorized } from "../authorized.js";
import type { Run } from "../context.js";
import { contentAt } from "../git/host-files.js";
import { type HostCommand, requireUnchangeable, runHostCommand } from "../programs/host-command.js";
import { requireUnchangeableKeyring, resolveHostCommand } from "./host-command.js";
import { literalSshKey, type Signer } from "./signer.js";
import type { Format } from "./stand-in.js";

export interface HostSigner extends Signer {
  readonly command: HostCommand;
  readonly keyCommand?: HostCommand;
}

interface ToSign {
  readonly payload: Uint8Array;
}

const ARMOR: Readonly<Record<Format, string>> = {
  openpgp: "PGP SIGNATURE",
  x509: "SIGNED MESSAGE",
  ssh: "SSH SIGNATURE",
};

/** Throws if a part is missing, or if a cell could change one. */
export function resolveSigner(run: Run, signer: Signer): HostSigner {
  const { format, program, key } = signer;
  // A link in the key's place would select any other key. So would its public half, by which an agent's key is found.
  if (key.kind === "file") for (const file of [key.value, `${key.value}.pub`]) requireUnchangeable(run, file);
  if (format !== "ssh") requireUnchangeableKeyring(run);
  const command = resolveHostCommand(run, [program]);
  if (key.kind !== "command") return { ...signer, command };
  const words = splitCommand(key.value);
  if (!words)
    throw new CellwardError("invalid", "gpg.ssh.defaultKeyCommand has an unclosed quote or a final backslash");
  return { ...signer, command, keyCommand: resolveHostCommand(run, words) };
}

export async function signOnHost(
  run: Run,
  permit: Authorized<ToSign>,
  signer: HostSigner,
  signal?: AbortSignal,
): Promise<string> {
  const { format, command, key } = signer;
  const args = ["--status-fd=2", "-bsau", key.value];
  const output =
    format === "ssh"
      ? await signWithSsh(run, permit, signer, signal)
      : await runHostCommand(permit, command, { args, input: permit.payload, signal });
  const text = `${output?.toString("latin1").replaceAll("\r", "").trim()}\n`;
  const armored = `^-----BEGIN ${ARMOR[format]}-----\n(?:\\w+: .*\n)*[\\w+/=\n]+-----END ${ARMOR[format]}-----\n$`;
  if (!new RegExp(armored).test(text)) throw new CellwardError("unavailable", `${signer.program} gave no signature`);
  return text;
}

/** Password managers' programs take only files, as git gives them. No cell sees the runtime folder. */
async function signWithSsh(
  { folders }: Run,
  permit: Authorized<ToSign>,
  signer: HostSigner,
  signal?: AbortSignal,
): Promise<Buffer | undefined> {
  const literal = await publicKeyOf(permit, signer, signal);
  mkdirSync(folders.runtime, { recursive: true, mode: 0o700 });
  const folder = mkdtempSync(path.join(folders.runtime, "signing-"));
  try {
    const object = path.join(folder, "object");
    const keyFile = literal === undefined ? signer.key.value : path.join(folder, "key");
    writeFileSync(object, permit.payload, { mode: 0o600 });
    if (literal !== undefined) writeFileSync(keyFile, literal, { mode: 0o600 });
    await runHostCommand(permit, signer.command, { args: ["-Y", "sign", "-n", "git", "-f", keyFile, object], signal });
    return contentAt(rawPath(`${object}.sig`), SIGNING_LIMITS.outputBytes);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Undefined for a key that is in a file already. */
async function publicKeyOf(
  permit: Authorized<ToSign>,
  { key, keyCommand }: HostSigner,
  signal?: AbortSignal,
): Promise<string | undefined> {
  if (!keyCommand) return key.kind === "literal" ? key.value : undefined;
  const [line = ""] = String(await runHostCommand(permit, keyCommand, { signal })).split("\n", 1);
  const literal = literalSshKey(line);
  if (!literal) throw new CellwardError("unavailable", "gpg.ssh.defaultKeyCommand printed no key");
  return literal;
}
