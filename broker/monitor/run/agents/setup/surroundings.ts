import type { RawPath } from "../../../../../native/binding/raw-path.js";
import type { Cell } from "../../../context.js";
import type { HostFiles } from "./host-files.js";
import type { Places } from "./places.js";
import type { Snapshot } from "./snapshot.js";

/** What each step of gathering a set-up works with. */
export interface Surroundings {
  readonly requester: Cell;
  readonly sealed: boolean;
  readonly places: Places;
  /** What the definition lists besides instructions. */
  readonly notInstructions: readonly RawPath[];
  readonly host: HostFiles;
  readonly snapshot: Snapshot;
  /** Replaces `${NAME}` in a text of the agent's definition. */
  expand(text: string): string;
  /** Hides a file or folder of the project from the agent itself. Its commands still see it. */
  cover(path: RawPath): void;
  /** `detail` is a key of the file, or a reason. */
  leaveOut(path: RawPath, detail?: string): void;
}
