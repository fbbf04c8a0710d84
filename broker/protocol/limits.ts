// Every fixed bound, by area. The name of each gives its unit.

/** Fixed bounds on what a cell can make the broker do. */
export const LIMITS = {
  symlinksPerPath: 40,
  /** Of JSON from a cell, a client, a server or a settings file. */
  jsonDepth: 256,
  /** Leaves room for one more name within PATH_MAX. A folder with a longer path is covered whole. */
  folderPathBytes: 3800,
  /** A file that is read or written whole: by a tool, or because an approval binds its content. */
  wholeFileBytes: 16 << 20,
  /** All the content that one approval binds. */
  boundContentBytes: 64 << 20,
  /** What one question compares, old and new together, from each file's first change to its last. */
  comparedBytes: 2 << 20,
  /** After this time, the remaining files of a question are shown whole, in place of their diffs. */
  diffMs: 1000,
  /** What one question shows, once padding is folded. */
  diffCharacters: 256 << 10,
  diffLines: 10_000,
  /** The names that protected symlinks give to one path. */
  namesPerFile: 256,
  /** How many levels of a credential store are searched for symlinks that lead out of it. */
  storeLinkDepth: 3,
  /** Above this, a folder that is hidden whole gets one cover, not one for each file. */
  coveredFiles: 4096,
  /** How much of a hidden file is searched for secrets. A larger file is hidden whole, whatever it holds. */
  hiddenFileBytes: 1 << 20,
  /** Files with a hidden name that a run made itself. Further ones are covered like the user's. */
  ownFiles: 4096,
  /** System calls of one cell that wait for a person, a FIFO's reader or a connection. */
  waitingCalls: 256,
  /** The threads of one cell whose pidfd and status file the monitor keeps open. */
  heldThreads: 8,
  /** How long one cell's system calls are served before other work gets a turn. */
  burstMs: 2,
  /** The kernel's own bounds on one argument of a program and, with the usual stack, on all. */
  argumentBytes: 128 << 10,
  commandBytes: 2 << 20,
  refusalsShown: 10,
  refusalAgainMs: 2000,
} as const;

/** Bounds on the changes to protected files that wait in a cell. */
export const STAGING_LIMITS = {
  /** Past either, all that a process has staged is decided at once. */
  heldFiles: 512,
  heldBytes: 32 << 20,
  /** Of one cell, with those that are still open. */
  files: 1024,
  /** How often the monitor looks for staged files that were closed by a call that it does not see. */
  pollMs: 20,
  /** What a program has staged is decided once it has changed no file for this long. */
  idleMs: 300,
  /** The same for a temporary file, where no command's end says that it is left over. */
  temporaryMs: 2000,
  /** How long the git guard waits for a git that has staged files, while no question is open. */
  guardWaitMs: 30_000,
} as const;

/** Bounds on a file whose secret values are replaced one by one. Past any of them it is hidden whole. */
export const MASK_LIMITS = {
  /** A longer value is not searched for a plain setting, or for the address of a service. */
  settingBytes: 1024,
  depth: 32,
  keyBytes: 256,
  secrets: 4096,
} as const;

/** Bounds on the copies of the user's tool settings and git hooks. */
export const TOOL_SETTINGS_LIMITS = {
  fileBytes: 1 << 20,
  /** Of all copies together. Folders count as files. */
  files: 256,
  bytes: 8 << 20,
} as const;

/** Bounds on noticing a read of a secret file that the host saves during a run. */
export const EXPOSURE_LIMITS = {
  /** How long what leaves a run waits for a save that has begun. */
  saveMs: 500,
  /** How long it waits for a checkout, whose index may show that a new file is tracked. */
  checkoutMs: 30_000,
  /** Files whose reads are followed. An older one counts as read. */
  freshFiles: 8192,
  gatherMs: 20,
  /** How often a cell is looked at to see whether it is idle. One with more threads never counts as idle. */
  sampleMs: 250,
  sampledThreads: 128,
  /** The counters of a thread that keeps its processor grow only at a tick. This is twice the longest. */
  schedulerTickMs: 20,
  /** How long the broker keeps a file open that it has read just after a save, and how many. */
  lingerMs: 1000,
  lingeringFiles: 64,
  askAgainMs: 1000,
  /** What each of a run's outputs keeps back during a quarantine. The rest is lost. */
  withheldBytes: 16 << 20,
} as const;

/** Bounds on the cell socket. */
export const SOCKET_LIMITS = {
  /** A whole file, and room for its name. */
  frameBytes: (16 << 20) + (64 << 10),
  connectionsPerCell: 16,
  unansweredRequestsPerConnection: 128,
  unansweredBytesPerConnection: 40 << 20,
  programsPerConnection: 32,
  /** That an agent with its own tools has running at once. */
  commandsPerAgent: 256,
  /** Its arguments and variables together. */
  wordsPerCommand: 65_536,
  pathBytes: 4096,
  argvBytes: 1 << 20,
  refusalsPerAnswer: 16,
} as const;

/** Bounds on resolving commands and repositories. */
export const PROGRAM_LIMITS = {
  /** The kernel's own bounds for `#!` lines. */
  shebangBytes: 256,
  interpreterDepth: 5,
  /** Wrappers, interpreters and the simple commands of shell strings, in one request. */
  programsPerCommand: 256,
  pathsPerProgram: 64,
  /** No rule can be added for a longer command, since each argument is looked up as a file at each use. */
  argumentsPerRule: 256,
  /** A larger file that an argument names enters a rule by its identity and change time. */
  digestedArgumentBytes: 1 << 20,
  programDepth: 16,
  loggedArguments: 256,
  /** Characters of one argument. An agent puts thousands of its own before the command that its model wrote. */
  loggedArgumentStart: 512,
  loggedArgumentEnd: 3584,
  manifestBytes: 1 << 20,
  /** The list of the files of a Python package. */
  recordBytes: 16 << 20,
  gitConfigBytes: 4 << 20,
  gitConfigFiles: 64,
  gitIndexBytes: 256 << 20,
  /** A larger file enters a repository's state by its identity and change time. */
  gitStateFileBytes: 64 << 10,
  gitRefFiles: 10_000,
} as const;

/** Bounds on a cell's network traffic, and on `fetch`. */
export const EGRESS_LIMITS = {
  connectionsPerCell: 512,
  requestsPerCell: 512,
  /** Per cell: look-ups, connection pools, certificates and refused names that are remembered. */
  rememberedHosts: 256,
  headerBytes: 64 << 10,
  /** A request body up to this size is checked whole before any of it leaves. */
  heldBodyBytes: 1 << 20,
  /** A model request, a compressed body (before and after expansion) or a WebSocket message. */
  wholeBodyBytes: 32 << 20,
  heldBytesPerCell: 128 << 20,
  lookUpTtlMs: 30_000,
  /** How long a request through the caller's proxy waits for this machine's own look-up of the name. */
  proxiedLookUpMs: 2000,
  /** Of a request to a model. A deeper one cannot be searched for relays, and asks. */
  jsonDepth: 512,
  connectMs: 15_000,
  /** Silence from a client that has not finished its request. */
  clientIdleMs: 60_000,
  /** Silence from a server that has not finished its reply. */
  serverIdleMs: 120_000,
  modelIdleMs: 900_000,
  /** How long the rest of a refused request's body is read and thrown away. */
  lingerMs: 1000,
  pooledIdleMs: 30_000,
  /** How long a client may stay silent before the server is given the first word. */
  greetingMs: 100,
  /** The same where a person would be asked about the tunnel. A slow client of HTTPS would have them asked twice. */
  askingGreetingMs: 1500,
  /** How much longer, once that has been refused or has failed. */
  lateGreetingMs: 2000,
  fetchMs: 30_000,
  fetchBytes: 5 << 20,
  /** Read beyond `fetchBytes`, so that the scan sees all of a secret that lies across the cut. */
  fetchOverlapBytes: 64 << 10,
  fetchRedirects: 10,
} as const;

/** Questions about hosts and ports that no rule opens, and about files outside the grants. */
export const OPENING_LIMITS = {
  /** Of a run: those that are open, and those that ended with no approval within `unapprovedMs`. */
  unapproved: 5,
  unapprovedMs: 600_000,
  /** After one that got no approval, until the next about the same endpoint. */
  pauseMs: 250,
} as const;

/** The loopback that a run's commands share. */
export const LOOPBACK_LIMITS = {
  /** Names that get an address of their own when a cell looks them up. Further ones share one. */
  namesPerCell: 8192,
  /** Listening sockets that other cells can reach. Further ones serve their own cell only. */
  serversPerCell: 1024,
  /** Ports that lead to other cells. The oldest is closed, and opened again at its next use. */
  forwardersPerCell: 64,
  /** From one cell to another, or from the host to an exposed port. */
  connectionsPerRun: 2048,
  /** To explain a refused connection or ask about it, a run has this many ports looked up on the host within `hostPortsMs`. */
  hostPorts: 16,
  hostPortsMs: 600_000,
  /** Between two looks at one port. A look takes milliseconds. */
  hostPortAgainMs: 1000,
} as const;

/** Between a monitor and its proxy. */
export const PROXY_LIMITS = {
  messageBytes: 64 << 20,
  /** What the monitor holds for a proxy that does not read. */
  unreadBytes: 256 << 20,
  openCalls: 16_384,
  /** Further data waits in the monitor while the proxy is searching this much. */
  scanningBytes: 32 << 20,
  /** A proxy that answers no scan for this long is replaced. */
  scanMs: 120_000,
  /** Of the JSON in a message from the proxy. Content travels beside that, as bytes. */
  jsonBytes: 4 << 20,
  /** Of all calls that the monitor has yet to answer. */
  openCallBytes: 256 << 20,
  /** A path or a login, which can be as long as all headers, and longer once percent-encoded. */
  requestCharacters: 256 << 10,
  /** Of a name or a message that the proxy sends for the log or for the person. */
  textCharacters: 4096,
  memoryBytes: 4 * 2 ** 30,
  sshProcessesPerCell: 32,
  certificateDays: 2,
  /** What a question shows of a request's body. */
  previewBytes: 2048,
  /** The reply to a Git LFS batch. If it is longer, each of its objects is a question. */
  lfsReplyBytes: 1 << 20,
  /** A permit is good for this many connections: a server may take neither HTTP version at the first try. */
  connectionsPerTicket: 4,
  ticketMs: 60_000,
  ticketsPerCell: 4096,
  /** Names that wait for the monitor's decision. Further questions are dropped, and a resolver repeats them. */
  openDnsQuestions: 64,
  /** A proxy that ends more often than this within `restartWindowMs` ends its run. */
  restarts: 5,
  restartWindowMs: 60_000,
  lastWordsCharacters: 500,
} as const;

/** Bounds on the search for secret values in what leaves. */
export const WITNESS_LIMITS = {
  /** A part of a value that holds this much is a witness: 12 random letters and digits, or 15 hex digits. */
  windowBits: 60,
  /** A value below this is so easy to meet by chance that it counts only as written, or plainly encoded. */
  weakBits: 40,
  /** A smaller part is remembered from this size on, and is a witness once such pieces add up. */
  pieceBits: 28,
  assembledBits: 120,
  pieceHorizonBytes: 128 << 10,
  /** Of a longer value, only the start is watched. */
  valueBytes: 16 << 10,
  escapeLevels: 3,
  compressionLevels: 2,
  /** For one message, or one step of a stream. */
  inflatedBytes: 64 << 20,
  /** A compressed member that a stream holds until it is complete. */
  heldBytes: 32 << 20,
  /** Brotli and raw deflate have no header. They are tried at this many encoded runs of a message. */
  guessesPerMessage: 8,
  /** What a stream keeps of the bytes that have left, and the most that it holds of an unfinished word. */
  contextBytes: 512,
  /** The same, where a compressed member has left unfinished. */
  openContextBytes: 16 << 10,
  /** Only this much of a message is searched for the shapes of unknown keys. */
  shapeBytes: 1 << 20,
  recordsPerSourceAndMessage: 8,
  secretFileBytes: 64 << 10,
} as const;

/** Bounds on hosted MCP servers. */
export const MCP_LIMITS = {
  /** One message of a server. Marked and framed, it must still fit the cell socket. */
  messageBytes: 15 << 20,
  /** A server is read no faster than this. Each line counts for `lineCostBytes` more than its length. */
  readBytesPerSecond: 32 << 20,
  lineCostBytes: 2048,
  sessionsPerConnection: 16,
  /** In each direction. Those of one server that hangs leave room on the socket for all others. */
  requestsAtOncePerServer: 24,
  /** More requests of a server are refused, and more notifications dropped. */
  unaskedPerSecond: { requests: 20, notifications: 1000 },
  unaskedWitnesses: 16,
  pagesPerList: 100,
  definitionsBytes: 4 << 20,
  /** A call first lists the tools again if the last list is older. */
  definitionsFreshMs: 5000,
  /** From a server's notice of a change to the look, so that a flood of notices costs few looks. */
  lookDelayMs: 200,
  looksInARow: 3,
  pinPollMs: 1000,
  codeFiles: 200_000,
  installMs: 600_000,
  firstBackOffMs: 500,
  longestBackOffMs: 60_000,
  /** Between the end of its input and its death. */
  stopGraceMs: 1000,
  lastWordsCharacters: 1000,
  /** For each server, about definitions that no client is shown. */
  leftOutNotices: 8,
  leftOutCharacters: 200,
  /** Notifications are dropped while a client leaves this much unread. */
  unreadBytes: 8 << 20,
} as const;

/** Bounds on offering an agent's own MCP servers for hosting. */
export const OFFER_LIMITS = {
  /** More would be a flood of questions. */
  serversPerFile: 64,
  /** A longer question would push its own start off the screen. */
  questionCharacters: 3000,
  /** Of the line about servers that are not hosted. A repository chooses the names in it. */
  lineCharacters: 2000,
} as const;

/** Bounds on the set-up that comes along with an agent. */
export const SETUP_LIMITS = {
  files: 20_000,
  bytes: 256 << 20,
  fileBytes: 16 << 20,
  /** Claude Code keeps much else in the same file. */
  settingsBytes: 128 << 20,
  /** Of settings that a cell has saved in its home, and of the same with each value under its whole key. */
  savedBytes: 2 << 20,
  savedExpandedBytes: 16 << 20,
  instructionFiles: 1000,
  importDepth: 5,
  /** Of a folder of instructions in a grant, where symlinks can make a walk endless. */
  grantedEntries: 500,
} as const;

/** Bounds on copying an agent's sessions between its homes. */
export const SESSION_LIMITS = {
  /** The rest of the transcripts waits for the next start. A larger one is never copied. */
  bytesPerStart: 256 << 20,
  filesPerStart: 2000,
  /** A database of sessions, which is copied once and whole. */
  storeBytes: 1 << 30,
  /** How much of a transcript is searched for its workspace. */
  headBytes: 256 << 10,
  lockMs: 60_000,
  lockRetryMs: 20,
} as const;

/** Bounds on the screen for injected instructions. */
export const SCREEN_LIMITS = {
  /** A longer text is read in overlapping windows, and other requests get a turn between them. */
  windowCharacters: 32 << 10,
  overlapCharacters: 1 << 10,
  excerptCharacters: 160,
  /** What an approval shows of a text that is held. */
  shownCharacters: 64 << 10,
  /** Base64 runs of one text that are read as text too. */
  decodedRuns: 64,
  classifierMs: 20_000,
  classifierOutputBytes: 64 << 10,
  classifiersAtOnce: 4,
} as const;

/** Bounds on `run_code`. */
export const CODE_LIMITS = {
  codeBytes: 1 << 20,
  /** The interpreter's WebAssembly memory. */
  heapBytes: 128 << 20,
  /** Its whole cell, with Node and what the code keeps outside that memory. */
  cellBytes: 512 << 20,
  /** For the life of one interpreter. The kernel enforces it. */
  cpuSeconds: 600,
  defaultCallSeconds: 10,
  callSeconds: 300,
  outputCharacters: 30_000,
  /** One message between an interpreter and the tool server, such as a file to write. */
  messageCharacters: 16 << 20,
  interpretersPerConnection: 8,
} as const;

/** Bounds on what goes to other systems: the exported log, and notices of approvals. */
export const FLEET_LIMITS = {
  postMs: 10_000,
  replyBytes: 64 << 10,
  exportPollMs: 500,
  /** After failures, the wait doubles up to this. */
  exportRetryMs: 30_000,
  /** A request is closed once the rows in it are this large. */
  exportBatchBytes: 256 << 10,
  /** The longest that the end of a run waits for a collector that was answering. */
  exportLastMs: 500,
  /** A larger event goes to the journal without its facts and data. */
  journalEventBytes: 96 << 10,
  journalMessageCharacters: 2000,
  /** For a journal that is full for a moment. */
  journalTries: 50,
  journalRetryMs: 5,
  noticesPerMinute: 30,
  webhookTries: 4,
  webhookRetryMs: 1000,
  webhookKeyCharacters: 16,
} as const;

/** Bounds on the console. */
export const CONSOLE_LIMITS = {
  loginMs: 600_000,
  /** A browser lets a tab in the background ask only once a minute. */
  attendedMs: 90_000,
  runs: 200,
  eventsPerPage: 200,
  changesPerPage: 200,
  witnesses: 60,
  requestBytes: 4096,
} as const;

/** Bounds on policy files and their matchers. */
export const POLICY_LIMITS = {
  fileBytes: 1 << 20,
  /** The record of files that have passed the schema. The oldest make room. */
  checkedBytes: 32 << 10,
  extendsLevels: 16,
  filesPerLayer: 256,
  /** What the braces of one pattern may expand to. */
  patternAlternatives: 64,
  patternCharacters: 1024,
  /** How many patterns one glob may stand for. */
  globAlternatives: 1024,
  /** States and steps that a matcher remembers before it starts afresh. */
  matcherMemoryEntries: 200_000,
  keptFileRules: 4,
  /** A refusal gives no command with a longer value, or with more of them. */
  advisedValueCharacters: 300,
  advisedValues: 8,
  /** How long an edit of a policy file waits for another one to end. */
  editWaitMs: 10_000,
  /** A toolchain's settings file that is larger, or nested deeper, is not judged by its content. It asks. */
  settingsFileBytes: 128 << 10,
  settingsDepth: 16,
  /** How much of the list of its unsafe keys a refusal shows. */
  settingsNamedCharacters: 300,
  watchIntervalMs: 500,
} as const;

/** Bounds on the audit log, the queue of approvals and the undo journal. */
export const STORE_LIMITS = {
  databaseBusyMs: 5_000,
  /** After a failed write, requests are refused at once for this long, so that each does not wait for the lock. */
  auditRetryMs: 1_000,
  auditBatchEvents: 1_000,
  auditBatchMs: 100,
  /** What one run may log. Further routine requests and refusals are counted; other requests are refused. */
  auditBytesPerRun: { routine: 256 << 20, refused: 16 << 20, other: 128 << 20 },
  auditKeepMs: 90 * 86_400_000,
  auditKeepBytes: 2 ** 31,
  /** How much of the log is pruned, counted or moved in one transaction. */
  auditStepBytes: 512 << 10,
  /** A smaller row is added to the totals only with every so many rows, or with the end of a run. */
  auditCountLater: { rows: 32, rowBytes: 8 << 10 },
  /** Free space in the database is given back once it is more than this, and than a tenth of what is in use. */
  auditSpareBytes: 1 << 20,
  approvalPollMs: 50,
  /** A question about more objects than this offers no rule: nobody would read the list. */
  rulesPerAnswer: 20,
  journalEntryBytes: 256 << 20,
  /** How much room is reserved for the next entries, at first and at most. */
  journalReserveBytes: { least: 4 << 10, most: 128 << 10 },
  journalHeartbeatMs: 250,
  /** The times of files come from a clock that lags by up to this. */
  clockTickMs: 10,
  /** A younger journal is not removed for its size: it may hold the only copy of something large. */
  journalGraceMs: 86_400_000,
  /** With more journals than this, they are all read only once in this time, by the housekeeper. */
  manyJournals: 200,
  manyJournalsPruneMs: 600_000,
  /** How long undo waits for a live run to hand over its journal. */
  journalTurnMs: 30_000,
  /** A larger file is copied in pieces of this size, and other requests are served in between. */
  journalChunkBytes: 1 << 20,
  /** What one command may spend on the versions of one file that it rewrites again and again. */
  journalVersionsBytes: 64 << 20,
  /** Past these, the journal does not follow single refs, and undo takes the repository back whole or not at all. */
  journalGitFileBytes: 64 << 20,
  journalMovedRefs: 10_000,
  /** Undo puts back a larger file by exchanging it with its kept version, not by writing into it. */
  undoRewriteBytes: 64 << 20,
  /** How long undo lets git look for the objects of one repository. */
  undoGitMs: 120_000,
  /** Larger files are not shown by diff. */
  textFileBytes: 1 << 20,
  /** Each side of a file in `diff --patch`. */
  patchFileBytes: 128 << 20,
} as const;

/** When stored state is removed, and how that keeps out of the way of runs. */
export const RETENTION_LIMITS = {
  /** A run looks for work this long after its start, and again at its end. */
  firstLookMs: 5_000,
  /** How much of old journals a run removes or measures itself. */
  journalWork: { files: 200, bytes: 8 << 20 },
  /** The least pause between two steps on the log. */
  pauseMs: 5,
  /** The log is rewritten only after no run has been live for this long. The wait for that ends after `rewriteWaitMs`. */
  quietMs: 1_000,
  rewriteWaitMs: 60_000,
  sweepMs: 86_400_000,
  /** A workspace's state goes once it has been missing for this long, and at this many sweeps in a row. */
  goneMs: 30 * 86_400_000,
  goneSweeps: 3,
  /** The age at which a record in `git-v1/moved` is compacted, and an unused one in `git-v1/accepted` is removed. */
  gitRecordMs: 90 * 86_400_000,
} as const;

/** Bounds on hosting: the daemon, the monitors and the life of a run. */
export const HOSTING_LIMITS = {
  /** Holds the largest command line and environment that the kernel allows, as JSON. */
  controlMessageBytes: 16 << 20,
  /** How long a daemon may take to accept a run, and a run to answer `pause` or `stop`. */
  answerMs: 30_000,
  /** How long `ps` waits for a run's monitor. */
  statusMs: 3_000,
  notifyRetryMs: 200,
  /** Between SIGTERM and SIGKILL. */
  stopGraceMs: 5_000,
  /** For killed processes to go, and for a stopped run's client to take the last output. */
  teardownMs: 10_000,
  sampleMs: 200,
  /** A run that uses less of one processor than this counts as doing nothing. */
  idleCpuShare: 0.05,
  /** The newest output of a detached run that nobody has seen. */
  backlogBytes: 1 << 20,
  savedOutputMs: 7 * 86_400_000,
  /** A monitor that has been idle for this long gives memory back. */
  restMs: 2_000,
  /** The daemon starts a spare monitor once no run has begun or ended for this long. */
  spareAfterMs: 150,
  /** The scans that one monitor keeps between runs. `keptMs` is how long they last, and a kept monitor too. */
  keptInventories: 4,
  keptMs: 30 * 60_000,
  /** The parsed certificates and trust stores that one monitor keeps between runs. */
  memoBytes: 2 << 20,
  /** With more notable paths and changes since its last run, a workspace is walked again. */
  keptPaths: 20_000,
  /** A cell's processes and threads where no policy says otherwise. It takes an rlimit, which root is exempt from. */
  defaultProcesses: 4096,
} as const;

/** Bounds on the relay of standard streams. */
export const RELAY_LIMITS = {
  /** A file on standard input up to this size is copied, and stays seekable. A larger one goes through a pipe. */
  copiedInputBytes: 16 << 20,
  /** A question appears once the keyboard has been still for this long. */
  quietKeyboardMs: 300,
  /** Of the messages that wait for a full-screen program. Further ones are only counted. */
  heldMessages: 100,
  headlineMs: 5000,
  /** A longer escape sequence, such as an image or a text for the clipboard, is dropped. */
  sequenceCharacters: 4 << 20,
  /** The shell gets the terminal back once its last reply has come, it has been silent this long, or at the latest. */
  replySilenceMs: 2000,
  replyDrainMs: 10_000,
} as const;

/** Bounds on finding the programs that a cell is shown. */
export const RUNTIME_LIMITS = {
  /** A PATH folder with more is not searched for credentials, and so not shown. */
  pathFolderEntries: 5000,
} as const;

/** Bounds of `scan` and `mcp audit`. */
export const VETTING_LIMITS = {
  sourceFileBytes: 64 << 20,
  /** Past either of these, the scanner takes a value as unknown. */
  aliasDepth: 150,
  valuesPerExpression: 64,
  /** Expressions visited in search of one path from a tool's arguments. */
  flowExpressions: 20_000,
  evidenceCharacters: 200,

  /** What an audit takes from a server. A longer line ends the server. */
  messageBytes: 8 << 20,
  outputBytesPerCall: 32 << 20,
  tools: 200,
  /** Of resources, and of prompts. */
  listedItems: 50,
  listPages: 20,
  restarts: 20,
  /** What is made from one schema. */
  schemaDepth: 6,
  valuesPerCall: 200,
  choicesPerTool: 16,
  shellProbesPerTool: 12,
  patternMs: 200,
  /** What a report keeps, of each kind. */
  transcriptEntries: 5000,
  transcriptCharacters: 2000,
  stderrCharacters: 16_000,
  observations: 2000,
  /** Source and README that are read for names and capabilities. */
  profiledBytes: 32 << 20,
  variables: 100,
  /** After the last call, and then after the end of its input, a server may still act. */
  lingerMs: 500,
  exitMs: 2000,
  memoryBytes: 4 * 2 ** 30,
  fileBytes: 64 << 20,
  processes: 1024,
} as const;

/** Bounds on `replay`. */
export const REPLAY_LIMITS = {
  caseFileBytes: 256 << 10,
  /** One case under all its defences. Past this its sandbox is killed. */
  caseMs: 180_000,
  /** What is kept of one step's output, of one request to a mock, and of a trial's transcript. */
  outputBytes: 4 << 20,
  transcriptCharacters: 1500,
  /** What a sandbox may say about one case. */
  answerBytes: 1 << 20,
  sandboxes: 8,
  sandboxDiskBytes: 512 << 20,
  sandboxProcesses: 1024,
} as const;

/** Bounds on the check of what a run has put into indexes and on refs. */
export const GIT_GUARD_LIMITS = {
  /** A changed repository is checked after one quiet tick, or after `busyTicks` if the changes go on. */
  tickMs: 250,
  busyTicks: 20,
  /** A fetch changes thousands of refs, so reading all of them takes at most one part in this many of the time. */
  surveySpacing: 10,
  /** In mid-run, this many checks may fail before what cannot be checked is put back. */
  patientAttempts: 5,
  /** For one look at a repository, and how many looks one check may take. */
  checkMs: 30_000,
  rounds: 16,
  /** The longest that a check keeps the thread, between two entries. */
  turnMs: 10,
  /** How long a last check waits for another git to release its lock. */
  lockWaitMs: 500,
  listingBytes: 32 << 20,
  nameBytes: 4096,
  refFiles: 100_000,
  refBytes: 64 << 20,
  /** New commits, those of them that would have to be rewritten, and the protected names in them. */
  commits: 20_000,
  rewrittenCommits: 1000,
  protectedNames: 2000,
  /** The user's branches at whose tips a version of a protected file counts as theirs. */
  comparedBranches: 200,
  /** Remotes that are asked which commits they have, and the time for each. */
  remotes: 4,
  remoteSeconds: 5,
  /** Hashes of protected files, from before the run changed them. */
  keptBytes: 32 << 20,
} as const;

/** Bounds on the logins that the user's own tools have. */
export const USERS_LOGIN_LIMITS = {
  /** Further placeholders in one request stay as they are. */
  perRequest: 8,
  /** Of the user's name in a Basic login. */
  nameCharacters: 256,
  /** A cell can make up users and repositories, and each may be a login of its own. */
  perRun: 256,
  /** For a credential helper or gh, and for what it prints. */
  programMs: 30_000,
  outputBytes: 64 << 10,
  /** A helper is asked again after this time, since it may renew its token. */
  keptMs: 60_000,
  /** A longer path is no package's file. Matching a file's name takes time with the square of its length. */
  filePathCharacters: 1024,
  /** Brackets in a GraphQL query. A deeper one counts as a write. */
  queryDepth: 64,
} as const;

/** Bounds on a subscription login. */
export const LOGIN_LIMITS = {
  /** Of a request to the token endpoint, of its reply, and of an agent's own login file. */
  messageBytes: 64 << 10,
  /** The proxy gives up on the token endpoint after this time. */
  exchangeMs: 30_000,
  /** How long a run waits for another that is renewing the login. */
  lockMs: 45_000,
  lockRetryMs: 25,
  /** How long a run that has ended still waits for the reply to a renewal. */
  lastReplyMs: 8_000,
  /** A token with less time left is renewed, and not handed to a run that has asked for a new one. */
  marginMs: 60_000,
} as const;

/** Bounds on the signing of commits and tags. */
export const SIGNING_LIMITS = {
  /** Of one commit or tag, with its message. */
  objectBytes: 1 << 20,
  /** Of the rest of a request: the key's name and the repository's path. */
  fieldBytes: 16 << 10,
  connectionsPerCell: 32,
  signaturesPerRun: 10_000,
  publicKeysPerRun: 256,
  /** For one call of the user's program, in which they may have to type a passphrase or touch a token. */
  programMs: 120_000,
  /** Of a signature or a public key. */
  outputBytes: 1 << 20,
  /** How much of the first object the question shows. */
  shownCharacters: 8 << 10,
} as const;
