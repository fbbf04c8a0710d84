// Turns what the proxy's detector reports into log entries and refusals. The rules come from the monitor's own policy.
import { builtIn, type RuleRef } from "../../../policy/model/decision.js";
import type { WitnessPolicy } from "../../../policy/model/policy.js";
import { isOnlyLogged, sideOf, type Report, type Sink } from "../../protocol/proxy/witness.js";
import type { Json, Subject } from "../subject.js";
import { Refusal } from "../refusal.js";
import type { RemedySite } from "../remedy/site.js";

export interface WitnessEvent {
  readonly cell: string;
  readonly outcome: "witnessed" | "noted";
  readonly subject: Subject;
  readonly rule?: RuleRef;
  readonly data?: Json;
}

const UNREAD = builtIn(
  "deny",
  "witness/compressed",
  "Compressed data this large cannot be searched for secrets.",
  'send less at a time, or set the witness\'s egress actions to "log"',
).rule;
const UNREDACTABLE = builtIn(
  "deny",
  "network/unredactable",
  "A URL or header holds a secret, and cannot be redacted.",
).rule;

function subjectOf(sink: Sink, what: string): Subject {
  const kind = sink.kind === "egress" || sink.kind === "model-request" ? "network" : "tool";
  const [verb, way] = sink.kind === "tool-result" ? ["return", "from"] : ["send", "to"];
  return { kind, verb, object: `${what} ${way} ${sink.name}` };
}

function isOnThisMachine({ kind, name }: Sink): boolean {
  return kind === "egress" && /^(?:\/|127\.[\d.]+:|\[::1\]:)/.test(name);
}

/** Gives the entry for the log, if the report makes one, and the refusal for a report that blocks. */
export function interpret(
  report: Report,
  policy: WitnessPolicy,
  localRemedy?: string,
  site?: RemedySite,
): { event?: WitnessEvent; refusal?: () => Refusal } {
  const { sink } = report;
  const { cell } = sink;
  switch (report.kind) {
    case "value": {
      const { source, form, partial, offset } = report;
      const { value, key, rule } = policy[source.kind][sideOf(sink)];
      const action = isOnlyLogged(source, sink) ? "log" : value;
      const what = `${partial ? "part of " : ""}${source.kind} ${source.name}${form === "exact" ? "" : ` as ${form}`}`;
      const subject = subjectOf(sink, what);
      const where = { kind: sink.kind, name: sink.name, part: sink.part };
      const data = { source: { ...source }, sink: where, form, partial, offset, action };
      const place = rule.layer === "defaults" ? "your policy" : rule.file;
      const usual = `to allow it, leave the value out, or set ${key} = "log" in ${place}`;
      const remedy = (isOnThisMachine(sink) ? localRemedy : undefined) ?? rule.remedy ?? usual;
      return {
        event: { cell, outcome: "witnessed", subject, rule, data },
        refusal: () => new Refusal("witnessed", subject, rule, remedy, undefined, site),
      };
    }
    case "key-shape": {
      const { shape, offset } = report;
      const subject = subjectOf(sink, `text with the shape of a key (${shape})`);
      return { event: { cell, outcome: "noted", subject, data: { shape, offset } } };
    }
    case "unread": {
      const subject = subjectOf(sink, "compressed data that was not searched");
      return {
        event: { cell, outcome: "noted", subject, rule: UNREAD },
        refusal: () => new Refusal("limit", subject, UNREAD),
      };
    }
    // The value itself has been reported just before.
    case "unredactable": {
      const subject = { kind: "network", verb: "send to", object: sink.name } as const;
      return { refusal: () => new Refusal("witnessed", subject, UNREDACTABLE) };
    }
  }
}
