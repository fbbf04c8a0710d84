import type { Cover, PreparedMount, SpawnedCell } from "../../../../cell-launcher/plan/spec.js";
import { unless } from "../../../../native/binding/errno.js";
import { Owner } from "../../../../native/binding/owner.js";
import { parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import type { Status } from "../../../../native/binding/status.js";
import type { FileRules } from "../../../../policy/model/files.js";
import { CellwardError } from "../../../protocol/errors.js";
import { LIMITS } from "../../../protocol/limits.js";
import { lookUp, type HeldFile } from "../resolve.js";
import { GitSettings, type GlobalGitFile } from "../../git/cell-settings.js";
import { isExposed, isInView, type CoveredCell } from "./covered-cell.js";
import type { Survey } from "./survey.js";

interface CellToCover extends Omit<CoveredCell, "lay"> {
  /** Whether it reads the real content of lent files. */
  readonly borrows: boolean;
  readonly gitFile: GlobalGitFile;
}

type Audience = Pick<CellToCover, "shown" | "borrows">;

/** A cell's view, or a tree that is being prepared for it. */
interface Surface extends Audience {
  readonly mounts: Pick<SpawnedCell, "root" | "cover">;
  readonly laid: Map<RawPath, Cover>;
  readonly git?: GitSettings;
}

/** Keeps one cell's covers up to date until it is disposed. */
export interface CellCovers extends Disposable {
  /** A grant now overlaps these trees, which the cell has had all along. */
  include(trees: readonly RawPath[]): Promise<void>;
  /** Covers what is hidden in a new tree, and only then lets the cell see it. */
  reveal(tree: PreparedMount): Promise<void>;
}

const MAX_ROUNDS = 20;
const OWNER_MAY_USE = 0o600;

/**
 * Mounts a cover over everything that the cell must not see. Covers are mounted by path, and another cell may rename
 * folders meanwhile, so this repeats until a check through the cell's own root finds nothing exposed.
 */
async function layCovers(survey: Survey, rules: () => FileRules, surface: Surface): Promise<void> {
  const { mounts, laid, git } = surface;
  let coverUncheckable = true;
  for (let tries = 0; tries < MAX_ROUNDS; tries++) {
    const generation = survey.generation;
    // A new file is covered while it is still empty, and its decoy gets the keys afterwards.
    const isStale = ({ at, content, isLocked }: Cover): boolean => {
      const old = laid.get(at);
      return old !== undefined && (old.isLocked !== isLocked || Buffer.compare(old.content, content) !== 0);
    };
    const wanted = wantedCovers(survey, rules(), surface);
    git?.update([...wanted.map(({ at }) => at), ...survey.backups], survey);
    const exposed = wanted.filter(
      (cover) => isStale(cover) || (isExposed(mounts, cover.at, cover.status) ?? coverUncheckable),
    );
    if (exposed.length === 0) return;
    await mounts.cover(exposed);
    for (const cover of exposed) laid.set(cover.at, cover);
    survey.catchUp();
    coverUncheckable = survey.generation !== generation;
  }
  throw new CellwardError("unavailable", "hidden files keep changing, and cannot be covered");
}

/** The covers to mount while a work cell is built. This only saves time: `keepCovered` checks the result. */
export function firstDecoys(survey: Survey, rules: FileRules, audience: Audience): Cover[] {
  survey.catchUp();
  return wantedCovers(survey, rules, audience).filter(({ status }) => status?.type === "file");
}

/**
 * Settles when the covers are mounted. After that they are updated as the host changes files, and `failed` is called if
 * that fails.
 */
export async function keepCovered(
  survey: Survey,
  rules: () => FileRules,
  { spawned, shown: shownFirst, gitFile, borrows }: CellToCover,
  first: readonly Cover[],
  failed: (error: unknown) => void,
): Promise<CellCovers> {
  const shown = [...shownFirst];
  const laid = new Map(first.map((cover) => [cover.at, cover]));
  const view: Surface = { mounts: spawned, shown, borrows, laid, git: new GitSettings(spawned.root, gitFile) };
  let stopped = false;
  let latest = Promise.resolve();
  /** A round that has not begun yet will see every change so far, so later callers share it. */
  let waiting: Promise<void> | undefined;
  const round = (): Promise<void> =>
    (latest = waiting ??=
      latest.then(() => {
        waiting = undefined;
        return stopped ? undefined : layCovers(survey, rules, view);
      }));
  const fail = (error: unknown): void => (stopped ? undefined : failed(error));
  const lay = (): Promise<void> => round().catch(fail);

  using owner = new Owner();
  owner.defer(() => (stopped = true));
  owner.own(survey.onSuspect(lay));
  survey.catchUp();
  await round();
  let watch: Disposable | undefined;
  owner.defer(() => watch?.[Symbol.dispose]());
  const watchSaves = (trees: readonly RawPath[]): void => {
    for (const tree of trees) if (!shown.includes(tree)) shown.push(tree);
    if (shown.length > 0 && !stopped) watch ??= survey.exposures.watch({ spawned, shown, lay }, failed);
  };
  watchSaves([]);

  const coverAndReveal = async (tree: PreparedMount): Promise<void> => {
    const prepared: Surface = { mounts: tree, shown: [tree.at], borrows, laid: new Map() };
    survey.catchUp();
    await layCovers(survey, rules, prepared);
    // In the turn of the last check, so that a later save counts as one that the cell may have read.
    watchSaves([tree.at]);
    for (const [at, cover] of prepared.laid) if (!isInView({ shown: tree.carried }, at)) laid.set(at, cover);
    await tree.reveal().catch((error: unknown) => {
      // Carried mounts may be left where no later cover finds them.
      if (tree.carried.length > 0) fail(error);
      throw error;
    });
  };

  const kept = owner.move();
  return {
    include(trees) {
      watchSaves(trees);
      return lay();
    },
    async reveal(tree) {
      // No round may run while mounts move, since it would take a path that leads nowhere for one that is covered.
      const revealed = latest.then(() => coverAndReveal(tree));
      latest = revealed.catch(() => undefined);
      waiting = undefined;
      await Promise.all([revealed, lay()]);
    },
    [Symbol.dispose]: () => kept[Symbol.dispose](),
  };
}

type WantedCover = Cover & { readonly status: Status | undefined };

type CoverContent = Omit<Cover, "at">;
const EMPTY: CoverContent = { content: new Uint8Array() };
const LOCKED: CoverContent = { ...EMPTY, isLocked: true };

function wantedCovers(survey: Survey, rules: FileRules, audience: Audience): WantedCover[] {
  // The survey also has the grants that were taken back before this cell started, and those that it has not got yet.
  const suspects = [...survey.suspects].filter((path) => isInView(audience, path));
  const many = suspects.length > LIMITS.coveredFiles;
  const paths = new Set(suspects.map((path) => (many ? outermostHidden(rules, path) : path)));
  const { borrows } = audience;
  return [...paths].flatMap((at): WantedCover[] => {
    using file = unless(["EACCES"], () => lookUp(survey.view, at) ?? null);
    if (file === undefined) return [{ at, ...LOCKED, status: undefined }];
    const content = file?.status && (survey.suspects.has(at) ? coverFor(survey, rules, file, borrows) : EMPTY);
    if (!content) survey.suspects.delete(at);
    return content ? [{ at, ...content, status: file.status }] : [];
  });
}

function coverFor(survey: Survey, rules: FileRules, file: HeldFile, borrows: boolean): CoverContent | undefined {
  const { path, status } = file;
  if (!status || status.type === "symlink") return undefined;
  if (rules.at(path).read.effect === "deny" || survey.deniedElsewhere(file)) return LOCKED;
  if (status.type === "directory") return survey.opaque.has(path) ? EMPTY : undefined;
  if (status.type === "file") {
    const hidden = survey.hidden.of(file);
    // A lent file is covered too, by a copy: a cell then reads only values that the witness already watches.
    const lent = borrows && hidden?.loan ? survey.loans.handOut(path, hidden.loan) : undefined;
    return hidden && { content: lent ?? hidden.decoy, mode: (status.mode & 0o777) | OWNER_MAY_USE };
  }
  // A read-only mount does not keep a cell from a host's socket, FIFO or device.
  return survey.hidden.isOwn(status) ? undefined : LOCKED;
}

function outermostHidden(rules: FileRules, path: RawPath): RawPath {
  const anyFile = rules.at(parentPath(path)).child("\x01" as RawPath).hide;
  return anyFile && !anyFile.onlyIf && !anyFile.filesOnly && path !== "/"
    ? outermostHidden(rules, parentPath(path))
    : path;
}
