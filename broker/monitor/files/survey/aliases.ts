import { unless } from "../../../../native/binding/errno.js";
import { beneath, joinPath, parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { CellwardError } from "../../../protocol/errors.js";
import { LIMITS } from "../../../protocol/limits.js";
import { visiblePath } from "../../../protocol/visible.js";
import { lookUp, resolveFile } from "../resolve.js";
import type { View } from "../view.js";

/** The host reads whatever `path` leads to as if it were called `name`: a symlink, or a path in git's settings. */
export interface Alias {
  readonly path: RawPath;
  readonly name: RawPath;
  /** The file that declares the alias. The alias no longer applies once that is removed. */
  readonly declaredAt: RawPath;
}

interface Traced extends Alias {
  readonly target: RawPath;
  readonly steps: readonly RawPath[];
}

/** Where a path leads, whether or not that exists yet, and every entry that is looked up to get there. */
export function tracePath(view: View, path: RawPath): { target: RawPath; steps: RawPath[] } {
  const steps: RawPath[] = [];
  using end = unless(["ELOOP"], () => resolveFile(view, path, { follow: true, trace: (step) => steps.push(step) }));
  return { target: end?.path ?? path, steps };
}

/** The other names under which the host reaches a file, so that the rules for those names protect it too. */
export class Aliases {
  readonly #all = new Map<string, Traced>();
  readonly #byTarget = new Map<RawPath, Set<Traced>>();
  readonly #byStep = new Map<RawPath, Set<Traced>>();
  /** The last folder that was found to lie in no alias's target. */
  #plainFolder: RawPath | undefined;

  /** `view` is the whole host: it is the host's programs that follow these paths. Nothing is read through it. */
  constructor(private readonly view: View) {}

  /** Returns the target if the alias is new or its target has changed. */
  add(alias: Alias): RawPath | undefined {
    const key = `${alias.path}\0${alias.name}`;
    const old = this.#all.get(key);
    const traced = { ...alias, ...tracePath(this.view, alias.path) };
    this.#plainFolder = undefined;
    if (old) this.#index(old, "delete");
    this.#all.set(key, traced);
    this.#index(traced, "add");
    return old?.target === traced.target ? undefined : traced.target;
  }

  /** The aliases whose target would change if `path` became a symlink. */
  through(path: RawPath): Alias[] {
    return this.#stillDeclared(this.#byStep.get(path));
  }

  /** `path` itself, then its other names. */
  namesOf(path: RawPath): RawPath[] {
    return this.#mayHaveOtherNames(path) ? this.#allNamesOf(path) : [path];
  }

  #mayHaveOtherNames(path: RawPath): boolean {
    if (this.#all.size === 0) return false;
    if (this.#byTarget.has(path)) return true;
    const folder = parentPath(path);
    if (folder === this.#plainFolder) return false;
    for (let above = folder; above !== "/"; above = parentPath(above)) if (this.#byTarget.has(above)) return true;
    this.#plainFolder = folder;
    return false;
  }

  #allNamesOf(path: RawPath): RawPath[] {
    const found = [{ name: path, used: [] as Traced[] }];
    for (const { name, used } of found) {
      for (let above = name; above !== "/"; above = parentPath(above)) {
        for (const alias of this.#stillDeclared(this.#byTarget.get(above))) {
          const other = joinPath(alias.name, beneath(above, name) ?? "");
          if (!used.includes(alias) && !found.some((known) => known.name === other))
            found.push({ name: other, used: [...used, alias] });
        }
      }
      if (found.length > LIMITS.namesPerFile)
        throw new CellwardError("limit", `symlinks give ${visiblePath(path)} more than ${LIMITS.namesPerFile} names`);
    }
    return found.map(({ name }) => name);
  }

  #stillDeclared(aliases: ReadonlySet<Traced> | undefined): Traced[] {
    return [...(aliases ?? [])].filter(({ declaredAt }) => {
      try {
        using declaration = lookUp(this.view, declaredAt);
        return declaration?.object !== undefined;
      } catch {
        // The cell may have removed a folder's permissions to hide the declaration, so assume that it is still there.
        return true;
      }
    });
  }

  #index(alias: Traced, action: "add" | "delete"): void {
    const update = (index: Map<RawPath, Set<Traced>>, path: RawPath): void => {
      const aliases = index.get(path) ?? new Set();
      aliases[action](alias);
      index.set(path, aliases);
    };
    update(this.#byTarget, alias.target);
    for (const step of alias.steps) update(this.#byStep, step);
  }
}
