import type { ConfigEntry } from "../../../policy/git/config-syntax.js";
import type { Subject } from "../subject.js";

export interface Setting extends ConfigEntry {
  /** Those of the `includeIf` lines that lead to it. */
  readonly conditions: readonly string[];
  /** It is in a file of the repository, or in another that cells can write. */
  readonly isWritable: boolean;
}

/** What a run remembers about signing. All its cells share it, so that a person is asked once. */
export class SigningState {
  /** Of the system and global levels. */
  usersSettings: Setting[] | undefined;
  /** The signer that a person has approved, as `identityOf` gives it. */
  approved: string | undefined;
  /** The request to which a person has said no. */
  declined: Subject | undefined;
  /** Counts the questions that nobody answered in time. */
  expiredQuestions = 0;
  signatures = 0;
  /** By key id. */
  readonly publicKeys = new Map<string, Buffer>();
  #last: Promise<unknown> = Promise.resolve();

  /** Requests take turns: a later one finds the answer to an earlier one's question, and one program runs on the host. */
  inTurn<Result>(act: () => Result | Promise<Result>): Promise<Result> {
    const turn = this.#last.then(act);
    this.#last = turn.catch(() => undefined);
    return turn;
  }
}
