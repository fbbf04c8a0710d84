// Shows a cell its staged files at their places, so that it reads back what it wrote. Reads never reach the monitor, so
// each file is mounted over its path, in the cell alone. A mount needs a name to lie on. For a new file that is a socket
// node on the host: nothing can open it, and git passes over it.
import type { SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import { withoutCapabilities } from "../../../../native/binding/credentials.js";
import { sameObject } from "../../../../native/binding/status.js";
import type { Cell } from "../../context.js";
import { holding, submit } from "../../pipeline.js";
import { changeFiles } from "../change-files.js";
import { lookUp } from "../resolve.js";
import { isExposed } from "../survey/covered-cell.js";
import type { Entry } from "./entry.js";
import { canBeShown, mayBeHidden } from "./selection.js";

export class StagedMounts {
  constructor(
    private readonly cell: Cell,
    private readonly spawned: SpawnedCell,
  ) {}

  async show(entry: Entry): Promise<void> {
    const { cell } = this;
    const { path, file } = entry;
    if (!file || !withoutCapabilities(() => canBeShown(cell, path))) return;
    using found = lookUp(cell.view, path);
    if (found && !found.object) {
      await submit(cell, changeFiles, [{ kind: "reserve", file: found }]);
      using made = lookUp(cell.view, path);
      entry.placeholder = made?.status;
    }
    await this.spawned.replace(path, file.path);
    entry.mounted = file.status;
  }

  /** The cell sees the host's files again. */
  async withdraw(entries: readonly Entry[]): Promise<void> {
    for (const entry of entries) await this.removePlaceholder(entry);
    const mounts = entries.flatMap((entry) => {
      const { path: at, mounted } = entry;
      entry.mounted = undefined;
      // A mount goes by itself when the host replaces its name. One stays if the file beneath has become a secret.
      const stays = !mounted || !isExposed(this.spawned, at, mounted) || mayBeHidden(this.cell, at);
      return stays ? [] : [{ at, device: mounted.device, inode: mounted.inode }];
    });
    await this.spawned.restore(mounts);
  }

  /** `cell` stands in for a cell that has ended. */
  removePlaceholder(entry: Entry, cell = this.cell): unknown {
    const { path, placeholder } = entry;
    entry.placeholder = undefined;
    const file = placeholder && lookUp(cell.view, path);
    if (!file) return undefined;
    const isOurs = sameObject(file.status, placeholder);
    return holding(file, () => isOurs && submit(cell, changeFiles, [{ kind: "release", file }]));
  }
}
