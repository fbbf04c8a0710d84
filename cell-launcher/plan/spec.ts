import type { Descriptor } from "../../native/binding/descriptor.js";
import type { RawPath } from "../../native/binding/raw-path.js";
import type { LoopbackHost } from "../../native/binding/tcp.js";
import type { CellLimits } from "../../policy/model/confinement.js";
import type { Requests } from "../../policy/presets/devices.js";

export type { CellLimits };

/** The cell's own home. It is not at the user's home path, so no mount point is ever made inside it. */
export const CELL_HOME = "/cellward/home" as RawPath;
/** The only places that a cell changes without the monitor. */
export const PRIVATE_PLACES = [CELL_HOME, "/tmp", "/var/tmp", "/dev/shm"] as RawPath[];
/** Cellward's own Node, in an agent's cell that has the socket. */
export const CELL_NODE = "/cellward/node/bin/node" as RawPath;
/** Git's system level in a cell. */
export const GIT_CONFIG = "/etc/gitconfig" as RawPath;
/** Included by a cell's git settings. The monitor writes it once a repository has a hidden file. */
export const HIDDEN_FROM_GIT = "/dev/shm/.cellward-git/config" as RawPath;

/** A host file or tree, bound read-only by descriptor. */
export interface Mount {
  readonly source: Descriptor;
  readonly at: RawPath;
  /** Nothing in it can be executed, or loaded as a library. */
  readonly isNoExec?: boolean;
}

/** A character device of the host, at its own path beneath /dev. */
export interface DeviceNode {
  readonly source: Descriptor;
  readonly at: RawPath;
  /** Another name for it beneath /dev. */
  readonly link?: RawPath;
  /** What the filter lets through for its sake. A filter cannot tell on which descriptor a request is made. */
  readonly requests: readonly Requests[];
}

export interface Link {
  readonly at: RawPath;
  readonly target: RawPath;
}

export interface GeneratedFile {
  readonly at: RawPath;
  readonly content: Uint8Array | string;
  readonly executable?: boolean;
}

/** Mounted over an existing object in the view: a read-only file with `content`, or an empty folder over a folder. */
export interface Cover {
  readonly at: RawPath;
  readonly content: Uint8Array;
  /** The cover has no permissions, so that reading it fails. A program would take an empty one for the real thing. */
  readonly isLocked?: boolean;
  /** It gets no permission beyond these. An editor gives the file that it saves the mode that it saw. */
  readonly mode?: number;
}

/** A folder of the cell's /tmp that is also mounted in its home, so that cells with different homes can share it. */
export interface SharedFolder {
  readonly from: RawPath;
  readonly at: RawPath;
}

/** A socket that is opened in the cell's namespaces and handed to the monitor. */
export type Listener =
  | { readonly kind: "unix"; readonly path: RawPath }
  | { readonly kind: "tcp" | "udp"; readonly address: string; readonly port: number };

/** A system call that goes to the monitor: always, or when `(argument & mask) === value`. */
export interface Trap {
  readonly call: string;
  readonly when?: { readonly argument: number; readonly mask: number; readonly value: number };
}

export interface Executable {
  /** Opened in the cell, and run only if it is this very object. Never a script: the monitor resolves those. */
  readonly path: RawPath;
  readonly device: bigint;
  readonly inode: bigint;
  readonly argv: readonly RawPath[];
}

/** Pipes, sockets or a terminal made for the cell, never the user's own files: a cell could reopen those. */
export interface Stdio {
  readonly streams: readonly [Descriptor, Descriptor, Descriptor];
  /** The cell's controlling terminal, where it has one. */
  readonly terminal?: Descriptor;
}

/** What bubblewrap needs in order to begin. Descriptors are borrowed for the duration of the spawn. */
export interface CellFrame {
  readonly mounts: readonly Mount[];
  readonly devices?: readonly DeviceNode[];
  /** Host folders behind CELL_HOME and /tmp. Where one is absent, the cell gets an empty one in memory. */
  readonly home?: Descriptor;
  readonly tmp?: Descriptor;
  readonly stdio: Stdio;
  readonly limits: CellLimits;
  /** The control groups that it shares with other cells, by the folder that each was made in. */
  readonly sharedGroups?: ReadonlyMap<string, string>;
  /** Called, once the cell has ended, for each limit that a control group enforced. */
  readonly onLimitMet?: (text: string) => void;
}

/** The rest of a cell, which can be worked out while bubblewrap makes the namespaces. */
export interface CellContents {
  /** Further mounts. None may lie in a private place. */
  readonly programs?: readonly Mount[];
  readonly links: readonly Link[];
  /** In the home, each is removed if it is a symlink that leads beneath its `target`. */
  readonly staleLinks?: readonly Link[];
  /** Files of the home that stay the cell's own, and are made to start with this content. */
  readonly preambles?: readonly GeneratedFile[];
  readonly files: readonly GeneratedFile[];
  readonly covers: readonly Cover[];
  /**
   * Covers for regular files, mounted together with the rest to save a process. One that cannot be mounted is skipped
   * silently.
   */
  readonly decoys?: readonly Cover[];
  readonly shared?: readonly SharedFolder[];
  /**
   * The cell does not trust those that share its /tmp. It loads no native code from there, makes no socket there, and follows
   * no symlink in the shared folders.
   */
  readonly guardsTmp?: boolean;
  readonly listeners: readonly Listener[];
  readonly traps: readonly Trap[];
  readonly executable: Executable;
  readonly cwd: RawPath;
  readonly env: Readonly<Record<string, string>>;
  readonly umask: number;
}

/** Everything that a cell is made of. */
export type CellSpec = CellFrame & CellContents;

/** `processes` and `memoryBytes` are current values. The others are totals since the cell started. */
export type Usage = Readonly<Record<"processes" | "memoryBytes" | "cpuSeconds" | "writtenBytes", number>>;

export interface Exit {
  /** As a shell reports it: 128 plus the signal's number for a program that was killed. */
  readonly code: number;
  readonly signal?: number;
}

/** A path in a cell, and the file that was mounted over it. */
export interface Replaced {
  readonly at: RawPath;
  readonly device: bigint;
  readonly inode: bigint;
}

/** A host tree that is mounted in a cell's namespace, where no process of the cell can reach it yet. */
export interface PreparedMount extends Disposable, Pick<SpawnedCell, "root" | "cover"> {
  readonly at: RawPath;
  /** The cell's mounts beneath `at`. They move into the tree with their covers, since a process may be in one. */
  readonly carried: readonly RawPath[];
  /** Moves it into place, with the covers that it has by now. */
  reveal(): Promise<void>;
}

/** Adds to the view of a cell that is running. Make one call at a time. */
export interface LateMounts {
  /** Undefined if the cell shows the tree already. Fails with the reason if it cannot, and the view is then as it was. */
  prepare(mount: Mount): Promise<PreparedMount | undefined>;
  /** Does nothing if the link's place is taken by something else that the cell was given. */
  link(link: Link): Promise<void>;
  /** Makes each mount at such a path `isNoExec`. */
  forbidExec(where: (at: RawPath) => boolean): Promise<void>;
}

/** A cell that is fully set up. Its program waits for `start`. Disposing kills all its processes. */
export interface SpawnedCell extends Disposable {
  /** An O_PATH descriptor for `/` as the cell sees it. */
  readonly root: Descriptor;
  /** The seccomp listener, if there are traps. */
  readonly notifications: Descriptor | undefined;
  /** In the order of the spec. A gate may `release` them. */
  readonly listeners: readonly Descriptor[];
  /** The spec's covers that found nothing at their path: the object was moved or removed meanwhile. */
  readonly uncovered: readonly RawPath[];
  /** Settles when no process of the cell is left. */
  readonly exited: Promise<Exit>;
  start(): void;
  /** Sends a signal to the program's process group. */
  signal(number: number): void;
  /** Calls back when the program is stopped, as by Ctrl-Z. */
  onStopped(callback: () => void): void;
  /** Stops or continues every process of the cell. */
  freeze(frozen: boolean): void;
  /** It reads files for each process of the cell. */
  usage(): Usage;
  /** Mounts covers. Returns the paths at which there was nothing to cover. */
  cover(covers: readonly Cover[]): Promise<RawPath[]>;
  /** Mounts one of the cell's files over another. Neither path may hold a symlink. */
  replace(at: RawPath, by: RawPath): Promise<void>;
  /** Takes away what `replace` has mounted, where the path still shows that very file. */
  restore(replaced: readonly Replaced[]): Promise<void>;
  /** Loaded at the first use. */
  lateMounts(): Promise<LateMounts>;
  /** A new TCP socket in the cell's network namespace, of that address's family. The caller owns it. */
  tcpSocket(host: LoopbackHost): Promise<Descriptor>;
}
