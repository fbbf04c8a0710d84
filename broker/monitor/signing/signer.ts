// The program and the key that the user's git would sign with. Nothing of them comes from a cell: it only says which key
// its git has chosen, and that must be the same.
import { isDeepStrictEqual } from "node:util";
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import type { ConfigEntry } from "../../../policy/git/config-syntax.js";
import type { Environment } from "../../protocol/folders.js";
import type { Cell, Run } from "../context.js";
import { settingsFor } from "./settings.js";
import { DEFAULT_SSH_KEY, FORMATS, USUAL_PROGRAM, type Format } from "./stand-in.js";

interface Choice {
  readonly format: Format;
  readonly program: string;
  readonly key:
    /** A key file, or the public half of a key that an agent has. */
    | { readonly kind: "file"; readonly value: string }
    /** A public SSH key itself. */
    | { readonly kind: "literal"; readonly value: string }
    /** Prints a public SSH key. */
    | { readonly kind: "command"; readonly value: string }
    /** Whatever gpg takes after `-u`. */
    | { readonly kind: "name"; readonly value: string };
}

export interface Signer extends Choice {
  /** The user's addresses, in lower case. */
  readonly emails: readonly string[];
  /** The choice depends on what a cell may change unasked, such as the branch or a remote. */
  readonly isSteerable: boolean;
}

/** What git in a cell says that it wants. */
export interface KeyClaim {
  readonly format: Format;
  readonly key: string;
  /** Empty outside a repository. */
  readonly gitDir: RawPath;
}

function valuesOf(entries: readonly ConfigEntry[], ...keys: string[]): string[] {
  return entries.flatMap(({ key, value }) => (keys.includes(key) && value ? pathText(value as RawPath) : []));
}

const lastOf = (entries: readonly ConfigEntry[], ...keys: string[]): string | undefined =>
  valuesOf(entries, ...keys).at(-1);
const inHome = (path: string, home: string): string => path.replace(/^~(?=\/)/, () => home);

export function programFor(format: Format, entries: readonly ConfigEntry[], home: string): string {
  const keys = [`gpg.${format}.program`, ...(format === "openpgp" ? ["gpg.program"] : [])];
  return inHome(lastOf(entries, ...keys) ?? USUAL_PROGRAM[format], home);
}

/** The key in a value that git takes for one, and not for a file's name. */
export function literalSshKey(text: string): string | undefined {
  return /^(?:key::|(?=ssh-))(.*)$/s.exec(text)?.[1]?.trim();
}

function sshKey(text: string, home: string): Signer["key"] {
  const literal = literalSshKey(text);
  return literal === undefined ? { kind: "file", value: inHome(text, home) } : { kind: "literal", value: literal };
}

/** Without `user.signingKey`, git has gpg look for the committer. */
function committerOf(entries: readonly ConfigEntry[], env: Environment): string | undefined {
  const last = (key: string): string | undefined => lastOf(entries, key);
  const name = env.GIT_COMMITTER_NAME ?? last("committer.name") ?? last("user.name");
  const email = env.GIT_COMMITTER_EMAIL ?? last("committer.email") ?? last("user.email") ?? env.EMAIL;
  return email && `${name ?? ""} <${email}>`.trim();
}

function keyIn(
  entries: readonly ConfigEntry[],
  format: Format,
  { callerEnv, folders }: Run,
): Signer["key"] | undefined {
  const configured = lastOf(entries, "user.signingkey");
  if (format === "ssh" && configured !== undefined) return sshKey(configured, folders.home);
  const value =
    format === "ssh" ? lastOf(entries, "gpg.ssh.defaultkeycommand") : (configured ?? committerOf(entries, callerEnv));
  return value ? { kind: format === "ssh" ? "command" : "name", value } : undefined;
}

function choiceIn(entries: readonly ConfigEntry[], run: Run): Choice | undefined {
  const format = FORMATS.find((one) => one === (lastOf(entries, "gpg.format") ?? "openpgp"));
  const key = format && keyIn(entries, format, run);
  return key && { format, program: programFor(format, entries, run.folders.home), key };
}

/** Undefined if the user's settings give another key, or none, for that repository. */
export function signerFor(cell: Cell, claim: KeyClaim): Signer | undefined {
  const { run } = cell;
  const { all, firm } = settingsFor(cell, claim.gitDir);
  const choice = choiceIn(all, run);
  if (choice?.format !== claim.format) return undefined;
  const { GIT_COMMITTER_EMAIL, EMAIL } = run.callerEnv;
  const emails = [...valuesOf(all, "user.email", "committer.email"), GIT_COMMITTER_EMAIL, EMAIL]
    .flatMap((email) => email || [])
    .map((email) => email.trim().toLowerCase());

  const { kind, value } = choice.key;
  const isClaimed = (): boolean => {
    if (kind === "command") return claim.key === DEFAULT_SSH_KEY;
    if (kind !== "name") return isDeepStrictEqual(sshKey(claim.key, run.folders.home), choice.key);
    if (lastOf(all, "user.signingkey") !== undefined) return claim.key === value;
    return emails.some((email) => claim.key.toLowerCase().endsWith(` <${email}>`));
  };
  return isClaimed() ? { ...choice, emails, isSteerable: !isDeepStrictEqual(choice, choiceIn(firm, run)) } : undefined;
}

/** What an approval is bound to. */
export function identityOf({ format, program, key }: Signer): string {
  return JSON.stringify([format, program, key.kind, key.value]);
}

export function describeKey({ format, key }: Signer): string {
  const kind = { openpgp: "GPG", x509: "X.509", ssh: "SSH" }[format];
  return key.kind === "command" ? `the ${kind} key from \`${key.value}\`` : `the ${kind} key ${key.value}`;
}
