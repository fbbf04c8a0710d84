// The caller's half of a relay whose monitor is another process. The other half is monitor/control/client-relay.ts.
import type { Stdio } from "../../cell-launcher/plan/spec.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import { outcomeOf, type Outcome } from "../protocol/control/client.js";
import type { ToMonitor } from "../protocol/control/link.js";
import type { FromMonitor, RunRequest } from "../protocol/control/messages.js";
import { messageOf } from "../protocol/errors.js";
import { HOSTING_LIMITS } from "../protocol/limits.js";
import type { Relay } from "./relay.js";

export const descriptorsOf = ({ streams, terminal }: Stdio): Descriptor[] => [
  ...streams,
  ...(terminal ? [terminal] : []),
];

/** Has the monitor at `link` start the run with the streams of `relay`, and follows it to its end. */
export function runInMonitor(
  link: ToMonitor,
  request: RunRequest,
  relay: Relay,
  onOpened?: (id: string) => void,
): Promise<Outcome> {
  link.send({ kind: "start", request, detached: false }, descriptorsOf(relay.stdio));
  return followRun(link, relay, onOpened);
}

/** Does with `relay` what the monitor would do if it were in this process. */
export async function followRun(link: ToMonitor, relay: Relay, onOpened?: (id: string) => void): Promise<Outcome> {
  const questions = new Map<number, AbortController>();
  let onStopped = (): void => {};
  let unreported = 0;
  let reporting: NodeJS.Timeout | undefined;
  function report(): void {
    clearTimeout(reporting);
    if (unreported > 0) link.send({ kind: "output", bytes: unreported });
    unreported = 0;
    reporting = undefined;
  }
  function heard(bytes: number): void {
    unreported += bytes;
    reporting ??= setTimeout(report, HOSTING_LIMITS.sampleMs).unref();
  }
  async function finish(): Promise<string | undefined> {
    const error = await relay.finish().then(() => undefined, messageOf);
    report();
    return error;
  }
  async function ask(question: number, text: string, offersRule: boolean): Promise<void> {
    const withdrawal = new AbortController();
    questions.set(question, withdrawal);
    const choice = await relay.prompt?.(text, withdrawal.signal, offersRule).catch(() => undefined);
    questions.delete(question);
    link.send({ kind: "answer", question, choice });
  }
  async function handOver(): Promise<void> {
    const ends = relay.outputSources?.() ?? [];
    if (ends.length > 0) await finish();
    const ways = ends.map(({ way }) => way);
    const descriptors = ends.map(({ end }) => end);
    link.send({ kind: "handed", ways }, descriptors);
  }

  const showing = new Map<number, (allowed: boolean) => void>();
  let requests = 0;
  let lastAllowed = true;
  let isOver = false;
  relay.gate?.(() => {
    if (isOver) return lastAllowed;
    link.send({ kind: "may-show", request: ++requests });
    return new Promise((resolve) => showing.set(requests, resolve));
  });

  function hear(message: FromMonitor): void {
    switch (message.kind) {
      case "opened":
        return onOpened?.(message.id);
      case "meter":
        return relay.meter?.(message.allowed ?? Infinity, heard);
      case "started":
        return relay.attach({
          signal: (number) => link.send({ kind: "signal", number }),
          freeze: (frozen) => link.send({ kind: "freeze", frozen }),
          onStopped: (callback) => {
            onStopped = callback;
          },
        });
      case "stopped":
        return onStopped();
      case "show":
        lastAllowed = message.allowed;
        showing.get(message.request)?.(message.allowed);
        showing.delete(message.request);
        return;
      case "tell":
        return relay.tell(message.text);
      case "ask":
        void ask(message.question, message.text, message.offersRule);
        return;
      case "withdraw":
        return questions.get(message.question)?.abort();
      case "finish":
        void finish().then((error) => link.send({ kind: "finished", error }));
        return;
      case "hand-over":
        void handOver();
        return;
    }
  }
  try {
    return await outcomeOf(link, hear);
  } finally {
    isOver = true;
    for (const resolve of showing.values()) resolve(lastAllowed);
  }
}
