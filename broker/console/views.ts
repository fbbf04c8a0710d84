// What the server gives the page. Every string has had its control and invisible characters spelled out.

export interface RunView {
  readonly id: string;
  readonly command: string;
  readonly workspace: string;
  readonly started: number;
  readonly ended?: number;
  readonly state: "running" | "paused" | "stopping" | "unresponsive" | "ended" | "killed";
  readonly exitCode?: number;
  /** Only while it is live. */
  readonly usage?: { readonly cells: number; readonly memoryBytes: number; readonly requests: number };
}

export interface ApprovalView {
  readonly id: string;
  readonly run: string;
  readonly workspace: string;
  readonly cell: string;
  readonly verb: string;
  readonly object: string;
  readonly reachedAs?: string;
  readonly rule: string;
  readonly expires: number;
  /** What an added rule would allow. Empty if none can be added. */
  readonly covers: readonly string[];
}

export interface RuleView {
  readonly id: string;
  readonly effect: "allow" | "deny";
  readonly scope: "run" | "workspace";
  readonly label: string;
  readonly run: string;
  readonly workspace: string;
  /** The policy's rule that would ask. */
  readonly rule: string;
  readonly added: number;
}

export interface PinView {
  readonly id: string;
  readonly server: string;
  /** Of all that is shown. Accepting names it, so that a further change cannot slip in. */
  readonly digest: string;
  readonly isNew: boolean;
  readonly warning?: string;
  readonly lines: readonly string[];
}

export interface Overview {
  readonly runs: readonly RunView[];
  readonly approvals: readonly ApprovalView[];
  readonly rules: readonly RuleView[];
  readonly pins: readonly Omit<PinView, "lines">[];
}

export interface EventView {
  readonly time: number;
  readonly outcome: string;
  readonly action: string;
  readonly cell?: string;
  readonly reachedAs?: string;
  readonly rule?: string;
  readonly data?: string;
}

export interface Timeline {
  readonly events: readonly EventView[];
  /** Where the next page starts, now or once more has been logged. */
  readonly next: string;
  readonly more: boolean;
}

export interface WitnessView {
  readonly source: string;
  readonly sourceKind: string;
  readonly cell: string;
  readonly sink: string;
  readonly sinkKind: string;
  readonly form: string;
  readonly action: string;
  count: number;
}

export interface Changes {
  readonly state: "none" | "undone" | "kept";
  readonly summary: string;
  readonly total: number;
  readonly headlines: readonly string[];
}

export interface Undone {
  readonly left: readonly string[];
  /** Whether `force` would put back more. */
  readonly conflicts: boolean;
  readonly setAside?: string;
}
