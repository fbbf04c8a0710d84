// Makes the per-user certificate authority. The first cell waits for it, and the library that issues server
// certificates takes as long to load as a whole run takes to start. So this one fixed certificate is written out here.
import { createHash, generateKeyPairSync, randomBytes, sign, X509Certificate } from "node:crypto";

const NAME = "Cellward (trusted only in cells)";
const DAY_MS = 86_400_000;
const VALID_DAYS = 20 * 365;

/** The tags of DER (X.690). The last two are those of a certificate's version and extensions. */
const TAG = {
  boolean: 0x01,
  integer: 0x02,
  bits: 0x03,
  octets: 0x04,
  identifier: 0x06,
  text: 0x0c,
  utcTime: 0x17,
  generalizedTime: 0x18,
  sequence: 0x30,
  set: 0x31,
  version: 0xa0,
  extensions: 0xa3,
} as const;

const IDENTIFIERS = {
  commonName: "550403",
  subjectKeyIdentifier: "551d0e",
  keyUsage: "551d0f",
  basicConstraints: "551d13",
  ecdsaWithSha256: "2a8648ce3d040302",
} as const;

/** keyCertSign and cRLSign, after the number of unused bits. */
const SIGNS_CERTIFICATES = Buffer.of(1, 0b0000_0110);
/** A P-256 point, with which the encoded public key ends. */
const POINT_BYTES = 65;

/** For content of less than 64 KiB. */
function der(tag: keyof typeof TAG, ...parts: Uint8Array[]): Buffer {
  const content = Buffer.concat(parts);
  const { length } = content;
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.of(TAG[tag], ...size), content]);
}

const identifier = (name: keyof typeof IDENTIFIERS): Buffer => der("identifier", Buffer.from(IDENTIFIERS[name], "hex"));
const yes = (): Buffer => der("boolean", Buffer.of(0xff));

/** RFC 5280, 4.1.2.5: a year has two digits until 2049. */
function timeIn(days: number): Buffer {
  const digits = new Date(Date.now() + days * DAY_MS).toISOString().replace(/[-:T]|\.\d+/g, "");
  return digits < "2050" ? der("utcTime", Buffer.from(digits.slice(2))) : der("generalizedTime", Buffer.from(digits));
}

function extension(name: keyof typeof IDENTIFIERS, isCritical: boolean, value: Buffer): Buffer {
  return der("sequence", identifier(name), ...(isCritical ? [yes()] : []), der("octets", value));
}

/** The key and the certificate (RFC 5280, 4.1), as PEM. It can sign server certificates, and no further authority. */
export function makeAuthority(): string {
  const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const subjectKey = publicKey.export({ type: "spki", format: "der" });
  const keyId = createHash("sha1").update(subjectKey.subarray(-POINT_BYTES)).digest();
  const name = der("sequence", der("set", der("sequence", identifier("commonName"), der("text", Buffer.from(NAME)))));
  const algorithm = der("sequence", identifier("ecdsaWithSha256"));
  const extensions = [
    extension("basicConstraints", true, der("sequence", yes(), der("integer", Buffer.of(0)))),
    extension("keyUsage", true, der("bits", SIGNS_CERTIFICATES)),
    extension("subjectKeyIdentifier", false, der("octets", keyId)),
  ];
  const signed = der(
    "sequence",
    der("version", der("integer", Buffer.of(2))),
    // The first byte keeps the serial number positive.
    der("integer", Buffer.of(1), randomBytes(15)),
    algorithm,
    name,
    der("sequence", timeIn(-1), timeIn(VALID_DAYS)),
    name,
    subjectKey,
    der("extensions", der("sequence", ...extensions)),
  );
  const certificate = der("sequence", signed, algorithm, der("bits", Buffer.of(0), sign("sha256", signed, privateKey)));
  const key = privateKey.export({ type: "pkcs8", format: "pem" }) as string;
  return key + new X509Certificate(certificate).toString();
}
