// The one line that names what did not come along.
import { visible } from "../../../../protocol/visible.js";

const MOST_NAMES = 12;
const MOST_KEYS = 8;

function some(names: Iterable<string>, most: number): string {
  const all = [...names];
  return all.slice(0, most).join(", ") + (all.length > most ? ` and ${all.length - most} more` : "");
}

export class LeftOut {
  readonly #details = new Map<string, Set<string>>();

  /** `detail` is a key of the file, or a reason. */
  add(name: string, detail?: string): void {
    const details = this.#details.get(name) ?? new Set();
    if (detail !== undefined) details.add(detail);
    this.#details.set(name, details);
  }

  /** Undefined if everything came. */
  line(agent: string): string | undefined {
    const names = [...this.#details].map(([name, details]) =>
      details.size > 0 ? `${name} (${some(details, MOST_KEYS)})` : name,
    );
    return names.length > 0 ? visible(`${agent} starts without: ${some(names, MOST_NAMES)}`) : undefined;
  }
}
