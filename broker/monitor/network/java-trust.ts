// Java reads no variable for its roots but JAVA_TOOL_OPTIONS, which it announces at each start. So each JDK that a cell
// is shown gets another `cacerts` mounted over its own.
import { createHash } from "node:crypto";
import type { GeneratedFile } from "../../../cell-launcher/plan/spec.js";
import { JDK_FOLDERS } from "../../../cell-launcher/plan/system-view.js";
import { namesIn } from "../../../cell-launcher/spawn/runtime/exposure.js";
import { unless } from "../../../native/binding/errno.js";
import { baseName, joinPath, parentPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import type { Cell } from "../context.js";
import { resolveFile } from "../files/resolve.js";

/** Java prefers `jssecacerts` where there is one. JDK 8 has its runtime in `jre`. */
const STORES = ["lib/security/cacerts", "lib/security/jssecacerts", "jre/lib/security/cacerts"];
/** Distributions link `cacerts` to a file that all their JDKs share. */
const STORE_NAME = /cacerts(?:\.jks)?$/;

const JKS = { magic: 0xfeedfeed, version: 2, trustedCertificate: 2, password: "changeit", salt: "Mighty Aphrodite" };

/** A file in a writable grant is left alone: git would take its cover for the user's data. */
function shownFile({ view, policy }: Cell, name: string): RawPath | undefined {
  if (!name.startsWith("/")) return undefined;
  using file = unless(UNRESOLVED, () => resolveFile(view, name as RawPath, { follow: true }));
  return file?.status?.type === "file" && !policy.writable.includes(file.path) ? file.path : undefined;
}

function javaHomes(cell: Cell): string[] {
  const { run, policy, view } = cell;
  const onPath = run.searchPath.split(":").flatMap((folder) => shownFile(cell, `${folder}/java`) ?? []);
  // On PATH, mise and asdf have only a shim.
  const managed = view.roots.flatMap(({ path }) => (baseName(path) === "installs" ? joinPath(path, "java") : []));
  return [
    ...[run.callerEnv.JAVA_HOME, policy.env.set.JAVA_HOME].flatMap((home) => (home ? rawPath(home) : [])),
    ...onPath.map((java) => parentPath(parentPath(java))),
    ...[...(JDK_FOLDERS as RawPath[]), ...managed].flatMap((all) => namesIn(all).map((name) => joinPath(all, name))),
  ];
}

function integer(value: number, bytes: number): Buffer {
  const field = Buffer.alloc(bytes);
  field.writeUIntBE(value, 0, bytes);
  return field;
}

const text = (ascii: string): Buffer[] => [integer(ascii.length, 2), Buffer.from(ascii)];

/** The certificates of a PEM text in the JKS format, which every version of Java reads. */
export function keyStoreOf(pem: string): Buffer {
  const encoded = new Set(Array.from(pem.matchAll(/BEGIN CERTIFICATE-----([^-]+)/g), ([, base64 = ""]) => base64));
  const entries = [...encoded].flatMap((base64, index) => {
    const certificate = Buffer.from(base64, "base64");
    const [kind, alias, date] = [integer(JKS.trustedCertificate, 4), text(`root-${index}`), Buffer.alloc(8)];
    return [kind, ...alias, date, ...text("X.509"), integer(certificate.length, 4), certificate];
  });
  const body = Buffer.concat([integer(JKS.magic, 4), integer(JKS.version, 4), integer(encoded.size, 4), ...entries]);
  const password = Buffer.from(JKS.password, "utf16le").swap16();
  return Buffer.concat([body, createHash("sha1").update(password).update(JKS.salt).update(body).digest()]);
}

/** `roots` is the PEM text that the cell's other programs trust. */
export function javaTrustStores(cell: Cell, roots: string): GeneratedFile[] {
  const stores = [...new Set(javaHomes(cell))]
    .flatMap((home) => STORES.flatMap((store) => shownFile(cell, `${home}/${store}`) ?? []))
    .filter((path) => STORE_NAME.test(path));
  if (stores.length === 0) return [];
  const content = keyStoreOf(roots);
  return [...new Set(stores)].map((at) => ({ at, content }));
}
