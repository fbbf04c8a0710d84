// The cell's name server. It makes up its answers and looks nothing up, so no question leaves the machine.
import { receiveDatagram, sendDatagram, type Datagram } from "../../../native/binding/datagram.js";
import { whenReadable, type Descriptor } from "../../../native/binding/descriptor.js";
import { normalizeHost } from "../../../policy/decide/address.js";
import { PROXY_LIMITS } from "../../protocol/limits.js";
import { remembered } from "../../protocol/remembered.js";
import { explained } from "../monitor.js";
import type { Network } from "../network.js";

const HEADER_BYTES = 12;
const QUERY_BYTES = 512;
const TYPE_A = 1;
const NO_SUCH_NAME = 3;

interface Question {
  readonly name: string;
  /** Where its type and class are in the query. */
  readonly at: number;
}

/** The one question of a query (RFC 1035, 4.1), or undefined for anything else. */
function questionIn(query: Buffer): Question | undefined {
  if (query.length <= HEADER_BYTES || query.readUInt8(2) >> 3 !== 0 || query.readUInt16BE(4) !== 1) return undefined;
  const labels: string[] = [];
  let at = HEADER_BYTES;
  for (let length; (length = query[at++]); at += length) {
    if (length > 63) return undefined;
    labels.push(query.toString("latin1", at, at + length));
  }
  return at + 4 > query.length || at > HEADER_BYTES + 255 ? undefined : { name: labels.join("."), at };
}

/** The reply to a query with one question, or undefined for anything else. */
export function reply(query: Buffer, addressOf: (name: string) => string | undefined): Buffer | undefined {
  const question = questionIn(query);
  if (!question) return undefined;
  const { name, at } = question;
  const address = addressOf(name);
  const answered = address !== undefined && query.readUInt16BE(at) === TYPE_A;
  // A pointer to the question's name, type A, class IN, 60 seconds, four bytes.
  const answer = answered ? [0xc0, HEADER_BYTES, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, ...address.split(".").map(Number)] : [];
  const flags = [0x84 | (query.readUInt8(2) & 1), 0x80 | (address === undefined ? NO_SUCH_NAME : 0)];
  const counts = [0, 1, 0, Number(answered), 0, 0, 0, 0];
  return Buffer.of(...query.subarray(0, 2), ...flags, ...counts, ...query.subarray(HEADER_BYTES, at + 4), ...answer);
}

/** A name that no rule opens is recorded. Owns `socket`. */
export function answerQuestions(network: Network, socket: Descriptor): void {
  const recorded = new Map<string, Promise<unknown>>();
  let openQuestions = 0;

  async function addressOf(name: string): Promise<string | undefined> {
    const host = normalizeHost(name);
    if (host === undefined || host.endsWith(".arpa")) return undefined;
    if (host === "127.0.0.1" || host.endsWith(".localhost")) return "127.0.0.1";
    // The answer waits, so that a program cannot have ended before its refusal is in the log.
    await remembered(recorded, name, () => network.admit({ host }, name).catch(explained));
    return (await network.ask("addressOf", { host })).address;
  }

  async function answer({ content: query, from }: Datagram): Promise<void> {
    const question = questionIn(query);
    const address = question && (await addressOf(question.name));
    const bytes = reply(query, () => address);
    if (bytes) sendDatagram(socket, bytes, from);
  }

  network.owner.own(socket);
  const watch = whenReadable(socket, () => {
    const datagram = receiveDatagram(socket, QUERY_BYTES);
    if (!datagram || openQuestions >= PROXY_LIMITS.openDnsQuestions) return;
    openQuestions++;
    answer(datagram)
      .catch(() => undefined)
      .finally(() => openQuestions--);
  });
  network.owner.own(watch);
}
