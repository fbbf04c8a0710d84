// Which certificates the proxy trusts in servers, and the per-user authority by which cells trust the proxy.
import {
  existsSync,
  linkSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import path from "node:path";
import { unless } from "../../../native/binding/errno.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import type { Folders } from "../../protocol/folders.js";
import { visible } from "../../protocol/visible.js";
import type { Cell } from "../context.js";
import { BUNDLE_VARIABLES } from "./client-settings.js";
import { certificatesIn, certificatesInBundle } from "./pem.js";

const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

/** A company that inspects TLS has people set them. */
const CALLERS_BUNDLES = [...BUNDLE_VARIABLES, "NPM_CONFIG_CAFILE"];
/** As OpenSSL does, the monitor passes over a file of certificates that cannot be read. */
const UNREADABLE = ["ENOENT", "ENOTDIR", "EISDIR", "EACCES"] as const;

function readPolicyCertificates(file: string): string {
  try {
    const found = certificatesIn(readFileSync(file, "latin1"));
    if (found === "") throw new Error("it holds no PEM certificate");
    return found;
  } catch (error) {
    throw new CellwardError("invalid", visible(`cannot use ${file} from network.ca: ${messageOf(error)}`));
  }
}

/** OpenSSL reads only the files there that are named by a certificate's hash. */
function hashedFilesIn(folder: string): string[] {
  const names = unless(UNREADABLE, () => readdirSync(folder)) ?? [];
  return names.filter((name) => /^[\da-f]{8}\.\d+$/.test(name)).map((name) => path.join(folder, name));
}

/**
 * The system's roots, and those that the policy, the caller's usual variables or their tools' settings add. `system` is
 * empty if `added` holds it all.
 */
export async function readRoots({ policy, run }: Cell, fromSettings = ""): Promise<{ system: string; added: string }> {
  const { callerEnv } = run;
  const read = (file?: string): string =>
    file ? certificatesInBundle(unless(UNREADABLE, () => readFileSync(file, "latin1")) ?? "", run.memo) : "";
  const bundles = new Set([
    ...CALLERS_BUNDLES.map((name) => callerEnv[name]),
    ...(callerEnv.SSL_CERT_DIR?.split(":").flatMap(hashedFilesIn) ?? []),
    SYSTEM_BUNDLES.find((file) => existsSync(file)),
  ]);
  // Variables and settings often name the system's own bundle, or a copy of it.
  const system = [...new Set([...bundles].map((file) => read(file)))].join("");
  const added =
    read(callerEnv.NODE_EXTRA_CA_CERTS) + fromSettings + policy.network.ca.map(readPolicyCertificates).join("");
  if (system === "") return { system: `${(await import("node:tls")).rootCertificates.join("\n")}\n`, added };
  return { system: added.includes(system) ? "" : system, added };
}

/** The authority's key and certificate as PEM, made on first use. */
export async function readAuthority(folders: Folders): Promise<string> {
  const file = path.join(folders.state, "authority-v1.pem");
  if (!existsSync(file)) {
    const pem = (await import("./authority.js")).makeAuthority();
    mkdirSync(folders.state, { recursive: true, mode: 0o700 });
    const folder = mkdtempSync(`${file}.`);
    writeFileSync(`${folder}/new`, pem, { mode: 0o600, flush: true });
    // Of two monitors that start together, the first to link wins, and both use its file.
    unless(["EEXIST"], () => linkSync(`${folder}/new`, file));
    rmSync(folder, { recursive: true });
  }
  const pem = readFileSync(file, "latin1");
  if (certificatesIn(pem) === "") throw new CellwardError("invalid", visible(`${file} is damaged; remove it`));
  return pem;
}
