import type { Policy } from "../../../policy/model/policy.js";
import type { Environment, Folders } from "../../protocol/folders.js";

/** Where a request was refused. Any `Cell` is one. */
export interface RemedySite {
  readonly label?: string;
  /** The cell's own, which may be narrower than the run's. */
  readonly policy?: Policy;
  readonly run: {
    readonly folders: Folders;
    readonly callerEnv: Environment;
    readonly policy: Policy;
    readonly policyFile?: string;
    readonly isThrowaway?: boolean;
    readonly witness: { scrub(text: string): string };
  };
}
