import type { RawPath } from "../../native/binding/raw-path.js";
import type { Agent } from "./agents.js";
import type { Confinement, SecretSource } from "./confinement.js";
import type { Decision, Effect, RuleRef } from "./decision.js";
import type { EndpointFacts, ToolFacts } from "./facts.js";
import type { WritablePlaces } from "./files.js";
import type { Server } from "./servers.js";

export type * from "./agents.js";
export type * from "./confinement.js";
export type * from "./model-route.js";

/** All layers, compiled for one workspace, user and agent. It holds no secret value. */
export interface Policy extends Confinement {
  /** A digest of everything that it was compiled from. */
  readonly version: string;
  readonly workspace: RawPath;
  /** The files that it was read from. */
  readonly sources: readonly string[];
  /** Of the whole run. It stays the same in a policy that is narrowed for one cell. */
  readonly writable: WritablePlaces;
  /** The sections that the admin bounds or asks about. A person can add no rule there with an approval. */
  readonly adminAreas?: readonly Area[];

  readonly env: {
    readonly pass: readonly string[];
    /** Variables that hold secrets, and that no pattern passes. */
    readonly withheld: readonly string[];
    readonly set: Readonly<Record<string, string>>;
    /** What the admin passes and sets, unless `[env]` is left to users. It bounds --env. */
    readonly ceiling?: Pick<Policy["env"], "pass" | "set">;
  };
  readonly packages: {
    readonly scripts: Setting<"allow" | "ask" | "off">;
    readonly lockfile: Setting<"optional" | "required">;
  };
  /** Whether the broker signs a commit or a tag with the user's key. */
  readonly signing: Decision;
  readonly tools: {
    decide(facts: ToolFacts): Decision;
    /** The rules, and the default, that ask about or deny some call of the broker's own tools. */
    readonly onBrokerTools: readonly RuleRef[];
  };
  readonly mcp: readonly Server[];
  readonly flows: FlowPolicy;
  readonly witness: WitnessPolicy;
  readonly approvals: { readonly mode?: "wait" | "deny"; readonly timeoutMs: number; readonly maxPending: number };
  readonly undo: {
    readonly enabled: boolean;
    readonly maxBytes: number;
    readonly keepRuns: number;
    readonly keepBytes: number;
    readonly keepMs: number;
  };
  readonly audit: { readonly keepMs?: number; readonly otlp?: string; readonly journald?: boolean };
  /** Of `mcp.screen`. */
  readonly screen: { readonly action: Setting<"off" | "warn" | "hold">; readonly classifier?: readonly string[] };
  readonly notify: {
    readonly desktop: boolean;
    readonly webhook?: { readonly url: string; readonly key: SecretSource };
  };
  /** `required` comes from the admin's ceiling. */
  readonly agent: { readonly mode: Setting<Mode>; readonly required?: Setting<Mode> };
  readonly agents: Readonly<Record<string, Agent>>;
  /** For the person who starts the run. */
  readonly warnings: readonly string[];
}

/** The sections of a policy. */
export const AREAS = [
  "files",
  "devices",
  "env",
  "network",
  "secrets",
  "programs",
  "packages",
  "signing",
  "tools",
  "mcp",
  "flows",
  "witness",
  "approvals",
  "limits",
  "undo",
  "audit",
  "screen",
  "notify",
  "agent",
  "agents",
] as const satisfies readonly (keyof Policy)[];
export type Area = (typeof AREAS)[number];

export interface Setting<Value> {
  readonly value: Value;
  /** Where it is set, or would be: `witness.secret.egress`. */
  readonly key: string;
  readonly rule: RuleRef;
}

/** From the narrowest to the widest. */
export const MODES = ["sealed", "own-tools"] as const;
export type Mode = (typeof MODES)[number];

export type FlowLabel = "untrusted" | "private" | "outside";

export interface FlowPolicy {
  /** False when nothing is labelled. */
  readonly enabled: boolean;
  /** What meets a write to the outside once a run has both untrusted content and private data. */
  readonly effect: Exclude<Effect, "allow">;
  /** The rule that gives a source or a sink this label, if any does. */
  label(label: FlowLabel, subject: FlowSubject): RuleRef | undefined;
  /** The labels that the policy puts on the broker's own tools. */
  readonly onBrokerTools: readonly RuleRef[];
}

export type FlowSubject =
  | { readonly kind: "file"; readonly path: RawPath; readonly andBeneath?: true }
  | ({ readonly kind: "network" } & EndpointFacts)
  | ({ readonly kind: "tool" } & ToolFacts);

export type WitnessAction = "log" | "redact" | "block";

/** By what was found, then by where it was going. The model's side covers tool results too. */
export type WitnessPolicy = Readonly<
  Record<"secret" | "canary", Readonly<Record<"model" | "egress", Setting<WitnessAction>>>>
> & { readonly patterns: boolean };
