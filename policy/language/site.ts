// Where a policy is compiled: what its relative names mean, and what was found wrong on the way.
import { beneath, components, joinPath, pathText, type RawPath, rawPath } from "../../native/binding/raw-path.js";

import type { Pattern } from "../../broker/protocol/patterns/automaton.js";
import { hasWildcard } from "../../broker/protocol/patterns/wildcard.js";
import type { FileGrant } from "../model/files.js";
import type { LoadOptions } from "./layers.js";
import { parseFilePattern, parsePlace, segmentOf, type WrittenPath } from "./notation.js";
import type { PolicyFile } from "./policy-file.js";
import type { Problem } from "./problems.js";
import { type Entry, problemAt } from "./source.js";
import { type TruePath, truePath } from "./true-path.js";
import { writablePlaces } from "./writable.js";

export interface Site {
  readonly workspace: RawPath;
  readonly home: RawPath;
  /** For judging a file apart from this machine: what it names is taken to exist. */
  readonly assumesExistence?: boolean;
  readonly errors: Problem[];
  readonly warnings: Problem[];
  /**
   * Paths that grant access. They are checked for symlinks that a cell could have made, once all writable places are
   * known.
   */
  readonly relied: { readonly entry: Entry<unknown>; readonly location: TruePath }[];
}

export function newSite({ workspace, folders }: LoadOptions): Site {
  return { workspace, home: truePath(rawPath(folders.home)).path, errors: [], warnings: [], relied: [] };
}

const baseOf = (site: Site, { base }: WrittenPath): RawPath => (base === "root" ? rawPath("/") : site[base]);

export function absolutePath(site: Site, written: string): RawPath {
  const place = parsePlace(written);
  return joinPath(baseOf(site, place), rawPath(place.names.join("/")));
}

/** Resolves a path that grants access, and records it for `checkPlaces`. */
export function rely(site: Site, entry: Entry<unknown>, written: string): TruePath {
  const location = truePath(absolutePath(site, written));
  site.relied.push({ entry, location });
  return location;
}

/** Leaves out what is not there, with a warning: it could later be anything. */
export function existing(site: Site, entries: readonly Entry<string>[]): Entry<RawPath>[] {
  return entries.flatMap((entry) => {
    const { path, exists } = rely(site, entry, entry.value);
    if (!exists) site.warnings.push(problemAt(entry, `there is no ${pathText(path)}, so this has no effect`));
    return exists || site.assumesExistence ? [{ ...entry, value: path }] : [];
  });
}

/** The checks that need the full list of places that cells can write. */
export function checkPlaces(site: Site, grants: readonly FileGrant[], files: readonly PolicyFile[]): void {
  const writable = writablePlaces(site.workspace, grants);
  const redirectable = ({ links }: TruePath): string | undefined => {
    const link = links.find(writable.includes);
    return link && `it leads through the symlink ${pathText(link)}, which a cell could have made; give the true path`;
  };
  for (const { entry, location } of site.relied) {
    const cause = redirectable(location);
    if (cause) site.errors.push(problemAt(entry, cause));
  }
  for (const { file, location } of files) {
    const message = location && redirectable(location);
    if (message) site.errors.push({ file, message });
  }
  for (const { path, rule } of grants.filter(
    (grant) => grant.writable && beneath(grant.path, site.home) !== undefined,
  )) {
    const message = `${rule.name}: a write grant cannot be or contain the home folder; name a folder in it`;
    site.errors.push({ file: rule.file ?? pathText(path), line: rule.line, column: rule.column, message });
  }
}

export function literally(path: RawPath, anyCase = false): Pattern {
  return components(path).map((text) => ({ kind: "name", text, anyCase }));
}

/** The patterns of a rule that restricts, from each folder where its file's relative patterns start. */
export function restrictedBy(site: Site, { value, source }: Entry<string>): Pattern[] {
  const [first = site.workspace, ...others] = source.tops ?? [];
  // `..` names one particular neighbour of the workspace. From another top it would lead somewhere unrelated.
  const tops = /^[~/]|(^|\/)\.\.(\/|$)/.test(value) ? [first] : [first, ...others];
  return tops.flatMap((workspace) => patternsOf({ ...site, workspace }, value, true));
}

/** A relative pattern, from the top of each worktree that Claude Code keeps in the workspace. */
export function inWorktrees({ workspace }: Site, written: string, restricts: boolean): Pattern[] {
  const top = [...literally(joinPath(workspace, ".claude/worktrees"), restricts), segmentOf("*", restricts)];
  return parseFilePattern(written)
    .filter(({ base, names }) => base === "workspace" && names.length > 0 && !names.includes("..") && names[0] !== "**")
    .map(({ names }) => [...top, ...names.map((name) => segmentOf(name, restricts))]);
}

/** Decisions are on true paths. So a pattern that restricts also covers where its own symlinks lead. */
export function patternsOf(site: Site, written: string, restricts: boolean): Pattern[] {
  return parseFilePattern(written).flatMap((place) => {
    const fixed = place.names.some(hasWildcard) ? place.names.findIndex(hasWildcard) : place.names.length;
    const named = joinPath(baseOf(site, place), rawPath(place.names.slice(0, fixed).join("/")));
    const location = truePath(named);
    const plantable = !restricts && location.links.some((link) => link.startsWith(`${site.workspace}/`));
    const starts = new Set([...(place.names.includes("..") ? [] : [named]), ...(plantable ? [] : [location.path])]);
    const rest = place.names.slice(fixed).map((name) => segmentOf(name, restricts));
    return [...starts].map((start) => [...literally(start, restricts), ...rest]);
  });
}
