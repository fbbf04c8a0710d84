// Authority is a value: a request can reach only what its Cell leads to.
import type {
  CellLimits,
  Executable,
  Exit,
  GeneratedFile,
  Link,
  SharedFolder,
  SpawnedCell,
  Stdio,
} from "../../cell-launcher/plan/spec.js";
import type { Descriptor } from "../../native/binding/descriptor.js";
import type { RawPath } from "../../native/binding/raw-path.js";
import type { LoopbackAddress } from "../../native/binding/tcp.js";
import type { Exposure } from "../../policy/model/confinement.js";
import type { HostAndPort, NetworkPolicy, Policy } from "../../policy/model/policy.js";
import type { Environment, Folders } from "../protocol/folders.js";
import type { Approvals } from "./approvals/approvals.js";
import type { Authorized } from "./authorized.js";
import type { RunAudit } from "./audit/run-audit.js";
import type { ConfigVersions } from "./git/config-versions.js";
import type { OwnVersions, Version } from "./git/own-branches/versions.js";
import type { Journal } from "./journal/journal.js";
import type { ProxySession, RunProxy } from "./proxy/session.js";
import type { OutputHold } from "./files/survey/exposures.js";
import type { Memo } from "./memo.js";
import type { Refusal } from "./refusal.js";
import type { Survey } from "./files/survey/survey.js";
import type { View } from "./files/view.js";
import type { UsersGitConfig } from "./git/users-config.js";
import type { Secrets } from "./secrets/secrets.js";
import type { SigningState } from "./signing/state.js";
import type { Flows } from "./run/flows.js";
import type { Witness } from "./secrets/witness.js";

export interface Run {
  readonly id: string;
  readonly workspace: RawPath;
  /** In the workspace. An agent starts here, and so do the relative paths of requests. */
  readonly startFolder: RawPath;
  readonly folders: Folders;
  /** The caller's environment, secrets included. Cells get only what their policy passes. */
  readonly callerEnv: Environment;
  /** Present in a monitor that outlasts its runs. */
  readonly memo?: Memo;
  /** The PATH of a work cell. */
  readonly searchPath: RawPath;
  readonly umask: number;
  /** The file that `--policy` named, which stands in for the user's own. */
  readonly policyFile?: string;
  /** The workspace is a copy that goes with the run. */
  readonly isThrowaway?: boolean;
  /** Replaced on reload. */
  policy: Policy;
  /** Has the event `reload` once the policy has been replaced. */
  readonly events: EventTarget;
  readonly audit: RunAudit;
  readonly approvals: Approvals;
  readonly journal: Journal;
  readonly gitConfigs: ConfigVersions;
  readonly gitGuard: CommitGuard;
  readonly ownVersions: OwnVersions;
  readonly usersGit: UsersGitConfig;
  readonly witness: Witness;
  readonly secrets: Secrets;
  readonly signing: SigningState;
  readonly proxy: RunProxy;
  readonly loopback: Loopback;
  readonly flows: Flows;
  readonly quarantine: Quarantine;
  readonly meter?: Allowance;
  /** Aborted when the run ends, with the cause as its reason. */
  readonly ended: AbortSignal;
  /** Shows a message, already made visible, to the person who started the run. */
  tell(message: string): void;
  /** Ends the run and kills all its cells. */
  abort(cause: Error): void;
  /** A requester with no process of its own: the user's command line, or an MCP client outside any cell. */
  openCell(role: CellRole): Cell & Disposable;
  /** The cell runs exactly the program that was authorized. */
  startCell(program: Authorized<Launchable>, request: CellRequest): Promise<RunningCell>;
}

/** Keeps unapproved protected files out of commits. See git/guard/. */
export interface CommitGuard {
  /** Call before a protected file changes with leave. Commits may also keep `versions`, which never reach the disk. */
  accept(path: RawPath, versions: readonly Version[]): void;
  /** Puts off the next check, for a while, until the result is disposed of. */
  postpone(): Disposable;
}

/** Holds back all that would leave a run which may have read a secret file. See run/quarantine.ts. */
export interface Quarantine extends OutputHold {
  readonly isImposed: boolean;
  /** Whether output that was read from a cell before this call may be shown. It does not wait for a person. */
  allowsOutput(): boolean | Promise<boolean>;
  /** For a message with text that a cell chose, such as a file's name. In quarantine it is left out. */
  tellIfAllowed(message: string): void;
  /** For bytes that are to leave by the network or a reply. Waits for the person, and fails without their approval. */
  passage(): Promise<void> | undefined;
  /** At the program's end, so that a person who is there can still have its output. */
  awaitPerson(): Promise<void>;
}

/** The loopback that a run's commands share. See network/loopback/run-loopback.ts. */
export interface Loopback {
  join(joining: Joining): Disposable;
  /** Whether a command listens on this port. */
  isServed(port: number): boolean;
  /** Whether a rule has given this port to the host, in a command's cell that is running. */
  leadsToHost(port: number): boolean;
  /** Whether the host listens there. The answer reaches a cell, so it is false once a run has tried many ports. */
  hostListensAt(to: HostAndPort): boolean;
  /** Whether this port of the host leads back into the run. */
  isExposedAt(hostPort: number): boolean;
  /** The caller owns the socket. Undefined if no command listens there. */
  connectToCommand(to: LoopbackAddress): Promise<Descriptor | undefined>;
  /** Before a cell connects. `isTcp` is slow. The kernel then connects within the cell, whatever happens here. */
  prepareConnect(cell: Cell, to: LoopbackAddress, isTcp: () => boolean): Promise<void> | undefined;
  /** The same for another address of its loopback, which its name server may have made up. */
  prepareConnectToName(cell: Cell, to: HostAndPort, isTcp: () => boolean): Promise<void> | undefined;
  /** Before a cell binds a TCP port. False if another command has it. */
  prepareBind(cell: Cell, port: number): boolean;
  /** Borrows `socket`, on which the cell has begun to listen. */
  addServer(cell: Cell, socket: Descriptor): void;
  exposed(): Promise<{
    followPolicy(network: NetworkPolicy): Promise<void>;
    open(person: Cell, exposure: Exposure): Promise<void>;
    close(exposure: Exposure): void;
  }>;
}

/** A cell, as the run's loopback needs to know it. */
export interface Joining {
  readonly cell: Cell;
  /**
   * Commands listen and connect. An agent and a hosted server only connect: their own ports, such as a browser's
   * debugging port, would give a command their rights. Absent for a cell that only has exposed ports.
   */
  readonly role: "command" | "agent" | "server" | undefined;
  readonly spawned: SpawnedCell;
  /** Where the proxy listens in this cell. Whoever connects there has the cell's rights. */
  readonly proxyPorts: readonly HostAndPort[];
  /** The name that a made-up address stands for. Undefined if none, or if the proxy listens at that port already. */
  nameAt(address: HostAndPort): string | undefined;
  /** Whether some request to this name and port could be allowed. If not, the refusal is logged and reported. */
  admits(to: HostAndPort): Promise<boolean>;
  network(): Promise<{ readonly session: ProxySession; readonly handle: number }>;
}

/** Counts what a run does, against its limits. */
export interface Allowance {
  /** False if the run is past its rate. */
  takeRequest(): boolean;
  /** For what the monitor writes itself. */
  wrote(bytes: number): void;
  /** For what the run gives its caller. */
  printed(bytes: number): void;
}

export interface CellRole {
  /** Names the cell in the log and in approvals: `agent claude`, `run make`, `server github`. */
  readonly label: string;
  /** Derives the cell's policy from the run's, again after each reload. */
  readonly narrow?: (policy: Policy) => Policy;
  /** Its owner replaces it when a reload changes what it was built from. */
  readonly renewed?: boolean;
  /** Ends the cell in the place of the run's end, for a cell that the summary needs. */
  readonly until?: AbortSignal;
  /** Host paths that the program itself is made of, shown read-only beside the system's. */
  readonly runtime?: readonly RawPath[];
  /** Programs that a person approved with the command, so that their exec is not asked about again. */
  readonly cleared?: Set<string>;
  /** By default a started cell's refusals are shown to the person. */
  readonly onRefusal?: (refusal: Refusal) => void;
}

/** The source of a request. It is known by the socket or listener made for it, never by what it says. */
export interface Cell {
  readonly id: string;
  readonly label: string;
  readonly run: Run;
  readonly policy: Policy;
  /** The host's files as this cell may name them. */
  readonly view: View;
  readonly survey: Survey;
  /** The grants of a reloaded policy that could not be mounted in it, each with the cause. */
  readonly missingGrants: Map<RawPath, string>;
  readonly cleared?: Set<string>;
  /** In an agent's cell: what a process was executing when its name was replaced by the stand-in's, by process id. */
  readonly renamedExecs: Map<number, { readonly path: RawPath; readonly argv: readonly RawPath[] }>;
  readonly ended: AbortSignal;
  onRefusal(refusal: Refusal): void;
}

export interface Launchable {
  readonly executable: Executable;
}

export interface CellRequest extends CellRole {
  /** A sealed cell sees no granted file. A work cell sees them read-only, and the monitor performs its writes. */
  readonly kind: "sealed" | "work";
  /** Names a private home that lasts between runs, such as `work` or `agent-claude`. Absent: thrown away. */
  readonly home?: string;
  /** It runs the user's own commands, and so gets the settings of their tools. */
  readonly runsUsersTools?: boolean;
  /** Its policy says which devices it has, and whether it reaches the servers of the run's commands. */
  readonly isHostedServer?: boolean;
  /** An agent's own cell. Beside those that run the user's tools, only it gets the variables from --env. */
  readonly isAgent?: boolean;
  /** Whether the cell gets the monitor's socket. */
  readonly socket?: boolean;
  /** Logs the programs that it starts and the addresses that it tries. A racing cell can falsify that. */
  readonly observe?: boolean;
  readonly cwd: RawPath;
  /** Added to what the policy and the gates set. */
  readonly env?: Readonly<Record<string, string>>;
  readonly files?: readonly GeneratedFile[];
  readonly links?: readonly Link[];
  /** For an agent with its own tools: the programs that it starts run in another cell. */
  readonly commands?: CommandSetup;
  readonly shared?: readonly SharedFolder[];
  /** Borrowed until `startCell` settles. */
  readonly stdio: Stdio;
  /** Can only tighten the policy's limits. */
  readonly limits?: CellLimits;
}

/** Tells an agent from its commands, and says what their cell has beyond any other work cell. */
export interface CommandSetup extends Required<Pick<CellRequest, "runtime" | "files" | "links">> {
  /** The true path of the agent's program. */
  readonly program: RawPath;
  /** The files and folders that the agent is made of. The programs among them run in its own cell. */
  readonly parts: readonly RawPath[];
  /** Folders of the home, each starting with `~/`, that the agent and its commands have in common. */
  readonly shared: readonly string[];
}

/** Disposing kills it whole. */
export interface RunningCell extends Disposable, Pick<SpawnedCell, "signal" | "onStopped" | "freeze" | "usage"> {
  readonly cell: Cell;
  /** The variables that its program started with. */
  readonly env: Readonly<Record<string, string>>;
  readonly exited: Promise<Exit>;
}
