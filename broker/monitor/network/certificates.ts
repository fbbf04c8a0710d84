import { createPrivateKey, KeyObject, webcrypto } from "node:crypto";
import x509 from "@peculiar/x509";
import { isAddress } from "../../../policy/decide/address.js";
import { PROXY_LIMITS } from "../../protocol/limits.js";
import { certificatesIn } from "./pem.js";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;

function validity(days: number): { notBefore: Date; notAfter: Date } {
  return { notBefore: new Date(Date.now() - DAY_MS), notAfter: new Date(Date.now() + days * DAY_MS) };
}

async function makeKeys(): Promise<webcrypto.CryptoKeyPair & { pem: string }> {
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign", "verify"]);
  return { ...keys, pem: KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" }) as string };
}

/** A server certificate for one normalised host. The proxy gets its key, so it expires soon. */
export async function issue(authority: string, host: string): Promise<{ key: string; cert: string }> {
  const issuer = new x509.X509Certificate(certificatesIn(authority));
  const secret = createPrivateKey(authority).export({ type: "pkcs8", format: "der" });
  const keys = await makeKeys();
  const certificate = await x509.X509CertificateGenerator.create({
    subject: "O=Cellward",
    issuer: issuer.subjectName,
    ...validity(PROXY_LIMITS.certificateDays),
    publicKey: keys.publicKey,
    signingKey: await webcrypto.subtle.importKey("pkcs8", secret, ALGORITHM, false, ["sign"]),
    signingAlgorithm: ALGORITHM,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([
        { type: isAddress(host) ? "ip" : "dns", value: host },
        ...(host === "127.0.0.1" || host === "::1" ? [{ type: "dns" as const, value: "localhost" }] : []),
      ]),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return { key: keys.pem, cert: certificate.toString("pem") };
}
