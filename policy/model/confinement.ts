// The areas of a policy in which a hosted server has its own grants, and none of the run's.
import type { RawPath } from "../../native/binding/raw-path.js";
import type { DeviceKindName } from "../presets/devices.js";
import type { Decision, RuleRef } from "./decision.js";
import type { EndpointFacts, ProgramFacts } from "./facts.js";
import type { FileRules } from "./files.js";

export type Confinement = {
  readonly files: FileRules;
  readonly devices: readonly Device[];
  readonly network: NetworkPolicy;
  /** The secrets that this cell may use. */
  readonly secrets: readonly Secret[];
  readonly programs: ProgramPolicy;
  readonly limits: CellLimits & RunLimits;
};

/** A character device, as it was when the policy was read. */
export interface Device {
  /** As the policy names it. */
  readonly name: RawPath;
  /** Its true path. */
  readonly node: RawPath;
  readonly kind: DeviceKindName;
  readonly major: number;
  readonly minor: number;
}

/** The limits that the kernel enforces on each cell. */
export interface CellLimits {
  readonly memoryBytes?: number;
  readonly cpuSeconds?: number;
  readonly cpuPercent?: number;
  readonly processes?: number;
  readonly descriptors?: number;
  readonly fileBytes?: number;
}

/** The limits that the monitor enforces itself, on a run as a whole. */
export interface RunLimits {
  readonly writtenBytes?: number;
  readonly outputBytes?: number;
  readonly requestsPerSecond?: number;
  readonly idleMs?: number;
  readonly wallMs?: number;
}

export interface ProgramPolicy {
  decide(facts: ProgramFacts): Decision;
  /** Every name or path that a rule mentions. */
  readonly names: readonly string[];
  /** Those that are denied whatever their arguments. */
  readonly forbidden: readonly string[];
  /** Whether a rule needs the digest of a program. */
  readonly pinned: boolean;
  /** False when every program is allowed. */
  readonly restricts: boolean;
}

export interface HostAndPort {
  readonly host: string;
  readonly port: number;
}

export interface NetworkPolicy {
  /**
   * With `ifOpened`, the decision as it would be if the user's own policy opened this very endpoint. It is still a
   * refusal where that would not help: for a deny rule, beyond the admin's ceiling, and in a cell with hosts of its own.
   */
  decide(facts: EndpointFacts, ifOpened?: boolean): EndpointDecision;
  /** The refusal that applies even to the model's route: from a deny rule, or the admin's ceiling. */
  barsModel(facts: EndpointFacts): Decision | undefined;
  /** The names in `[network.lift]` that cover this request. */
  lifted(facts: EndpointFacts): readonly string[];
  /** The admin's ceiling keeps the user's own logins from all requests. */
  readonly barsLogins?: boolean;
  /** The cell has no network, whatever the run's policy says now or later. */
  readonly isCutOff?: boolean;
  /** False when no rule opens anything. */
  readonly open: boolean;
  /** Each host, with its wildcard, and port that a rule opens. The next three are parts of it. */
  readonly opened: readonly Opening[];
  /** Addresses, which a cell reaches under the same address. A name may lead to one even if it is not public. */
  readonly addresses: readonly HostAndPort[];
  /** Names with no wildcard and a port of their own. */
  readonly names: readonly HostAndPort[];
  /** Ports that rules with a wildcard spell out. */
  readonly wildcardPorts: readonly number[];
  /** Blocks of addresses that are not public, to which an allowed name may lead. */
  readonly private: readonly string[];
  /** A request body above this size is a large upload. */
  readonly uploadBytes: number;
  /** Ports of the cell that are offered on the host's loopback. */
  readonly expose: readonly Exposure[];
  /** The refusal of a port that a person wants to expose, from the admin's ceiling. */
  barsExposure(exposure: Exposure): Decision | undefined;
  /** Whether the servers of the run's commands may be reached. False only for a hosted server. */
  readonly loopback: boolean;
  readonly sockets: readonly RawPath[];
  /** A company proxy's URL. It may hold a password. */
  readonly proxy?: string;
  /** Whether a host is reached without that proxy. */
  direct(host: string): boolean;
  /** Files of further trusted certificates. */
  readonly ca: readonly string[];
  readonly model?: ModelRoute;
}

/** A port of the cells, and the port of the host's loopback that leads to it. */
export interface Exposure {
  readonly cell: number;
  readonly host: number;
}

export interface Opening {
  readonly host: string;
  readonly port: number | "*";
  /** Whether the rule spells the port out. */
  readonly explicit: boolean;
}

export interface EndpointDecision extends Decision {
  /** False where a rule chose a tunnel that is not read. */
  readonly inspect: boolean;
  /** Every rule that asks, where that is known. `rule` names only the first. */
  readonly asking?: readonly RuleRef[];
  /** For a closed endpoint: the network group that would open it. */
  readonly group?: string;
  /** The request takes the agent's model route. */
  readonly model: boolean;
  /** To a subscription login it is the token endpoint, the one that revokes, or a request that takes the access token. */
  readonly login?: "token" | "revoke" | "bearer";
}

export type SecretSource =
  /** `range` gives the start and end of the secret, where it is only a part of the variable. */
  | {
      readonly kind: "env";
      readonly name: string;
      readonly range?: readonly [number, number];
      /** For a variable that an agent's settings may have set. As a function, its value is in no dump of the policy. */
      readonly read?: () => string;
    }
  | { readonly kind: "file"; readonly path: string }
  | { readonly kind: "credential"; readonly name: string };

export interface Secret {
  /** The cell's variable that holds the placeholder. */
  readonly name: string;
  readonly from: SecretSource;
  /** As written, for messages. */
  readonly hosts: readonly string[];
  isFor(endpoint: HostAndPort): boolean;
  /** Lower case. Absent: any header that holds the placeholder. */
  readonly header?: string;
  readonly rule: RuleRef;
}

export interface ModelRoute {
  readonly url: string;
  /** The caller's variable with the API key. It becomes a secret for this host alone. */
  readonly key?: string;
  readonly header?: string;
  /** The caller's further variables with a credential for this host, and the header that each belongs in. */
  readonly credentials?: readonly Pick<Secret, "name" | "from" | "header">[];
  /** The inference routes beneath `url`, such as `POST /v1/messages`. Nothing else on that host is open. */
  readonly paths: readonly string[];
  /** Further requests that may carry the key. */
  readonly urls?: readonly string[];
  readonly login?: Login;
  /** Whether the agent may sign in anew. */
  readonly signsIn?: boolean;
}

/** A subscription login by OAuth. The policy reference describes each key. */
export interface Login {
  readonly url?: string;
  readonly tokenUrl: string;
  readonly revokeUrl?: string;
  readonly urls: readonly string[];
  readonly signInUrls: readonly string[];
  readonly account: readonly string[];
  readonly details: readonly string[];
  readonly file?: LoginFile;
  readonly values: Readonly<Record<string, string>>;
}

export interface LoginFile {
  /** Starts with `~/`. */
  readonly path: string;
  readonly fields: Readonly<Record<string, string>>;
  readonly expired?: boolean;
}
