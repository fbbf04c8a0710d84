// All that a cell or the proxy may ask of the monitor. There is no other way in: each gate serves the names listed for
// it here, and refuses the rest. A gate only decodes. Whatever a request would do passes `submit` in pipeline.ts.

/** The most that a request can lead to. */
type Effect =
  /** Changes a host file, after the rules for files, and with a copy for undo. */
  | "write"
  /** Returns a host file's content or a folder's names, after the rules for files. */
  | "read"
  /** Starts a cell or lets a program start, after the rules for programs. */
  | "run"
  /** Reaches a host, a port or a socket, after the rules for the network. */
  | "connect"
  /** Reaches a hosted MCP server, after its pin and the rules for tools. */
  | "call"
  /** Has the user's own program sign a commit or a tag, after the rule for signing. */
  | "sign"
  /** Goes on with, or ends, something that an earlier request of the same caller was given. */
  | "continue"
  /** Returns a fact about the caller's own policy or state. */
  | "query"
  /** Adds to the log or to what the person is told, and grants nothing. */
  | "report";

export const REQUESTS = {
  /** Trapped by a cell's seccomp filter. The handlers are in gates/syscalls/calls.ts and gate.ts. */
  systemCall: {
    open: "write",
    openat: "write",
    openat2: "write",
    creat: "write",
    truncate: "write",
    mkdir: "write",
    mkdirat: "write",
    mknod: "write",
    mknodat: "write",
    bind: "write",
    symlink: "write",
    symlinkat: "write",
    link: "write",
    linkat: "write",
    rename: "write",
    renameat: "write",
    renameat2: "write",
    unlink: "write",
    unlinkat: "write",
    rmdir: "write",
    chmod: "write",
    fchmod: "write",
    fchmodat: "write",
    chown: "write",
    lchown: "write",
    fchown: "write",
    fchownat: "write",
    utime: "write",
    utimes: "write",
    futimesat: "write",
    utimensat: "write",
    setxattr: "write",
    lsetxattr: "write",
    fsetxattr: "write",
    removexattr: "write",
    lremovexattr: "write",
    fremovexattr: "write",
    // These complete a file that was staged.
    close: "write",
    exit_group: "write",
    // Only when they ask about writing.
    access: "query",
    faccessat: "query",
    faccessat2: "query",
    execve: "run",
    execveat: "run",
    // For the run's loopback, for `mcp audit`, and where Landlock cannot keep a cell from the host's unix sockets.
    connect: "connect",
    // Lets the run's other cells connect to a command's server.
    listen: "connect",
    // Only for `mcp audit`.
    sendto: "report",
    sendmsg: "report",
    sendmmsg: "report",
  },

  /** Sent on a cell's socket, as protocol/cell.proto defines. The handlers are in gates/socket/requests.ts. */
  socket: {
    readFile: "read",
    listFolder: "read",
    writeFile: "write",
    editFile: "write",
    startProgram: "run",
    search: "run",
    runCode: "run",
    fetch: "connect",
    askServer: "call",
    readOutput: "continue",
    answerCode: "continue",
    stopProgram: "continue",
    cancel: "continue",
    keepSession: "continue",
    tellServers: "continue",
    listServers: "query",
    timeWaited: "query",
  },

  /** Sent by the program that stands in for an agent's commands. The handlers are in gates/stand-in/connection.ts. */
  standIn: {
    // One part of a command: its description or a stream.
    descriptor: "continue",
    start: "run",
    signal: "continue",
  },

  /** Sent by the program that git calls in place of gpg or ssh-keygen. The handlers are in gates/signing/requests.ts. */
  signing: {
    sign: "sign",
    isUsersKey: "query",
    // One key of the user's GPG keyring, named by its id.
    publicKey: "read",
  },

  /** Sent by the run's proxy. The handlers, with the form of each message, are in gates/proxy/. */
  proxy: {
    reach: "connect",
    connectHostSocket: "connect",
    startSsh: "connect",
    // These two get the refresh token of the agent's login, and have its new tokens stored.
    beginLogin: "connect",
    endLogin: "continue",
    connect: "continue",
    pass: "continue",
    release: "continue",
    awaitSsh: "continue",
    serverSent: "continue",
    serverEnded: "continue",
    admit: "query",
    addressOf: "query",
    profile: "query",
    // For a server. Only cells trust it.
    certificate: "query",
    refuseAmbiguous: "report",
    noteWitness: "report",
    refuseWitnessed: "report",
    tell: "report",
  },
} as const satisfies Record<string, Record<string, Effect>>;

type GateName = keyof typeof REQUESTS;
export type RequestName<Gate extends GateName> = keyof (typeof REQUESTS)[Gate] & string;

/** Each gate asks this before it looks for a handler. */
export function isListed<Gate extends GateName>(gate: Gate, name: string): name is RequestName<Gate> {
  return Object.hasOwn(REQUESTS[gate], name);
}
