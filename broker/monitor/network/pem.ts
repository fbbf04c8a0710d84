import type { Memo } from "../memo.js";

/** Only the certificates of a PEM text: a key that is kept in the same file stays behind. */
export function certificatesIn(pem: string): string {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  const text = blocks.length > 0 ? `${blocks.join("\n")}\n` : "";
  // Each start reads the system's bundle, whose lines need no trimming.
  return /\s\n|\n\s/.test(text) ? text.replace(/\s*\n\s*/g, "\n") : text;
}

/** The same for a bundle of roots, which is large and seldom changes. */
export function certificatesInBundle(pem: string, memo: Memo | undefined): string {
  return memo?.of("certificates", pem, certificatesIn) ?? certificatesIn(pem);
}
