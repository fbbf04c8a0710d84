// Java reads no variable for its roots but JAVA_TOOL_OPTIONS, which it announces at each start. So each JDK that a cell
// is shown gets another `cacerts` mounted over its own.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import type { GeneratedFile } from "../../../cell-launcher/plan/spec.js";
import { JDK_FOLDERS } from "../../../cell-launcher/plan/system-view.js";
import { namesIn } from "../../../cell-launcher/spawn/runtime/exposure.js";
import { unless } from "../../../native/binding/errno.js";
import { baseName, joinPath, parentPath, pathBytes, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { UNRESOLVED } from "../../protocol/search-path.js";
import type { Cell } from "../context.js";
import { resolveFile } from "../files/resolve.js";
import { truePath } from "../git/host-files.js";

/** Java prefers `jssecacerts` where there is one. JDK 8 has its runtime in `jre`. */
const STORES = ["lib/security/cacerts", "lib/security/jssecacerts", "jre/lib/security/cacerts"];
/** Distributions link `cacerts` to a file that all their JDKs share. */
const STORE_NAME = /cacerts(?:\.jks)?$/;

const JKS = {
  magic: 0xfeedfeed,
  version: 2,
  trustedCertificate: 2,
  dateBytes: 8,
  lengthBytes: 4,
  password: "changeit",
  salt: "Mighty Aphrodite",
};

/** A file in a writable grant is left alone: git would take its cover for the user's data. */
function shownFile({ view, policy }: Cell, name: string): RawPath | undefined {
  // Most are absent, and one call tells that.
  if (!name.startsWith("/") || !existsSync(pathBytes(name as RawPath))) return undefined;
  using file = unless(UNRESOLVED, () => resolveFile(view, name as RawPath, { follow: true }));
  return file?.status?.type === "file" && !policy.writable.includes(file.path) ? file.path : undefined;
}

function javaHomes(cell: Cell): string[] {
  const { run, policy, view } = cell;
  const onPath = run.searchPath.split(":").flatMap((folder) => shownFile(cell, `${folder}/java`) ?? []);
  // On PATH, mise and asdf have only a shim.
  const managed = view.roots.flatMap(({ path }) => (baseName(path) === "installs" ? joinPath(path, "java") : []));
  return [
    ...[run.callerEnv.JAVA_HOME, policy.env.set.JAVA_HOME].flatMap((home) =>
      home?.startsWith("/") ? rawPath(home) : [],
    ),
    ...onPath.map((java) => parentPath(parentPath(java))),
    ...[...(JDK_FOLDERS as RawPath[]), ...managed].flatMap((all) => namesIn(all).map((name) => joinPath(all, name))),
  ];
}

/** An entry's kind, alias, date, type and length. */
const ENTRY_HEAD_BYTES = 48;

/**
 * The certificates of a PEM text in the JKS format, which every version of Java reads. A cell's start waits for it, so
 * it is written into one buffer.
 */
export function keyStoreOf(pem: string): Buffer {
  const encoded = new Set(Array.from(pem.matchAll(/BEGIN CERTIFICATE-----([^-]+)/g), ([, base64 = ""]) => base64));
  const store = Buffer.alloc(pem.length + (encoded.size + 1) * ENTRY_HEAD_BYTES);
  let at = 0;
  const integer = (value: number): number => (at = store.writeUInt32BE(value, at));
  const text = (ascii: string): void => {
    at = store.writeUInt16BE(ascii.length, at);
    at += store.write(ascii, at, "latin1");
  };
  [JKS.magic, JKS.version, encoded.size].forEach(integer);
  for (const [index, base64] of [...encoded].entries()) {
    integer(JKS.trustedCertificate);
    text(`root-${index}`);
    at += JKS.dateBytes;
    text("X.509");
    const length = store.write(base64, at + JKS.lengthBytes, "base64");
    at = integer(length) + length;
  }
  const body = store.subarray(0, at);
  const password = Buffer.from(JKS.password, "utf16le").swap16();
  return Buffer.concat([body, createHash("sha1").update(password).update(JKS.salt).update(body).digest()]);
}

/** `roots` is the PEM text that the cell's other programs trust. */
export function javaTrustStores(cell: Cell, roots: string): GeneratedFile[] {
  // Distributions give one JDK several names.
  const stores = [...new Set(javaHomes(cell).flatMap((home) => truePath(home as RawPath) ?? []))]
    .flatMap((home) => STORES.flatMap((store) => shownFile(cell, `${home}/${store}`) ?? []))
    .filter((path) => STORE_NAME.test(path));
  if (stores.length === 0) return [];
  const content = cell.run.memo?.of("key store", roots, keyStoreOf) ?? keyStoreOf(roots);
  return [...new Set(stores)].map((at) => ({ at, content }));
}
