// What the monitor and the proxy tell each other about watched values.

export interface Source {
  readonly kind: "canary" | "secret";
  readonly name: string;
}

export interface WatchedValue extends Source {
  /** One character a byte. */
  readonly value: string;
  /** For a granted secret: what takes its place in a server's reply. */
  readonly placeholder?: string;
  /** Its parts mean nothing alone, as in `DB_PASSWORD=postgres`. */
  readonly wholeOnly?: boolean;
}

/** Values of a lent file that may go to one service of this machine. */
export interface ServedValues {
  /** A loopback address and port, the path of a unix socket, or the folder of one. */
  readonly service: string;
  /** One character a byte. */
  readonly values: readonly string[];
}

/** How the name of a sink starts that is a program on the host, at an exposed port. No host's name has a space. */
export const VISITOR = "a visitor of port ";

export function isService(service: string, sinkName: string): boolean {
  if (service === VISITOR) return sinkName.startsWith(VISITOR);
  return sinkName === service || (sinkName.startsWith("/") && sinkName.replace(/\/[^/]*$/, "") === service);
}

export const SINK_KINDS = ["tool-result", "tool-arguments", "model-request", "egress"] as const;

/** Where scanned data is going. */
export interface Sink {
  readonly kind: (typeof SINK_KINDS)[number];
  /** The tool, or the host and port. */
  readonly name: string;
  /** The cell's label. */
  readonly cell: string;
  /** Such as `url` or `body`. A match can go on from one message to the next of the same kind and part. */
  readonly part?: string;
  /** For a cell's own traffic: the handle of its network, so that the cell hears of a refusal. */
  readonly network?: number;
}

/** The policy has one action for what goes to the model, and one for all else. */
export function sideOf({ kind }: Pick<Sink, "kind">): "model" | "egress" {
  return kind === "tool-result" || kind === "model-request" ? "model" : "egress";
}

/** A front end puts the values of its `.env` into its pages, and the user's browser must get those. A canary is worthless. */
export function isOnlyLogged(source: Pick<Source, "kind">, sink: Pick<Sink, "kind" | "name">): boolean {
  return source.kind === "canary" && sink.kind === "egress" && sink.name.startsWith(VISITOR);
}

export type Action = "block" | "redact" | "log";

export interface WitnessSettings extends Record<Source["kind"], Record<"model" | "egress", Action>> {
  /** Whether to note text that has the shape of a key. */
  readonly patterns: boolean;
  readonly served?: readonly ServedValues[];
}

/** What the detector has found. It holds none of the data. */
export type Report = { readonly sink: Sink } & (
  | {
      readonly kind: "value";
      readonly source: Source;
      readonly form: string;
      readonly partial: boolean;
      readonly offset: number;
    }
  | { readonly kind: "key-shape"; readonly shape: string; readonly offset: number }
  /** Compressed data was too large to search. */
  | { readonly kind: "unread" }
  /** A URL or a header holds a value that the policy would redact. */
  | { readonly kind: "unredactable" }
);
