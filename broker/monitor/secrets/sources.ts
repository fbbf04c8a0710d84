import { closeSync, constants, openSync, readSync } from "node:fs";
import path from "node:path";
import type { Secret } from "../../../policy/model/policy.js";
import { CellwardError, messageOf } from "../../protocol/errors.js";
import type { Environment } from "../../protocol/folders.js";
import { WITNESS_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";

function readText(file: string): string {
  // Opened without blocking, so that a FIFO cannot stall the monitor.
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const bytes = Buffer.alloc(WITNESS_LIMITS.secretFileBytes + 1);
    const length = readSync(descriptor, bytes);
    if (length === bytes.length) throw new Error(`it is larger than ${WITNESS_LIMITS.secretFileBytes} bytes`);
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes.subarray(0, length));
  } finally {
    closeSync(descriptor);
  }
}

type Located = Pick<Secret, "name" | "from">;

function readSource({ from }: Located, env: Environment): string {
  if (from.kind === "file") return readText(from.path);
  const value = from.kind === "env" ? (from.read?.() ?? env[from.name]) : env.CREDENTIALS_DIRECTORY;
  if (from.kind === "env") {
    if (value === undefined) throw new Error("the variable is not set");
    return from.range ? value.slice(...from.range) : value;
  }
  if (!value) throw new Error("CREDENTIALS_DIRECTORY is not set; start Cellward from a unit with LoadCredential=");
  if (from.name.includes("/")) throw new Error("the name of a credential has no slash");
  return readText(path.join(value, from.name));
}

export function describeSource({ from }: Located): string {
  return `${from.kind}:${from.kind === "file" ? from.path : from.name}`;
}

/** The value without the white space around it. No message shows any of it. */
export function readSecret(secret: Located, env: Environment): string {
  try {
    const value = readSource(secret, env).trim();
    if (value === "") throw new Error("it is empty");
    if (/\p{Cc}/u.test(value)) throw new Error("it has several lines or a control character, so no header can hold it");
    return value;
  } catch (error) {
    const cause = `cannot read the secret ${secret.name} from ${describeSource(secret)}: ${messageOf(error)}`;
    throw new CellwardError("invalid", visible(cause));
  }
}
