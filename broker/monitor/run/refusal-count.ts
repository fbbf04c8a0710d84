// What `--fail-on-refusal` counts, and the exit that follows.
import type { Exit } from "../../../cell-launcher/plan/spec.js";
import { grammarOf } from "../../../policy/programs/grammar.js";
import { SOMETHING_REFUSED } from "../../protocol/errors.js";
import type { AuditEvent } from "../audit/events.js";
import type { GitReport } from "../git/guard/context.js";

/** Leaves out the writes that git tries even when it only reads, and does well without. Nobody is shown those. */
export function isRefusal({ outcome, rule, subject }: AuditEvent): boolean {
  if (outcome !== "refused") return false;
  const tried = rule?.name === "programs/read-only" ? grammarOf("git")?.triesToWrite?.split(" ") : undefined;
  return !tried?.some((name) => subject.object.endsWith(name));
}

export class RefusalCount {
  #requests = 0;
  /** Data that the proxy stopped. The log has it as witnessed or noted. */
  #stopped = 0;

  onEvent(event: AuditEvent): void {
    if (isRefusal(event)) this.#requests++;
  }

  onStopped(): void {
    this.#stopped++;
  }

  /** Undefined if nothing was refused. The message holds nothing that a cell chose, so it may be shown in quarantine too. */
  judge(exit: Exit, git: GitReport): { exit: Exit; message: string } | undefined {
    const causes = [
      this.#requests > 0 && `${this.#requests} ${this.#requests === 1 ? "request was" : "requests were"} refused`,
      this.#stopped > 0 && "the witness detector stopped data on its way",
      git.removed.size > 0 && "files were taken out of commits or the index",
      git.remaining.size > 0 && "a commit holds a protected file that was not approved",
      git.unchecked.size > 0 && "a repository could not be checked",
    ].filter(Boolean);
    if (causes.length === 0) return undefined;
    const result = exit.code === 0 ? `exiting with ${SOMETHING_REFUSED}` : `the exit status stays ${exit.code}`;
    const message = `--fail-on-refusal: ${causes.join("; ")}; ${result}`;
    return { exit: exit.code === 0 ? { code: SOMETHING_REFUSED } : exit, message };
  }
}
