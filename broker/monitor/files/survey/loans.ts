// `[files] lend`: which hidden files the user's commands read as they are, and what the witness has to know of them.
// It also tells the user when a command would have needed a file that is not lent.
import { beneath, pathText, parentPath, type RawPath } from "../../../../native/binding/raw-path.js";
import type { Status } from "../../../../native/binding/status.js";
import type { Decision, RuleRef } from "../../../../policy/model/decision.js";
import type { FileRules } from "../../../../policy/model/files.js";
import { LIMITS } from "../../../protocol/limits.js";
import { isService, VISITOR, type Source } from "../../../protocol/proxy/witness.js";
import { firstOf, visible, visiblePath } from "../../../protocol/visible.js";
import { hashesOf } from "../../../../policy/git/hash.js";
import type { RunAudit } from "../../audit/run-audit.js";
import { findRepository } from "../../git/repository.js";
import { trackedFiles } from "../../git/tracked.js";
import type { Witness } from "../../secrets/witness.js";
import { sourceName } from "../masking/decoy.js";
import { loginTexts, revealingTexts } from "../masking/lent-values.js";
import type { Mask, MaskedField } from "../masking/mask.js";
import { servicesOf } from "../masking/services.js";
import type { Aliases } from "./aliases.js";
import type { HardLinks } from "./hard-links.js";
import { remedyToAdd } from "../../../../policy/model/remedy.js";
import { describeRemedy } from "../../remedy/describe.js";
import type { RemedySite } from "../../remedy/site.js";

export interface Loan {
  readonly rule: RuleRef;
  readonly content: Uint8Array;
}

interface Masked {
  readonly name: RawPath;
  readonly mask?: Mask;
}

/** Front-end frameworks put the variables with these prefixes into their pages. */
const FOR_BROWSER = /^(?:VITE|REACT_APP|VUE_APP|GATSBY|(?:NEXT_|NUXT_|EXPO_)?PUBLIC)_/;

export type LoanContext = RemedySite["run"] & {
  readonly workspace: RawPath;
  readonly witness: Witness;
  readonly audit: Pick<RunAudit, "record">;
  tell(message: string): void;
};

const NAMED_KEYS = 3;
const NOT_SERVED =
  "a lent value may go only to the local port that its file names beside it, as DB_PORT does for DB_PASSWORD, and not in an HTTP body";

function sourcesIn(kind: Source["kind"], name: RawPath, mask: Mask): () => Source[] {
  return () => mask.fields.map((field) => ({ kind, name: sourceName(name, field.name) }));
}

export class Loans {
  readonly #lent = new Set<RawPath>();
  /** Git's names for every content that has been lent in this run. */
  readonly #blobs = new Set<string>();
  /** The files of which commands get the decoy. Their services are looked for at the first tunnel. */
  readonly #withheld = new Map<RawPath, { readonly mask: Mask; services?: Map<MaskedField, string[]> }>();
  readonly #logged = new WeakSet<Loan>();
  readonly #told = new Set<string>();

  constructor(
    private readonly run: LoanContext,
    private readonly rules: () => FileRules,
    private readonly aliases: Aliases,
    private readonly hardLinks: HardLinks,
  ) {}

  /** Undefined if no rule lends the file. */
  decide(path: RawPath, status: Status | undefined): Decision | undefined {
    const rules = this.rules();
    const named = this.aliases.namesOf(path).map((name) => rules.at(name));
    const rule = named.find(({ lend }) => lend)?.lend;
    if (!rule) return undefined;
    const links = status ? this.hardLinks.namesOf(status) : [];
    const all = [...named, ...links.flatMap((link) => this.aliases.namesOf(link)).map((name) => rules.at(name))];
    // A cell can make a symlink with a lent name. That must not lend a file that is hidden under another.
    const other = rules.at(path).lend ? undefined : all.find(({ hide, lend }) => hide && !lend)?.hide?.rule;
    const bar: RuleRef | undefined =
      all.find(({ barsLending }) => barsLending)?.barsLending ??
      (other && { ...other, reason: "A rule lends only a link to it. Name the file itself." });
    return bar ? { effect: "deny", rule: bar } : { effect: "allow", rule };
  }

  /** Adds the loan to a file that has just been masked. `content` is what it was masked from. */
  apply<File extends Masked>(
    path: RawPath,
    lending: Decision | undefined,
    file: File | undefined,
    content: Buffer | undefined,
  ): (File & { loan?: Loan }) | undefined {
    this.#withheld.delete(path);
    if (file?.mask && content && lending?.effect === "allow") {
      this.#lend(path, file.name, file.mask, content);
      return { ...file, loan: { rule: lending.rule, content } };
    }
    if (this.#lent.delete(path)) this.run.witness.serve(path, []);
    if (file && lending) {
      const limit = `It cannot be read, or is larger than ${LIMITS.hiddenFileBytes >> 20} MiB.`;
      const cause = lending.effect === "allow" ? limit : `${lending.rule.name}: ${lending.rule.reason}`;
      this.#tellOnce(`${this.#shown(path)} is not lent. ${visible(cause)}`);
    } else if (file?.mask) this.#withhold(path, file.name, file.mask);
    return file;
  }

  /** The content for a command's cell. Each version of a file is logged once. */
  handOut(path: RawPath, loan: Loan): Uint8Array {
    const subject = { kind: "file", verb: "lend", object: visiblePath(path) } as const;
    if (!this.#logged.has(loan)) this.run.audit.record({ cell: "run", outcome: "noted", subject, rule: loan.rule });
    this.#logged.add(loan);
    return loan.content;
  }

  isLentBlob(hash: string): boolean {
    return this.#blobs.has(hash);
  }

  /**
   * A cell connects to a service whose protocol is not read. With a challenge such as SCRAM the decoy's password never
   * crosses the wire, so the witness has nothing to report when the login fails.
   */
  noteTunnel(sinkName: string): void {
    for (const [path, file] of this.#withheld) {
      const keys = [...(file.services ??= servicesOf(file.mask))]
        .filter(([, services]) => services.some((service) => isService(service, sinkName)))
        .map(([{ name }]) => name);
      if (keys.length === 0) continue;
      const named = this.run.witness.scrub(firstOf(keys, visible, NAMED_KEYS));
      const cause = `${named} in ${this.#shown(path)} holds a decoy here, so a login to ${sinkName} with it fails`;
      const remedy = remedyToAdd("files.lend", pathText(path), "to let commands read the real file");
      this.#tellOnce([cause, ...describeRemedy(remedy, { run: this.run })].join("\n  "));
    }
  }

  /** After a reload, each file is judged again. */
  forget(): void {
    for (const path of this.#lent) this.run.witness.serve(path, []);
    this.#lent.clear();
    this.#withheld.clear();
  }

  #lend(path: RawPath, name: RawPath, mask: Mask, content: Buffer): void {
    const { witness } = this.run;
    witness.setLocalRemedy(sourcesIn("secret", name, mask), () => NOT_SERVED);
    for (const field of mask.fields) {
      const source = { kind: "secret", name: sourceName(name, field.name) } as const;
      for (const text of revealingTexts(field, mask))
        witness.watch({ ...source, value: Buffer.from(text, "latin1"), wholeOnly: true });
    }
    const served = [...servicesOf(mask)].flatMap(([field, services]) =>
      services.map((service) => ({ service, values: loginTexts(field) })),
    );
    const forBrowser = mask.fields.filter(({ name }) => FOR_BROWSER.test(name)).map(({ value }) => value);
    witness.serve(path, [...served, { service: VISITOR, values: forBrowser }]);
    this.#lent.add(path);
    if (mask.fields.length > 0 && content.length > 0) this.#keepFromGit(path, hashesOf(content));
  }

  /** A file is often a plain copy of a tracked one, such as `.env.example`. Git must go on storing that. */
  #keepFromGit(path: RawPath, hashes: readonly string[]): void {
    const repository = findRepository(parentPath(path));
    const tracked = repository ? [...trackedFiles(repository).blobs.values()] : [];
    if (!hashes.some((hash) => tracked.includes(hash))) for (const hash of hashes) this.#blobs.add(hash);
  }

  #withhold(path: RawPath, name: RawPath, mask: Mask): void {
    if (this.rules().at(path).barsLending) return;
    this.#withheld.set(path, { mask });
    // No command to paste: any cell can bring this message about, by sending a decoy.
    const remedy = (): string =>
      `that is a decoy; files.lend in your policy can let commands read the real ${this.#shown(path)}`;
    this.run.witness.setLocalRemedy(sourcesIn("canary", name, mask), remedy);
  }

  #shown(path: RawPath): string {
    return visiblePath(beneath(this.run.workspace, path) ?? path);
  }

  #tellOnce(message: string): void {
    if (!this.#told.has(message)) this.run.tell(message);
    this.#told.add(message);
  }
}
