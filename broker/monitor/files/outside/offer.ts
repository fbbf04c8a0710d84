// Finds the host's file that a name outside the cell's view leads to, and whether a person may be asked about it.
import { SystemError, unless } from "../../../../native/binding/errno.js";
import { beneath, rawPath, type RawPath } from "../../../../native/binding/raw-path.js";
import { truePath } from "../../../../policy/language/true-path.js";
import type { Decision } from "../../../../policy/model/decision.js";
import { executionHazard, secretHazard, usersPlaces, type UsersPlaces } from "../../../../policy/tooling/hazards.js";
import { namesOf } from "../../../../policy/tooling/home-names.js";
import type { Cell } from "../../context.js";
import { existsIn, gitPlaces, isDotGit } from "../../git/places.js";
import { MODE } from "../change/change.js";
import { resolveFile, type HeldFile } from "../resolve.js";
import type { View } from "../view.js";
import { automountsIn } from "./automounts.js";
import { isOutside } from "./is-outside.js";

/** The kernel's files, and a cell's own. */
const NO_FILES_OF_THE_USER = /^\/(sys|dev|cellward)(\/|$)/;

export interface OutsideFile {
  /** Without an object if there is none, or if the user cannot reach it. */
  readonly file: HeldFile;
  /** Every entry that was looked up on the way. */
  readonly steps: readonly RawPath[];
}

export interface Offer {
  /** The policy's own rules that ask about a write there. */
  readonly asking: readonly Decision[];
  /** Why the host would execute the file, if it would. */
  readonly execution: string | undefined;
}

/** The whole host as a grant, so that a write there is journaled. */
export function hostView({ survey }: Cell): View {
  return { roots: survey.host.roots.map((root) => ({ ...root, kind: "grant" })) };
}

/** It does not fail for what it finds on the way, which would tell the cell what is there. The caller owns the file. */
export function holdOutside(cell: Cell, path: RawPath, isAutomount = automountsIn()): OutsideFile | undefined {
  const steps: RawPath[] = [];
  const trace = (step: RawPath): void => {
    if (isAutomount(step)) throw new SystemError("EXDEV");
    steps.push(step);
  };
  const file = unless(["ELOOP", "EXDEV"], () => resolveFile(hostView(cell), path, { follow: true, trace }));
  return file && { file, steps };
}

/** Undefined for a file that is never offered. */
export function offerOf(cell: Cell, { file, steps }: OutsideFile, writes: boolean): Offer | undefined {
  const { path } = file;
  const { files } = cell.policy;
  const beyondCeiling = files.outside?.ceiling?.at(path)[writes ? "write" : "read"].effect === "deny";
  if (!files.outside || beyondCeiling || !isOutside(cell, path) || isCommandsTmp(cell, path) || !isPlain(file))
    return undefined;

  // A step that leads on to the next one is a folder, whose rules hold for that next one too.
  const links = steps.filter((step, index) => !beneath(step, steps[index + 1] ?? path));
  // Read anew for each question, since the links may have changed.
  const places = usersPlaces(rawPath(cell.run.folders.home), cell.run.callerEnv);
  const known = [...namesOf(path, places.elsewhere), file.reachedAs, ...links];
  const names = [...new Set(known.flatMap((name) => cell.survey.aliases.namesOf(name)))];
  if (names.some((name) => files.at(name).hide ?? secretHazard(name, places))) return undefined;
  if (names.some((name) => NO_FILES_OF_THE_USER.test(name))) return undefined;
  const limits = names.flatMap((name) => files.at(name).writeLimits ?? []);
  if (limits.some(({ rule }) => rule.layer === "defaults" && rule.name.startsWith("cellward/"))) return undefined;
  if (!writes) return { asking: [], execution: undefined };

  const isDenied = limits.some(({ effect }) => effect === "deny");
  return isDenied || names.some((name) => belongsToGit(cell, name))
    ? undefined
    : { asking: limits, execution: executionOf(file, names, places) };
}

/** Another hard link may have any name, such as that of a key. */
function isPlain({ status }: HeldFile): boolean {
  if (!status || status.type === "directory") return true;
  return status.type === "file" && status.links === 1 && (status.mode & MODE.SET_ID) === 0;
}

/** A name in /tmp means the run's own to every command, so the host's file would be another than the one that is meant. */
function isCommandsTmp({ run }: Cell, path: RawPath): boolean {
  return beneath("/tmp" as RawPath, path) !== undefined && beneath(homeOf(run), path) === undefined;
}

const homeOf = ({ folders }: Cell["run"]): RawPath => truePath(rawPath(folders.home)).path;

/** Git's rules and its guard cover only the grants. */
function belongsToGit({ survey }: Cell, name: RawPath): boolean {
  const parts = name.split("/") as RawPath[];
  return parts.some(isDotGit) || gitPlaces(name, existsIn(survey.host)).length > 0;
}

function executionOf({ status }: HeldFile, names: readonly RawPath[], places: UsersPlaces): string | undefined {
  const isProgram = status?.type === "file" && (status.mode & MODE.EXECUTE) !== 0;
  return (
    names.map((name) => executionHazard(name, places)).find(Boolean) ?? (isProgram ? "it is a program" : undefined)
  );
}
