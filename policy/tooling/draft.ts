// A policy file while additions are made to it.
import { existsSync, readFileSync } from "node:fs";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { sha256 } from "../../broker/protocol/digest.js";
import { CellwardError } from "../../broker/protocol/errors.js";
import { POLICY_LIMITS } from "../../broker/protocol/limits.js";
import { visible } from "../../broker/protocol/visible.js";
import { rawPath } from "../../native/binding/raw-path.js";
import { type LayerFiles, layerPaths, type LoadOptions, readLayerFiles } from "../language/layers.js";
import { compileLayers } from "../language/load.js";
import { parseDocument } from "../language/parse.js";
import { type PolicyFile } from "../language/policy-file.js";
import { truePath } from "../language/true-path.js";
import { isTrusted, trust } from "../language/trust.js";
import type { Policy } from "../model/policy.js";
import { addToList } from "./edit.js";
import { replaceFile } from "./replace-file.js";

export interface Addition {
  readonly path: readonly string[];
  readonly item: string;
  /** Set where accepting gives cells a secret, or a way to have something run or sent. */
  readonly warning?: string;
}

export class Draft {
  readonly file: string;
  #text: string;

  private constructor(
    readonly options: LoadOptions,
    private readonly files: LayerFiles,
    private readonly layer: "user" | "workspace",
  ) {
    this.file = layerPaths(options)[this.layer];
    this.#text = this.#onDisk() ?? "version = 1\n";
  }

  /** The file that `--policy` names, or else the workspace's, which need not exist. */
  static async open(options: LoadOptions): Promise<Draft> {
    return new Draft(options, await readLayerFiles(options), options.policyFile === undefined ? "workspace" : "user");
  }

  /** The file that `--policy` names, or else the user's own. Neither need exist. */
  static async openUsers(options: LoadOptions): Promise<Draft> {
    return new Draft(options, await readLayerFiles(options, existsSync(layerPaths(options).user)), "user");
  }

  /** The file as it stands now, after those that it extends. */
  layerFiles(): PolicyFile[] {
    return this.#layerWith(this.#text);
  }

  valueAt(path: readonly string[]): unknown {
    const member = (table: unknown, key: string): unknown =>
      table && Object.hasOwn(table, key) ? (table as Record<string, unknown>)[key] : undefined;
    return path.reduce(member, this.layerFiles().at(-1)?.document);
  }

  /** The policy of all layers as it would be, if this file were trusted. */
  policy(addition?: Addition): Promise<Policy> {
    const files = { ...this.files, [this.layer]: this.#layerWith(this.#with(addition)) };
    return compileLayers({ ...files, trusted: files.trusted || this.layer === "workspace" }, this.options);
  }

  diff(addition: Addition): string {
    const [before, after] = [this.#text, this.#with(addition)].map((text) => text.replace(/^\uFEFF|\r/g, ""));
    const options = { context: 1, headerOptions: FILE_HEADERS_ONLY };
    return createTwoFilesPatch(
      this.file,
      this.file,
      before ?? "",
      after ?? "",
      undefined,
      undefined,
      options,
    ).trimEnd();
  }

  add(addition: Addition): void {
    this.#text = this.#with(addition);
  }

  /** Trust carries over, since the user has seen every change. Gives whether the additions are in force. */
  save(): boolean {
    this.#onDisk();
    if (Buffer.byteLength(this.#text) > POLICY_LIMITS.fileBytes)
      throw new CellwardError("limit", visible(`${this.file} would be larger than 1 MiB; nothing was added`));
    const { folders, workspace } = this.options;
    // The workspace's file may also have been named with --policy.
    const projects = truePath(rawPath(layerPaths(this.options).workspace)).path;
    const wasTrusted =
      this.layer === "workspace"
        ? this.files.trusted
        : this.files.user.at(-1)?.location?.path === projects && isTrusted(folders, workspace, this.files.user);
    const files = this.layerFiles();
    replaceFile(this.file, this.#text);
    if (wasTrusted) trust(folders, workspace, files);
    return wasTrusted || this.layer === "user";
  }

  #with(addition: Addition | undefined): string {
    return addition ? addToList(this.#text, addition.path, addition.item) : this.#text;
  }

  #layerWith(text: string): PolicyFile[] {
    const own = { file: this.file, location: truePath(rawPath(this.file)), digest: sha256(text) };
    return [...this.files[this.layer].slice(0, -1), { ...own, ...parseDocument(this.file, Buffer.from(text)) }];
  }

  #onDisk(): string | undefined {
    const text = existsSync(this.file) ? readFileSync(this.file, "utf8") : undefined;
    if ((text === undefined ? text : sha256(text)) === this.files[this.layer].at(-1)?.digest) return text;
    throw new CellwardError("object-changed", visible(`${this.file} has changed meanwhile; nothing was added`));
  }
}
