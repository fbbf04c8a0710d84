// Brings instructions, skills and other files along, and what they refer to.
import { readFileSync } from "node:fs";
import { CELL_HOME, type GeneratedFile, type Link } from "../../../../../cell-launcher/plan/spec.js";
import { namesIn, statusAt, within } from "../../../../../cell-launcher/spawn/runtime/exposure.js";
import {
  baseName,
  beneath,
  components,
  joinPath,
  parentPath,
  pathBytes,
  rawPath,
  type RawPath,
} from "../../../../../native/binding/raw-path.js";
import { truePath } from "../../../../../policy/language/true-path.js";
import type { SetupPart } from "../../../../../policy/model/agents.js";
import { SETUP_LIMITS } from "../../../../protocol/limits.js";
import { rootOf } from "../../../files/view.js";
import { SCRIPT } from "../../../servers/code.js";
import { markdownIn, namesGranted, readForModel } from "./granted-files.js";
import { isRepository, nameOf, PROSE } from "./host-files.js";
import { isOneInHome, type Place, Places } from "./places.js";
import { importsIn, pathsIn } from "./references.js";
import { inSetup, SETUP } from "./snapshot.js";
import type { Surroundings } from "./surroundings.js";

const textOf = (content: Uint8Array): string => Buffer.from(content).toString("latin1");
const isFile = (path: RawPath): boolean => statusAt(truePath(path).path)?.isFile() ?? false;
const isEmpty = (path: RawPath): boolean => !isFile(path) && namesIn(path).length === 0;

export class SetupFiles {
  readonly links: Link[] = [];
  /** The project's instructions for a sealed cell, and the user's where they have to be real files. */
  readonly generated: GeneratedFile[] = [];
  /** Whether the project has instructions for this agent. */
  hasGuidance = false;
  readonly #followed = new Set<RawPath>();

  constructor(private readonly around: Surroundings) {}

  async bring(part: SetupPart, found: Place): Promise<void> {
    const { sealed, host, leaveOut } = this.around;
    const place = found.owner === "above" ? { ...found, tree: host.treeAbove(found.host), isCollection: false } : found;
    const isInstructions = part.kind === "instructions";
    if (part.covered.length > 0) this.around.cover(place.host);
    if (part.kind === "unsupported" || (sealed && !part.passive))
      return part.unnamed.includes("*") || isEmpty(place.host) ? undefined : leaveOut(place.host);
    if (place.owner === "project" && !sealed && place.isMoved) return this.#linkToProject(place);
    if (place.owner === "project" && isInstructions && isFile(place.host)) this.hasGuidance = true;
    if (place.owner === "project" && !isInstructions) return sealed ? leaveOut(place.host) : undefined;
    if (place.owner === "above" && isInstructions && !isFile(place.host)) return leaveOut(place.host);
    const linked = this.links.length;
    if (!isInstructions) this.#copy(place);
    else if (place.owner === "project" || host.resolve(nameOf(place)).problem === "changeable")
      await this.#bringGranted(place, 0);
    else {
      // At its path outside, the user's own file would also be taken for that of a project above this one.
      const copied = this.#copy({ ...place, isMoved: true });
      if (copied) await this.#followCopied(place, copied, 0);
    }
    if (part.planted) this.#plant(this.links.splice(linked));
  }

  /** Where several folders of the project have a part of this name, each entry of those is linked. */
  async #linkToProject({ host, cell }: Place): Promise<void> {
    const [earlier] = this.links.filter(({ at }) => at === cell);
    if (!earlier && !this.links.some(({ at }) => parentPath(at) === cell)) {
      this.links.push({ at: cell, target: host });
      return;
    }
    if (earlier) this.links.splice(this.links.indexOf(earlier), 1);
    for (const folder of earlier ? [earlier.target, host] : [host]) {
      const names = await namesGranted(this.around.requester, folder);
      if (!names) this.around.leaveOut(folder);
      for (const name of names ?? []) this.links.push({ at: joinPath(cell, name), target: joinPath(folder, name) });
    }
  }

  /** Empties what an earlier run has planted, since the user may have removed it. */
  clear({ from }: SetupPart): void {
    const own = from.filter(isOneInHome);
    this.generated.push(...own.map((written) => ({ at: Places.inCell(written), content: "" })));
  }

  #plant(links: readonly Link[]): void {
    for (const link of links) {
      const inCopy = joinPath(this.around.snapshot.folder, beneath(SETUP, link.target) ?? "");
      const isPlanted = within(CELL_HOME, link.at) && statusAt(inCopy)?.isFile();
      if (isPlanted) this.generated.push({ at: link.at, content: readFileSync(pathBytes(inCopy)) });
      else this.links.push(link);
    }
  }

  /** Brings the scripts and instructions that a setting names. `base` is the folder of its file. */
  bringNamed(value: string, base: RawPath): void {
    const { places, leaveOut } = this.around;
    for (const path of pathsIn(value).map((written) => places.resolve(rawPath(written), base))) {
      const status = statusAt(truePath(path).path);
      if (!status?.isFile() || this.#isShown(path)) continue;
      // Any other text may be a key that a hook reads.
      const isProse = PROSE.test(path) && (path.endsWith(".md") || places.isAgents(path));
      if (isProse || SCRIPT.test(path) || status.mode & 0o100) this.#copy({ owner: "user", host: path, cell: path });
      else leaveOut(path);
    }
  }

  /** Whether the cell has it already, as a part of the system, of a grant or of the set-up. */
  #isShown(path: RawPath): boolean {
    const { requester, sealed } = this.around;
    const kind = rootOf(requester.view, truePath(path).path)?.kind;
    const isLinked = this.links.some(({ at }) => within(at, path));
    return isLinked || kind === "runtime" || (!sealed && rootOf(requester.view, path)?.kind === "grant");
  }

  #copy(place: Place): RawPath | undefined {
    const copied = this.around.snapshot.add(nameOf(place));
    if (copied) this.#link(place, copied);
    return copied;
  }

  /** It is found under the path that it has outside too, which settings and scripts often spell out. */
  #link({ host, cell, isMoved }: Place, copied: RawPath): void {
    const places = isMoved ? [cell] : [cell, host, ...this.around.places.inCellHome(host)];
    this.links.push(...places.map((at) => ({ at, target: inSetup(copied) })));
  }

  async #followCopied(place: Place, copied: RawPath, depth: number): Promise<void> {
    const inCopy = `${this.around.snapshot.folder}${copied}` as RawPath;
    const status = statusAt(inCopy);
    if (!status || this.#followed.has(copied)) return;
    this.#followed.add(copied);
    if (status.isFile()) return this.#followImports(place, copied, readFileSync(pathBytes(inCopy)), depth);
    const tree = place.tree ?? (isRepository(copied) ? copied : undefined);
    for (const name of status.isDirectory() ? namesIn(inCopy) : []) {
      const inner = { ...place, tree, host: joinPath(place.host, name), cell: joinPath(place.cell, name) };
      await this.#followCopied(inner, truePath(joinPath(copied, name)).path, depth);
    }
  }

  /** With its own tools an agent reads the project itself, but an import may lead out of it. */
  async #bringGranted(place: Place, depth: number): Promise<void> {
    const { requester, sealed, snapshot, leaveOut } = this.around;
    if (this.#followed.has(place.host)) return;
    this.#followed.add(place.host);
    const top = place.owner === "project" ? place.host : truePath(place.host).path;
    const names = await markdownIn(requester, top);
    if (!names && (sealed || place.owner !== "project")) leaveOut(place.host, "too many files");
    for (const name of names ?? []) {
      const file = { owner: "project", host: joinPath(top, name), cell: joinPath(place.cell, name) } as const;
      const content = await readForModel(requester, file.host).catch(() => undefined);
      if (!content) {
        leaveOut(joinPath(place.host, name));
        continue;
      }
      if (place.owner !== "project") this.links.push({ at: file.cell, target: snapshot.put(file.host, content) });
      else if (sealed) this.generated.push({ at: file.cell, content });
      await this.#followImports(file, file.host, content, depth);
    }
  }

  /** An agent may start a relative import from the file's name, or from where a symlink of that name leads. */
  async #followImports(from: Place, real: RawPath, content: Uint8Array, depth: number): Promise<void> {
    const { places, requester, leaveOut } = this.around;
    if (depth >= SETUP_LIMITS.importDepth) return;
    const bases = [...new Set([parentPath(from.host), parentPath(real)])];
    for (const written of importsIn(textOf(content)))
      for (const path of bases.map((base) => places.resolve(written as RawPath, base)).filter(isFile)) {
        const place = { owner: from.owner, host: path, cell: path, tree: from.tree };
        if (this.#followed.size > SETUP_LIMITS.instructionFiles) return leaveOut(from.host, "too many imports");
        if (this.#wouldUnseal(path)) leaveOut(path, "an import");
        else if (rootOf(requester.view, path)?.kind === "grant")
          await this.#bringGranted({ ...place, owner: "project" }, depth + 1);
        else if (!PROSE.test(path) || !this.#mayImport(from, path)) leaveOut(path, "an import");
        else if (this.around.host.resolve(nameOf(place)).problem === "changeable")
          await this.#bringGranted({ ...place, owner: "user", cell: places.inCellHome(path)[0] ?? path }, depth + 1);
        else {
          const copied = this.#copy(place);
          if (copied) await this.#followCopied(place, copied, depth + 1);
        }
      }
  }

  /** An imported file gets its own path in the cell, where the agent might take it for settings, a skill or a hook. */
  #wouldUnseal(path: RawPath): boolean {
    const { sealed, places, notInstructions } = this.around;
    const isDotted = components(beneath(places.workspace, path) ?? path).some((name) => name.startsWith("."));
    return sealed && (notInstructions.some((part) => within(part, path)) || (isDotted && !PROSE.test(path)));
  }

  /** A repository must not choose among the user's files, except those that they keep for the agent. */
  #mayImport({ owner, tree }: Place, path: RawPath): boolean {
    const { places } = this.around;
    if (!tree && (owner === "user" || owner === "organisation")) return true;
    const isForAgent = places.folders.slice(0, -1).some((folder) => beneath(folder.host, path) === baseName(path));
    const target = truePath(path).path;
    return isForAgent || (tree !== undefined && within(tree, target) && PROSE.test(target));
  }
}
