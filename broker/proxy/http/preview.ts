// What a question shows of a request's body. The approval is bound to the body's digest, whatever is shown.
import { PROXY_LIMITS } from "../../protocol/limits.js";
import type { Endpoint } from "../../protocol/proxy/messages.js";
import { uploadsIn } from "./lfs-batch.js";
import { isLfsBatch } from "./only-reads.js";

type Scrub = (text: string) => string;

const LENGTH_DIGITS = 4;
const ID_DIGITS = 12;
const COMMAND = /^([0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) ([^\0\n]+)(?:\0.*)?\n?$/is;
const NO_OBJECT = /^0+$/;
const NOT_TEXT = /[\0\uFFFD]/;

/** The packets before a flush packet (gitprotocol-common), and what follows. Undefined if there is no such list. */
function packetsIn(body: Buffer): { packets: string[]; rest: Buffer } | undefined {
  const packets: string[] = [];
  for (let at = 0; ;) {
    const digits = body.toString("latin1", at, at + LENGTH_DIGITS);
    if (digits === "0000") return { packets, rest: body.subarray(at + LENGTH_DIGITS) };
    const length = /^[0-9a-f]{4}$/i.test(digits) ? parseInt(digits, 16) : 0;
    if (length < LENGTH_DIGITS || at + length > body.length) return undefined;
    packets.push(body.toString("utf8", at + LENGTH_DIGITS, at + length));
    at += length;
  }
}

/** A packet that is no command, such as a line of a signed push, is shown as it is. */
function describeCommand(packet: string): string {
  const [, from, to, ref] = COMMAND.exec(packet) ?? [];
  if (from === undefined || to === undefined) return `other: ${JSON.stringify(packet)}`;
  if (NO_OBJECT.test(to)) return `delete ${ref}, now at ${from.slice(0, ID_DIGITS)}`;
  if (NO_OBJECT.test(from)) return `create ${ref} at ${to.slice(0, ID_DIGITS)}`;
  return `update ${ref} from ${from.slice(0, ID_DIGITS)} to ${to.slice(0, ID_DIGITS)}`;
}

/** Deletions and updates come first, so that a long list of new refs cannot push them out of view. */
const ORDER = ["delete", "update", "other:", "option", "create"];

function kindOf(line: string): string {
  return line.slice(0, line.indexOf(" "));
}

function describePush(body: Buffer, scrub: Scrub): string | undefined {
  const list = packetsIn(body);
  if (!list) return undefined;
  const options = packetsIn(list.rest);
  const all = [
    ...list.packets.filter((packet) => !/^shallow [0-9a-f]+\n?$/.test(packet)).map(describeCommand),
    ...(options?.packets ?? []).map((option) => `option ${JSON.stringify(option)}`),
  ].sort((first, second) => ORDER.indexOf(kindOf(first)) - ORDER.indexOf(kindOf(second)));
  const lines: string[] = [];
  let room = PROXY_LIMITS.previewBytes;
  for (const line of all) {
    const scrubbed = scrub(line);
    if ((room -= scrubbed.length + 1) < 0) break;
    lines.push(scrubbed);
  }
  const hidden = all.slice(lines.length).map(kindOf);
  const counts = [...new Set(hidden)].map((kind) => `${hidden.filter((one) => one === kind).length} × ${kind}`);
  if (hidden.length > 0) lines.push(`[NOT SHOWN: ${counts.join(", ")}]`);
  const packBytes = (options ?? list).rest.length;
  return [...lines, ...(packBytes > 0 ? [`[and ${packBytes} bytes of git objects]`] : [])].join("\n");
}

/** A cell could add a byte that is no text in order to hide the rest, so a body that is mostly text is still shown. */
function describeBytes(body: Buffer, scrub: Scrub): string {
  const { previewBytes } = PROXY_LIMITS;
  const start = body.toString("utf8", 0, previewBytes);
  if (start.split(NOT_TEXT).length - 1 > start.length / 10)
    return `[${body.length} bytes that are not text, NOT SHOWN]`;
  if (body.length <= previewBytes) return scrub(start).slice(0, previewBytes * 1.5);
  // Cut after the search, so that no secret is cut in two and missed.
  const shown = scrub(body.toString("utf8", 0, 2 * previewBytes)).slice(0, start.length);
  return `${shown}\n[and ${body.length - previewBytes} more bytes]`;
}

export function preview({ path = "" }: Endpoint, content: Uint8Array, scrub: Scrub): string {
  const body = Buffer.from(content.buffer, content.byteOffset, content.length);
  const batch = isLfsBatch(path) ? uploadsIn(body) : undefined;
  if (batch) {
    const bytes = [...batch.values()].reduce((sum, size) => sum + size);
    return `${describeBytes(body, scrub)}\n[a yes also covers the upload of these ${batch.size} objects, of ${bytes} bytes in all]`;
  }
  if (!/^[^?]*\/git-receive-pack(\?|$)/.test(path)) return describeBytes(body, scrub);
  return describePush(body, scrub) ?? `[its list of refs cannot be read]\n${describeBytes(body, scrub)}`;
}
