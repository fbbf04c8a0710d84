// Settings for git in a cell, so that it never takes a decoy for the user's file: an untracked one is ignored, and a
// tracked one keeps what the index has. A cell can override these settings. What enforces the rule is the monitor's
// check of the index and of new commits.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { HIDDEN_FROM_GIT } from "../../../cell-launcher/plan/spec.js";
import { makeDirectory, rename } from "../../../native/binding/change.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import { errnoOf, unless } from "../../../native/binding/errno.js";
import { O, openBeneath } from "../../../native/binding/open.js";
import { baseName, parentPath, type RawPath } from "../../../native/binding/raw-path.js";
import { gitValue } from "../../../policy/git/config-syntax.js";
import type { Survey } from "../files/survey/survey.js";

/** The text of the user's global file for one repository. Git takes only one of each kind, so ours starts with it. */
export type GlobalGitFile = (name: "ignore" | "attributes", gitDir: RawPath) => string;

const FOLDER = parentPath(HIDDEN_FROM_GIT);
/**
 * The content that git stores if it is told to add an untracked hidden file. The monitor removes that index entry
 * again.
 */
export const NOT_STORED = "Cellward keeps this file from git.";
const STAGED = 'git cat-file blob ":0:$1" 2>/dev/null';
const EXPLAIN = 'echo "cellward: $1 is hidden, so git in a cell cannot store it" >&2';
const CLEAN = {
  cellward: `${EXPLAIN}; ${STAGED} || printf "${NOT_STORED}"`,
  // For files that a policy hides although git tracks them. They are mostly unchanged, and every `git status` would
  // print the message.
  "cellward-quiet": `${STAGED} || { ${EXPLAIN}; printf "${NOT_STORED}"; }`,
};
const FILTERS = Object.entries(CLEAN).map(
  ([name, script]) =>
    `[filter "${name}"]\n\tclean = ${gitValue(`keep() { ${script}; }; keep %f`)}\n\tsmudge = cat\n\trequired = true\n`,
);

/** A pattern that matches this path, and is one word on one line. */
function literal(path: string): string {
  return path.replace(/[\\*?[]/g, "\\$&").replace(/[\t-\r ]/g, (space) => (space === " " ? "[[:space:]]" : "?"));
}

/** By name in the folder. Patterns start at the top of a work tree, so each repository has files of its own. */
function settingsFiles(
  covered: readonly RawPath[],
  { repositories, hidden }: Survey,
  users: GlobalGitFile,
): Map<string, string> {
  const quiet = repositories.byGitDir(hidden.hiddenEvenIfTracked());
  const files = new Map<string, string>();
  let includes = "";
  for (const [number, [gitDir, names]] of [...repositories.byGitDir(covered)].entries()) {
    const lines = (some: readonly RawPath[], attribute = ""): string =>
      some.map((name) => `/${literal(name)}${attribute}\n`).join("");
    const core = `[core]\n\texcludesFile = ${FOLDER}/${number}.ignore\n\tattributesFile = ${FOLDER}/${number}.attributes\n`;
    files.set(`${number}.ignore`, `${users("ignore", gitDir)}\n${lines(names)}`);
    files.set(
      `${number}.attributes`,
      `${users("attributes", gitDir)}\n` +
        lines(names, " filter=cellward") +
        lines(quiet.get(gitDir) ?? [], " filter=cellward-quiet"),
    );
    files.set(`${number}.config`, core + FILTERS.join(""));
    includes += `[includeIf ${gitValue(`gitdir:${literal(gitDir)}`)}]\n\tpath = ${number}.config\n`;
  }
  return files.set(baseName(HIDDEN_FROM_GIT), includes);
}

export class GitSettings {
  readonly #written = new Map<string, string>();

  constructor(
    private readonly cellRoot: Descriptor,
    private readonly users: GlobalGitFile,
  ) {}

  update(covered: readonly RawPath[], survey: Survey): void {
    const files = [...settingsFiles(covered, survey, this.users)];
    const changed = files.filter(([name, text]) => text !== (this.#written.get(name) ?? ""));
    if (changed.length === 0) return;
    try {
      using folder = this.#holdFolder();
      for (const [name, text] of changed) {
        replaceFile(folder, name as RawPath, text);
        this.#written.set(name, text);
      }
    } catch (error) {
      // The folder is the cell's own. A cell that fills or locks it only loses these settings.
      if (errnoOf(error) === undefined) throw error;
    }
  }

  #holdFolder(): Descriptor {
    using parent = openBeneath(this.cellRoot, parentPath(FOLDER).slice(1), O.PATH | O.DIRECTORY);
    unless(["EEXIST"], () => makeDirectory({ parent, name: baseName(FOLDER) }, 0o700));
    return openBeneath(parent, baseName(FOLDER), O.PATH | O.DIRECTORY);
  }
}

/** Writes a new file and renames it, so that the monitor never opens something that the cell has put there. */
function replaceFile(parent: Descriptor, name: RawPath, text: string): void {
  const draft = randomUUID() as RawPath;
  using file = openBeneath(parent, draft, O.WRONLY | O.CREAT | O.EXCL, 0o600);
  writeFileSync(file.fd, text, "latin1");
  rename({ parent, name: draft }, { parent, name });
}
