// Runs git for the guard. Git obeys the repository's config and parses files that a cell wrote, so it runs in a cell.
import { rawPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { readOnly } from "../../../../policy/decide/narrow.js";
import { builtIn } from "../../../../policy/model/decision.js";
import type { Policy } from "../../../../policy/model/policy.js";
import type { Cell, Launchable } from "../../context.js";
import { NEVER_ASKS, type Operation } from "../../operation.js";
import { submit } from "../../pipeline.js";
import { startPiped } from "../../programs/piped.js";
import { resolveExecutable } from "../../programs/resolve.js";
import { CellwardError } from "../../../protocol/errors.js";
import { GIT_GUARD_LIMITS } from "../../../protocol/limits.js";
import { SYSTEM_PATH } from "../../../protocol/system-path.js";
import type { Check } from "./context.js";

/**
 * Turns off hooks, the network, and every feature that lets a repository show a different history than its objects
 * record: replace refs, grafts and the commit graph. The scripts use only plumbing commands.
 */
const PRELUDE = `set -e
export PATH="$1" GIT_DIR="$2" GIT_GRAFT_FILE=/dev/null/none GIT_ALLOW_PROTOCOL=none GIT_NO_LAZY_FETCH=1
export GIT_LITERAL_PATHSPECS=1 GIT_TERMINAL_PROMPT=0 GIT_INDEX_FILE=/tmp/no-index
shift 2
git() {
  command git --no-replace-objects -c core.commitGraph=false -c core.fsmonitor=false -c core.hooksPath=/dev/null "$@"
}`;

const OWN_GIT = builtIn("allow", "programs/git-guard", "Cellward reads the repository with it.");

/** The policy's program rules are meant for what an agent starts. A narrow allowlist must not stop the guard's git. */
const ANY_PROGRAM: Policy["programs"] = {
  decide: () => OWN_GIT,
  names: [],
  forbidden: [],
  pinned: false,
  restricts: false,
};

export interface GitCall {
  /** A fixed shell script. Text from a repository must be passed only as `args` or `input`. */
  readonly script: string;
  readonly args?: readonly string[];
  readonly input?: string;
  /** By default the common directory. */
  readonly gitDir?: RawPath;
  /** By default the cell can neither write nor reach the network. */
  readonly rights?: (policy: Policy) => Partial<Policy>;
}

/** The repository in which git runs, and in whose name. */
export interface GitPlace extends Pick<Check, "cell" | "commonDir" | "deadline"> {
  readonly state: Pick<Check["state"], "shared">;
}

interface Script {
  readonly check: GitPlace;
  readonly call: GitCall;
}

const ROOT_FOLDER = "/" as RawPath;

/** The start is not logged. If git writes or connects, that is a request of its own. */
const startGit: Operation<Script, Script & Launchable & Disposable, Awaited<ReturnType<typeof startPiped>>> = {
  staysInCell: true,
  resolve(cell, request) {
    const { script, args = [], gitDir = request.check.commonDir } = request.call;
    const words = ["sh", "-c", `${PRELUDE}\n${script}`, "sh"].map(rawPath);
    const argv = [...words, searchPathOf(cell), gitDir, ...(args as RawPath[])];
    const shell = resolveExecutable(cell.view, SYSTEM_PATH, ROOT_FOLDER, argv);
    return { ...request, executable: shell.executable, [Symbol.dispose]: () => shell[Symbol.dispose]() };
  },
  decide: () => OWN_GIT,
  describe: () => ({ kind: "program", verb: "run", object: "git" }),
  ...NEVER_ASKS,
  perform: (cell, held) =>
    startPiped(held.check.state.shared, held, {
      kind: "work",
      label: cell.label,
      cwd: ROOT_FOLDER,
      until: held.check.deadline,
      narrow: () => ({
        ...readOnly(cell.policy),
        env: { ...cell.policy.env, pass: [], set: {} },
        mcp: [],
        programs: ANY_PROGRAM,
        ...held.call.rights?.(cell.policy),
      }),
      onRefusal: () => undefined,
    }),
};

/** Returns the script's output. All text, in and out, is Latin-1: one character for each byte. */
export async function runGit(check: GitPlace, call: GitCall): Promise<string> {
  const { cell, deadline } = check;
  const { input = "" } = call;
  const git = await submit(cell, startGit, { check, call });
  let output = "";
  git.output.setEncoding("latin1").on("data", (text: string) => {
    if ((output += text).length > GIT_GUARD_LIMITS.listingBytes) git.kill();
  });
  git.input.end(input, "latin1");
  const { code, lastWords } = await git.over;
  deadline.throwIfAborted();
  if (output.length > GIT_GUARD_LIMITS.listingBytes)
    throw new CellwardError("limit", `git lists more than ${GIT_GUARD_LIMITS.listingBytes >> 20} MiB`);
  if (code !== 0) throw new CellwardError("unavailable", `git failed: ${lastWords.split("\n").at(-1) || code}`);
  return output;
}

/**
 * The system's folders, then the user's PATH, for a git from Homebrew or conda. Omits folders that a cell can write.
 */
function searchPathOf(cell: Cell): RawPath {
  const folders = cell.run.searchPath.split(":") as RawPath[];
  const fixed = folders.filter((folder) => folder.startsWith("/") && !cell.policy.writable.reach(folder));
  return [SYSTEM_PATH, ...fixed].join(":") as RawPath;
}

export function asLines(items: Iterable<string>): string {
  return [...items].map((item) => `${item}\n`).join("");
}
