// What git in a cell calls in place of gpg, gpgsm and ssh-keygen. It has no secret and is not trusted: a cell can send
// the same requests itself.
import type { GeneratedFile } from "../../../cell-launcher/plan/spec.js";
import type { RawPath } from "../../../native/binding/raw-path.js";

export const FORMATS = ["openpgp", "x509", "ssh"] as const;
export type Format = (typeof FORMATS)[number];

export const USUAL_PROGRAM: Readonly<Record<Format, string>> = { openpgp: "gpg", x509: "gpgsm", ssh: "ssh-keygen" };

const FOLDER = "/cellward/signing";
export const SIGNING_SOCKET = "/cellward/signing.sock" as RawPath;
/** native/cell-init/ask.c */
export const ASK = `${FOLDER}/ask` as RawPath;
/** Stands for the key that the user's `gpg.ssh.defaultKeyCommand` gives on the host. */
export const DEFAULT_SSH_KEY = "key::cellward-default-key";

export const standInFor = (format: Format): RawPath => `${FOLDER}/${format}` as RawPath;

const START = `#!/bin/sh
ask() { ${ASK} ${SIGNING_SOCKET} "$@"; }
repository() { git rev-parse --absolute-git-dir 2>/dev/null; }
`;

// A key that is not the user's may be one that a test has made, so the cell's own program gets a try. If that fails
// too, the request to the broker gives the reason.
const SSH = `${START}
[ "$1 $2 $3 $4 $5" = "-Y sign -n git -f" ] || exec ssh-keygen "$@"
for object; do :; done
case $6 in
  */.git_signing_key_tmp*) key=key::$(cat "$6") ;;
  "$HOME"/*) key=\\~\${6#"$HOME"} ;;
  *) key=$6 ;;
esac
repository=$(repository)
ask isUsersKey ssh "$key" "$repository" </dev/null || { ssh-keygen "$@" && exit; }
ask sign ssh "$key" "$repository" <"$object" >"$object.sig"
`;

/** For gpg and gpgsm. A command that has a keyring of its own in GNUPGHOME uses that alone. */
const signWithGnupg = (format: Format): string => `${START}
[ -d "$GNUPGHOME" ] && exec ${USUAL_PROGRAM[format]} "$@"
if [ "$1 $2" = "--status-fd=2 -bsau" ]; then
  object=$(mktemp) || exit
  trap 'rm -f "$object"' EXIT
  cat >"$object" || exit
  repository=$(repository)
  ask isUsersKey ${format} "$3" "$repository" </dev/null || { ${USUAL_PROGRAM[format]} "$@" <"$object" && exit; }
  ask sign ${format} "$3" "$repository" <"$object" || exit
  printf '\\n[GNUPG:] SIG_CREATED \\n' >&2
  exit
fi
`;

// The signature is parsed and checked in the cell. The broker only hands over the public key that it names, after a
// line for `--import-ownertrust` if the user's gpg takes that key for valid.
const VERIFY_OPENPGP = `
[ "$1 $2 $3" = "--keyid-format=long --status-fd=1 --verify" ] || exec gpg "$@"
ring=/dev/shm/.cellward-gnupg
quietly() { gpg --batch --no-autostart "$@" 2>/dev/null; }
mkdir -p -m 700 $ring
id=$(quietly --homedir $ring --list-packets <"$4" | sed -n '/^:signature packet:/{s/.* keyid //p;q;}')
[ -d ~/.gnupg ] && quietly --list-keys "0x$id" >/dev/null && exec gpg "$@"
if [ ! -e "$ring/$id" ] && key=$(ask publicKey "$id" </dev/null); then
  printf '%s\\n' "$key" | quietly --homedir $ring --import
  printf '%s\\n' "$key" | sed -n '1{/:$/p;}' | quietly --homedir $ring --import-ownertrust
  quietly --homedir $ring --check-trustdb
  : >"$ring/$id"
fi
exec gpg --homedir $ring --no-autostart "$@"
`;

const SCRIPTS: Readonly<Record<Format, string>> = {
  openpgp: signWithGnupg("openpgp") + VERIFY_OPENPGP,
  x509: `${signWithGnupg("x509")}exec gpgsm "$@"\n`,
  ssh: SSH,
};

export function standInFiles(): GeneratedFile[] {
  return FORMATS.map((format) => ({ at: standInFor(format), content: SCRIPTS[format], executable: true }));
}
