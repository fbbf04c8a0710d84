import type { CellSpec, SpawnedCell } from "../../../cell-launcher/plan/spec.js";
import type { Descriptor } from "../../../native/binding/descriptor.js";
import type { RawPath } from "../../../native/binding/raw-path.js";
import type { ConfigEntry } from "../../../policy/git/config-syntax.js";
import type { Cell, CellRequest } from "../context.js";
import type { Refusal } from "../refusal.js";
import type { CellSettings } from "../settings/settings.js";

/** A way out of a cell. It turns what the cell does into requests for the pipeline, and decides nothing itself. */
export type Gate = (cell: Cell, request: CellRequest, settings: CellSettings) => Opening | Promise<Opening>;

/** What a gate needs inside the cell, and how it serves the cell once the sandbox is set up. */
export interface Opening extends Partial<Pick<CellSpec, "env" | "files" | "links" | "shared" | "listeners" | "traps">> {
  /** Files of the host, mounted at another path. */
  readonly programs?: readonly { readonly from: RawPath; readonly at: RawPath }[];
  /** Git's settings. They come after the user's own. */
  readonly gitConfig?: readonly ConfigEntry[];
  /** Hears of each refusal of the cell. */
  onRefusal?(refusal: Refusal): void;
  /** `listeners` are this gate's own, in the order it asked for. The result is disposed of when the cell ends. */
  serve(spawned: SpawnedCell, listeners: readonly Descriptor[], env: CellSpec["env"]): Disposable;
}
