// The user's git settings for a cell, with the files and scripts that they name.
import { CREDENTIAL_NAME } from "../../../cell-launcher/plan/system-view.js";
import { beneath, components, joinPath, pathText, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { type ConfigEntry, formatGitConfig, keyParts } from "../../../policy/git/config-syntax.js";
import { truePath } from "../../../policy/language/true-path.js";
import { remedyToAdd } from "../../../policy/model/remedy.js";
import { isPlainWord } from "../../../policy/secrets/strength.js";
import { shellWord } from "../../protocol/shell-word.js";
import { visiblePath } from "../../protocol/visible.js";
import { inGitConfig, inSettings } from "../files/masking/choose.js";
import { plainField, type Span } from "../files/masking/formats/field.js";
import { hasSecretName, secretSpans } from "../files/masking/secret-values.js";
import type { UsersGitEntry, UsersGitFile } from "../git/users-config.js";
import { describeRemedy } from "../remedy/describe.js";
import { SETTINGS } from "../../protocol/settings-place.js";
import type { Copies } from "./copies.js";
import { buildTemplate } from "./git-template.js";
import { withLfsHooks } from "./lfs-hooks.js";

/** The broker logs in, signs and connects for a cell, and the host's files and folders of these are not in it. */
const LEFT_OUT = new RegExp(
  [
    String.raw`^(?:credential|ssh|maintenance|trace2)\.`,
    String.raw`^gpg\.(?:.*\.)?(?:program|defaultkeycommand)$`,
    String.raw`^core\.(?:sshcommand|askpass|gitproxy)$`,
    String.raw`^(?:https?|remote)\.(?:.*\.)?(?:proxy\w*|ssl(?:ca\w+|cert\w*|key\w*)|pinnedpubkey|cookiefile|savecookies)$`,
  ].join("|"),
  "s",
);
export const NAMES_FILES = new RegExp(
  [
    String.raw`^core\.(?:excludesfile|attributesfile)$`,
    String.raw`^(?:commit\.template|mailmap\.file|diff\.orderfile|blame\.ignorerevsfile)$`,
    String.raw`^gpg\.ssh\.(?:allowedsignersfile|revocationfile)$`,
  ].join("|"),
);
const NAMES_COMMAND =
  /^(?:alias|pager|filter|hook)\.|\.(?:editor|pager|external|command|cmd|textconv|driver|difffilter|fsmonitor)$/;
/** Git's own settings have many names, hashes and formats that look random. Those of other programs are judged strictly. */
const GITS_OWN =
  /^(?:alias|blame|branch|color|core|diff|difftool|filter|format|gpg|http|lfs|log|merge|mergetool|pager|pretty|remote|safe|url|user)\./;
const ENDS_AS_SECRET = /(?:secret|token|pass\w*|pwd?|pin|key|auth|credential)$/;
const SHELL_SCRIPT = /^#!.*\b(?:ba|da|z|k)?sh\b.*\n/;
const NOTICE = "cellward: this hook names";
const HOME_PATH = /(?<![\w/.-])(?:~|\$HOME|\$\{HOME\}|(?=\/))\/[^\s"'`;|&()<>$]+/g;

function secretsIn(key: string, value: string): Span[] {
  // The name of an alias, such as `pwd`, says nothing about its value.
  const written = /^(?:alias|pager)\./.test(key) ? "" : keyParts(key).name;
  // Names come in lower case, where `openaiKey` has lost its word break.
  const name = /.(?<!signing|pub|ssl|single)key$/.test(written) ? "api-key" : written;
  const field = plainField("value", 0, value, [name]);
  if (GITS_OWN.test(key)) return inGitConfig(field, undefined);
  // Git's names have no word breaks. `secretscan = strict` is about secrets, and `apisecret = strict` is one.
  return isPlainWord(value) && !ENDS_AS_SECRET.test(key) ? [] : inSettings(field, undefined);
}

export class GitCopy {
  /** The files that git reads in the workspace, since a cell can change them. */
  readonly uncopied: RawPath[] = [];
  #files = 0;

  constructor(private readonly copies: Copies) {}

  /** Git in the cell evaluates the conditions, so each file with one is a file there too. */
  entriesOf(file: UsersGitFile): ConfigEntry[] {
    const { name, condition, found, items } = file;
    // `hasconfig:` names a remote's URL, which may hold a login.
    const shown = this.copies.secretsOf(name).masked("includeif", condition ?? "", (text) => secretSpans(text, false));
    const key = condition === undefined ? "include.path" : `includeif.${shown}.path`;
    const at = joinPath(SETTINGS, `git/${++this.#files}`);
    if (found.is === "absent") return [];
    if (found.is === "changeable") {
      this.uncopied.push(found.path);
      return [{ key, value: found.path }];
    }
    if (found.is === "unusable") return [{ key, value: this.copies.refuse(name, found.reason, at) }];
    const entries = items.flatMap((item) => ("key" in item ? (this.#shown(item) ?? []) : this.entriesOf(item)));
    if (condition === undefined) return entries;
    return [{ key, value: this.copies.put(at, formatGitConfig(entries)) }];
  }

  #shown({ key, value, source }: UsersGitEntry): ConfigEntry | undefined {
    const { copies } = this;
    const secrets = copies.secretsOf(source);
    const { section, subsection, name, pattern } = keyParts(key);
    if (LEFT_OUT.test(key)) {
      if (key === "http.sslcainfo" && value) copies.noteCertificates(value);
      for (const span of secretsIn(key, value ?? "")) secrets.watch(pattern, value?.slice(...span) ?? "");
      return undefined;
    }
    const shownKey = section.endsWith(".*")
      ? `${section.slice(0, -1)}${secrets.masked(pattern, subsection, (text) => secretSpans(text, false))}.${name}`
      : key;
    if (!value) return { key: shownKey, value };
    if (key === "init.templatedir") return { key, value: this.template(value) };
    if (key === "core.hookspath") return { key, value: this.#hooks(value) };
    if (NAMES_FILES.test(key)) return { key, value: this.#copyNamed(value) };
    if (name === "extraheader") return this.#header(shownKey, value, source);
    if (NAMES_COMMAND.test(key)) for (const [word] of value.matchAll(HOME_PATH)) this.#showScript(word);
    return { key: shownKey, value: secrets.masked(pattern, value, (text) => secretsIn(key, text)) };
  }

  /** A header with a secret stays only as a login for its URL. With a canary in it, no request could leave. */
  #header(key: string, value: string, source: RawPath): ConfigEntry | undefined {
    const secrets = this.copies.secretsOf(source);
    const { subsection, pattern } = keyParts(key);
    const [start = 0] = secretsIn(key, value)[0] ?? [];
    const [header, secret] = [value.slice(0, start), value.slice(start)];
    if (header && !hasSecretName(header.replace(/:.*/s, "")) && secretSpans(secret, true).length === 0)
      return { key, value };
    if (URL.canParse(subsection))
      return { key, value: header + secrets.login(pattern, secret, subsection, { alwaysAsks: true }) };
    secrets.watch(pattern, secret);
    const file = visiblePath(this.copies.shortName(source));
    this.copies.run.tell(`cells do not get http.extraHeader from ${file}, since it holds a secret and names no URL`);
    return undefined;
  }

  #hooks(written: string): string {
    const { copies } = this;
    const folder = this.#copyNamed(written) as RawPath;
    for (const { at, content, executable } of [...copies.files.values()]) {
      if (!executable || !beneath(folder, at)) continue;
      const script = Buffer.from(content).toString("latin1");
      const notice = this.#noticeFor(script);
      if (notice)
        copies.put(
          at,
          Buffer.from(
            script.replace(SHELL_SCRIPT, (line) => line + notice),
            "latin1",
          ),
          true,
        );
    }
    return withLfsHooks(copies, folder);
  }

  /** A hook that does not find its list of forbidden words may let a commit pass. So it says what it is missing. */
  #noticeFor(script: string): string {
    const { copies } = this;
    if (script.includes(NOTICE)) return "";
    const words = Array.from(script.replace(/^\s*#.*/gm, "").matchAll(HOME_PATH), ([word]) => word);
    const missing = [...new Set(words)].filter((word) => {
      const name = copies.hostPath(word);
      return name?.startsWith(`${copies.home}/`) && /^[\w$~{}/.@+-]+$/.test(word) && copies.read(name).is === "file";
    });
    const notice = (word: string): string => {
      const remedy = remedyToAdd("files.read", pathText(copies.hostPath(word) ?? copies.home));
      const lines = [
        `${NOTICE} ${word}, which is not in the cell`,
        ...describeRemedy(remedy, copies).map((line) => `  ${line}`),
      ];
      return `[ -e ${word} ] || printf '%s\\n' ${lines.map(shellWord).join(" ")} >&2\n`;
    };
    return rawPath(missing.map(notice).join(""));
  }

  template(written: string): string {
    const name = this.copies.hostPath(written);
    const copy = this.#copyNamed(written) as RawPath;
    if (!name || !beneath(SETTINGS, copy)) return copy;
    return buildTemplate(this.copies, name, copy, joinPath(SETTINGS, `git/${++this.#files}`));
  }

  /** Gives the value for the cell. A relative path is in the repository. */
  #copyNamed(written: string): string {
    const { copies } = this;
    const name = copies.hostPath(written);
    if (!name) return written;
    if (copies.isInRuntime(truePath(name).path)) return truePath(name).path;
    const copy = copies.copy(name);
    if (!copy) return name;
    copies.linkAs(name, copy);
    for (const { at, content, executable } of [...copies.files.values()])
      if (executable && at.startsWith(`${copy}/`))
        for (const [word] of Buffer.from(content).toString("latin1").matchAll(HOME_PATH)) this.#linkProgram(word);
    return copy;
  }

  /** For a program in a folder of PATH, which a script names by way of the home. */
  #linkProgram(word: string): boolean {
    const name = this.copies.hostPath(word);
    const found = name?.startsWith(`${this.copies.home}/`) ? truePath(name) : undefined;
    if (!name || !found?.exists || !this.copies.isInRuntime(found.path)) return false;
    if (this.copies.read(name).is !== "folder") this.copies.linkAs(name, found.path);
    return true;
  }

  /** For a script in the home that an alias or a driver runs. */
  #showScript(word: string): void {
    const { copies } = this;
    const name = copies.hostPath(word);
    if (!name?.startsWith(`${copies.home}/`) || this.#linkProgram(word)) return;
    const found = copies.read(name);
    if (found.is !== "file" || !found.isExecutable) return;
    const copy = components(found.path).some((part) => CREDENTIAL_NAME.test(part)) ? undefined : copies.copy(name);
    if (copy) copies.linkAs(name, copy);
  }
}
