// Gathers what an agent's definition lists of the user's, the project's and the organisation's set-up.
import type { GeneratedFile, Link } from "../../../../../cell-launcher/plan/spec.js";
import { statusAt } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import {
  baseName,
  beneath,
  joinPath,
  pathText,
  rawPath,
  type RawPath,
} from "../../../../../native/binding/raw-path.js";
import type { Agent, SetupPart } from "../../../../../policy/model/agents.js";
import { CellwardError } from "../../../../protocol/errors.js";
import { visible } from "../../../../protocol/visible.js";
import type { Cell, CommandSetup } from "../../../context.js";
import { truePath } from "../../../../../policy/language/true-path.js";
import { rootOf } from "../../../files/view.js";
import { setupFolder } from "../../private-folders.js";
import { SetupFiles } from "./files.js";
import { HostFiles } from "./host-files.js";
import { LeftOut } from "./left-out.js";
import { fittingLinks } from "./links.js";
import { type Given, valuesOf, withoutOption } from "./options.js";
import { isOneInHome, type Place, Places } from "./places.js";
import { removeSaved, savedLinks } from "./saved.js";
import { type OwnFiles, SetupSettings } from "./settings.js";
import { SETUP, Snapshot } from "./snapshot.js";

export interface SetupRequest {
  readonly name: string;
  readonly sealed: boolean;
  readonly args: readonly string[];
  expand(text: string): string;
}

type Shown = Pick<CommandSetup, "runtime" | "files" | "links">;

export interface Setup {
  /** The user's arguments and settings. An option whose settings have been merged into a file is gone. */
  readonly given: Given;
  /** Whether the project has instructions that the agent reads itself. */
  readonly hasGuidance: boolean;
  /** Names what did not come along. */
  readonly notice: string | undefined;
  /** What the agent's cell gets, given its definition's files and the host's folder of its home. */
  forAgent(own: OwnFiles, home: RawPath): Promise<Shown>;
  /** Hooks and the scripts of skills run with the commands. */
  forCommands(): Shown;
}

const COVER = "// Cellward hides this file from the agent, which would load code from it. A command can read it.\n{}\n";

const isOption = (written: string): boolean => written.startsWith("-");
const isInline = (value: string): boolean => value.trimStart().startsWith("{");

/** `${--option}` in an entry of `from` stands for each value of that option. */
function spellingsOf(written: string, args: readonly string[]): string[] {
  const [whole, option] = /\$\{(-[\w-]+)\}/.exec(written) ?? [];
  return whole && option ? valuesOf(option, args).map((value) => written.replace(whole, () => value)) : [written];
}

/** Where one entry of a part's `from` leads. */
function placesOf(part: SetupPart, written: string, places: Places, args: readonly string[]): Place[] {
  const named = (value: string): Place => {
    const host = places.resolve(rawPath(value), places.startFolder);
    if (part.kind === "settings" && !statusAt(host))
      throw new CellwardError("invalid", visible(`${written} names ${value}, which does not exist`));
    return { owner: beneath(places.workspace, host) === undefined ? "user" : "project", host, cell: host };
  };
  const found = isOption(written)
    ? valuesOf(written, args)
        .filter((value) => value !== "" && !isInline(value))
        .map(named)
    : spellingsOf(written, args).flatMap((spelling) => places.find(spelling));
  const { to } = part;
  if (to === undefined) return found;
  const inCell = (host: RawPath): RawPath =>
    to.endsWith("/") ? joinPath(Places.inCell(to.slice(0, -1)), baseName(host)) : Places.inCell(to);
  return found.map((place) => ({ ...place, cell: inCell(place.host), isMoved: true }));
}

export async function gatherSetup(requester: Cell, agent: Agent, request: SetupRequest): Promise<Setup> {
  const { run, policy, view } = requester;
  const { sealed, expand } = request;
  const places = new Places(rawPath(run.folders.home), run.workspace, run.startFolder, agent.moved, run.callerEnv);
  const parts = agent.setup.map((part) => ({
    part,
    found: part.from.flatMap((written) => placesOf(part, written, places, request.args)),
  }));
  const pathsExcept = (kind: SetupPart["kind"]): RawPath[] =>
    parts.flatMap(({ part, found }) => (part.kind === kind ? [] : found.map(({ host }) => host)));
  const [listed, notInstructions] = [pathsExcept("unsupported"), pathsExcept("instructions")];
  const leftOut = new LeftOut();
  const leaveOut = (path: RawPath, detail?: string): void => leftOut.add(pathText(places.shortName(path)), detail);
  const host = new HostFiles(policy, places, listed);
  const snapshot = new Snapshot(rawPath(setupFolder(run.folders, run.id)), host, run.witness, leaveOut);
  const covers: GeneratedFile[] = [];
  const cover = (path: RawPath): void => {
    const { path: at, exists } = truePath(path);
    if (!sealed && exists && rootOf(view, at)?.kind === "grant") covers.push({ at, content: COVER });
  };
  const around = { requester, sealed, places, notInstructions, host, snapshot, expand, cover, leaveOut };
  const [files, settings] = [new SetupFiles(around), new SetupSettings(around)];

  let { args } = request;
  for (const { part, found } of parts) {
    if (part.kind !== "settings") {
      if (part.planted) files.clear(part);
      for (const place of found) await files.bring(part, place);
      continue;
    }
    if (part.to !== undefined) settings.open(part, Places.inCell(part.to));
    else
      for (const written of part.from.flatMap((entry) => spellingsOf(entry, request.args)))
        if (isOneInHome(written)) settings.clear(Places.inCell(written));
    for (const place of found) await settings.bring(part, place);
    for (const written of part.from) {
      const variable = /^\$\{(\w+)\}$/.exec(written)?.[1];
      const values = isOption(written) ? valuesOf(written, args) : [(variable && run.callerEnv[variable]) ?? ""];
      const place = { owner: "user", host: rawPath(variable ?? written), cell: Places.inCell(part.to ?? "") } as const;
      for (const text of values.filter(isInline)) await settings.bring(part, place, text);
      if (isOption(written)) args = withoutOption(written, args);
    }
  }
  for (const [value, base] of settings.namingFiles) files.bringNamed(value, base);

  const runtime = snapshot.isEmpty ? [] : [snapshot.folder, ...snapshot.mounted];
  const linksBeside = (generated: readonly GeneratedFile[]): Link[] => {
    const roots = view.roots.filter(({ kind }) => kind !== "cell");
    const taken = [...roots.map(({ path }) => path), ...runtime, ...generated.map(({ at }) => at)];
    const toCopy = snapshot.isEmpty ? [] : [{ at: SETUP, target: snapshot.folder }];
    return [...toCopy, ...fittingLinks(files.links, taken, snapshot.folder)];
  };
  return {
    given: { args, settings: settings.written },
    hasGuidance: files.hasGuidance,
    notice: leftOut.line(request.name),
    async forAgent(own, home) {
      const generated = await settings.files({ ...own, files: [...own.files, ...files.generated, ...covers] }, home);
      const links = linksBeside(generated);
      // A run in another folder of the project has linked that folder's parts.
      const wanted = new Set(links.map(({ at }) => at));
      for (const { to } of agent.setup)
        for (const at of to?.endsWith("/") ? savedLinks(home, Places.inCell(to.slice(0, -1))) : [])
          if (!wanted.has(at)) removeSaved(home, at);
      return { runtime, files: generated, links };
    },
    forCommands: () => ({ runtime, files: [], links: linksBeside([]) }),
  };
}
