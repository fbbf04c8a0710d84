// Builds an agent's settings files from the organisation's, the user's, the project's and its definition's.
import type { GeneratedFile } from "../../../../../cell-launcher/plan/spec.js";
import { parentPath, pathText, type RawPath } from "../../../../../native/binding/raw-path.js";
import { truePath } from "../../../../../policy/language/true-path.js";
import type { SetupPart } from "../../../../../policy/model/agents.js";
import { CellwardError } from "../../../../protocol/errors.js";
import { SETUP_LIMITS } from "../../../../protocol/limits.js";
import { visible } from "../../../../protocol/visible.js";
import * as documents from "./documents.js";
import type { Key, Table } from "./documents.js";
import { readGranted } from "./granted-files.js";
import { HostFiles, nameOf } from "./host-files.js";
import type { Place } from "./places.js";
import { readSaved, removeSaved } from "./saved.js";
import { settingsWithoutSecrets } from "./secrets.js";
import type { Surroundings } from "./surroundings.js";
import { unenforcedRules } from "./unenforced.js";

const { isTable, mapTexts, merge, split, textsIn, typeClashes, valuesAt } = documents;
const EVERY_KEY: readonly Key[] = [["*"]];

/** The files of the agent's definition. */
export interface OwnFiles {
  readonly files: readonly GeneratedFile[];
  /** Their texts by path, for each table of the definition that applies, in order. */
  readonly layers: readonly Readonly<Record<string, string>>[];
  expand(text: string): string;
}

interface Target {
  document: Table;
  defaults?: string;
  readonly joined: Key[];
  readonly kept: Key[];
}

/** A setting that is off or empty is not missed. */
function isSet(value: unknown): boolean {
  return isTable(value) || Array.isArray(value) ? Object.values(value).some(isSet) : Boolean(value);
}

export class SetupSettings {
  /** As they were written, by the name of their file. */
  readonly written: [name: string, document: Table][] = [];
  /** Values that may name files, each with the folder that a relative path starts from. */
  readonly namingFiles: [value: string, base: RawPath][] = [];
  readonly #targets = new Map<RawPath, Target>();
  readonly #cleared: RawPath[] = [];

  constructor(private readonly around: Surroundings) {}

  #keys(written: readonly string[]): Key[] {
    return written.map((key) => key.split(".").map(this.around.expand));
  }

  /** A place is written even if nothing comes to it, so that no copy from an earlier run stays in a home. */
  open(part: SetupPart, at: RawPath): Target {
    const target = this.#targets.get(at) ?? { document: {}, joined: [], kept: [] };
    target.joined.push(...this.#keys(part.joined));
    target.kept.push(...this.#keys(part.kept));
    target.defaults ??= part.defaults;
    this.#targets.set(at, target);
    return target;
  }

  /** Removes the copy that an earlier run has left at this place, unless something comes to it now. */
  clear(at: RawPath): void {
    this.#cleared.push(at);
  }

  /** `inline` is the text of settings that were given in an option. */
  async bring(part: SetupPart, place: Place, inline?: string): Promise<void> {
    const { requester, sealed, host, places, leaveOut } = this.around;
    const name = pathText(places.shortName(place.host));
    const target = place.owner === "project" || inline ? undefined : host.resolve(nameOf(place));
    if (target?.problem === "missing") return;
    const isChangeable = target?.problem === "changeable";
    const content = inline ?? (await this.#read(place, target?.path, isChangeable));
    let written: Table;
    try {
      const unreadable = `the agent's settings in ${name} cannot be read, or lie where they should not`;
      if (!content) throw new CellwardError("invalid", visible(unreadable));
      written = await documents.parseUsersSettings(name, content);
    } catch (error) {
      // The agent would pass over this one too. Any other may hold guards, so it does not start without it.
      if (place.owner === "project" && !place.isMoved) return leaveOut(place.host, "cannot be read");
      throw error;
    }
    this.written.push([name, written]);

    if ([...valuesAt(written, this.#keys(part.covered))].some(([, value]) => isSet(value)))
      this.around.cover(place.host);

    const isPassive = (sealed && !part.passive) || isChangeable;
    const chosen = this.#choose(part, place, written, isPassive);
    const servers = requester.policy.mcp.map((server) => server.name);
    for (const rule of unenforcedRules(part, chosen, sealed, servers)) leaveOut(place.host, rule);
    // The agent reads this one itself. Its definition overrides the keys that stay out.
    if (place.owner === "project" && !sealed && !place.isMoved) return;
    if (Object.keys(chosen).length === 0) return;
    const { document, keys } = settingsWithoutSecrets(
      requester.run.witness,
      place.host,
      chosen,
      this.#keys(part.rules),
    );
    for (const key of keys) leaveOut(place.host, key || "a secret");
    if (place.owner !== "project" && !isChangeable)
      for (const [, value] of valuesAt(document, this.#keys(part.paths)))
        this.namingFiles.push(...textsIn(value).map((text): [string, RawPath] => [text, parentPath(place.host)]));

    const into = this.open(part, place.cell);
    const added = this.#forCell(part, place, document);
    const clashes = place.owner === "project" ? typeClashes(into.document, added, into.joined) : [];
    for (const key of clashes) leaveOut(place.host, key.join("."));
    into.document = merge(into.document, split(added, clashes).rest, into.joined);
  }

  async #read(place: Place, path: RawPath | undefined, isChangeable: boolean): Promise<Uint8Array | undefined> {
    const { requester } = this.around;
    if (place.owner === "project") return readGranted(requester, place.host);
    return isChangeable
      ? readGranted(requester, truePath(place.host).path)
      : path && HostFiles.read(path, SETUP_LIMITS.settingsBytes);
  }

  /** Gives the keys that come along, and names the others. */
  #choose(part: SetupPart, place: Place, written: Table, isPassive: boolean): Table {
    const { sealed, leaveOut } = this.around;
    const nameKeys = (dropped: Table, keys: (named: Table) => readonly Key[]): void => {
      const named = split(dropped, this.#keys(part.unnamed)).rest;
      for (const key of keys(named))
        if ([...valuesAt(named, [key])].some(([, value]) => isSet(value))) leaveOut(place.host, key.join("."));
    };
    const unwanted = this.#keys([...part.without, ...(sealed ? part.sealedWithout : [])]);
    const parts = split(written, unwanted);
    nameKeys(parts.matched, (named) => [...valuesAt(named, unwanted)].map(([key]) => key));
    let chosen = parts.rest;
    for (const wanted of [part.only && this.#keys(part.only), isPassive && this.#keys(part.passiveKeys)]) {
      const { matched, rest, restKeys } = split(chosen, wanted || EVERY_KEY);
      nameKeys(rest, () => restKeys);
      chosen = matched;
    }
    return chosen;
  }

  /** Mends the paths that mean something else in a cell, where the home is another. */
  #forCell(part: SetupPart, place: Place, document: Table): Table {
    const { home, startFolder, folders } = this.around.places;
    const base = pathText(place.base ?? startFolder);
    const fromProject = (text: string): string =>
      /^[^\s/~:{]+(?:\/\S*)?$/.test(text) ? `${base}/${text}` : text.replace(/(?<![\w./])\.\//g, () => `${base}/`);
    const fromUser = (text: string): string => {
      const { host, cell } = folders.slice(0, -1).find((folder) => text.startsWith(`${pathText(folder.host)}/`)) ?? {};
      return host && cell ? pathText(cell) + text.slice(pathText(host).length) : text;
    };
    const { matched, rest } = split(document, this.#keys(part.relocated));
    const relocated =
      place.owner === "project" ? mapTexts(matched, fromProject) : mapTexts(matched, fromUser, fromUser);
    const rules = split(document, this.#keys(part.homeRules)).matched;
    const twins = mapTexts(rules, (rule) => rule.replace("(~/", () => `(/${pathText(home)}/`));
    const mended = Object.keys(matched).length > 0 ? merge(rest, relocated, []) : document;
    return merge(mended, twins, EVERY_KEY);
  }

  /** The definition's own `files` override the settings in their place. `home` is the host's folder of the agent's. */
  async files(own: OwnFiles, home: RawPath): Promise<GeneratedFile[]> {
    const files = new Map(own.files.map((file) => [file.at, file]));
    for (const at of this.#cleared) if (!this.#targets.has(at)) removeSaved(home, at);
    for (const [at, { document, defaults = "", joined, kept }] of this.#targets) {
      const name = pathText(at);
      const saved = kept.length > 0 ? await readSaved(home, at) : {};
      const base = mapTexts(await documents.parseDocument(name, defaults), own.expand);
      let whole = [split(saved, kept).matched, document].reduce((all, one) => merge(all, one, []), base);
      for (const text of own.layers.flatMap((layer) => layer[name] ?? []))
        whole = merge(whole, await documents.parseDocument(name, text), joined);
      files.set(at, { at, content: documents.formatDocument(name, whole) });
    }
    return [...files.values()];
  }
}
