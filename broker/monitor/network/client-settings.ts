// The files and variables by which a cell's programs trust the proxy, and send git's SSH through it.
import type { GeneratedFile } from "../../../cell-launcher/plan/spec.js";
import type { Cell } from "../context.js";
import { javaTrustStores } from "./java-trust.js";
import { file, GIT_PORT, SHARED_ADDRESS } from "./layout.js";

export const BUNDLE = "/cellward/ca-bundle.pem";
const ADDED = "/cellward/ca-added.pem";
const GIT_SSH = "/cellward/git-ssh";

/** Each names a file that replaces the system's roots for one tool or another. */
export const BUNDLE_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "GIT_SSL_CAINFO",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "CARGO_HTTP_CAINFO",
  "AWS_CA_BUNDLE",
  // A `cafile` in the system's npmrc would make npm ignore Node's added roots.
  "npm_config_cafile",
];

// It stands in for ssh, and only passes its arguments and its streams to the proxy. Bash cannot half-close a
// connection, so a fetch is ended with the flush packet that means the same to the server.
const GIT_SSH_SCRIPT = `#!/usr/bin/env bash
exec 3<>/dev/tcp/${SHARED_ADDRESS}/${GIT_PORT} || exit 255
{ printf '%s\\0' "$@"; printf '\\0'; } >&3
{ cat; [[ \${!#} == git-upload-pack* ]] && printf 0000; } <&0 >&3 2>/dev/null &
exec cat <&3
`;

/** For a cell that has somewhere to go. Node adds a file to its own roots; the others replace theirs. */
export function clientSettings(
  cell: Cell,
  system: string,
  added: string,
): { files: GeneratedFile[]; env: Record<string, string> } {
  const replacing = [...BUNDLE_VARIABLES, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE", "DENO_CERT"];
  return {
    files: [
      file(BUNDLE, added + system),
      file(ADDED, added),
      file(GIT_SSH, GIT_SSH_SCRIPT, true),
      ...javaTrustStores(cell, added + system),
    ],
    env: {
      ...Object.fromEntries(replacing.map((name) => [name, BUNDLE])),
      NODE_EXTRA_CA_CERTS: ADDED,
      GIT_SSH,
      GIT_SSH_VARIANT: "ssh",
    },
  };
}
