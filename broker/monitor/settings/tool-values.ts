// The value that a cell sees for each setting of a tool in the table.
import { CELL_HOME } from "../../../cell-launcher/plan/spec.js";
import { beneath, joinPath, rawPath, type RawPath } from "../../../native/binding/raw-path.js";
import { passes } from "../../../policy/decide/environment.js";
import { NAMES_REGISTRY, NO_PASSWORD, type Setting } from "../../../policy/presets/tool-logins.js";
import type { Replacement, Tool } from "../../../policy/presets/tools.js";
import { inDotenv, inSettings } from "../files/masking/choose.js";
import type { Field, Span } from "../files/masking/formats/field.js";
import { hasSecretName, isEmptyOrReference, secretSpans } from "../files/masking/secret-values.js";
import { BUNDLE } from "../network/client-settings.js";
import { PROXY_PORT, SHARED_ADDRESS } from "../network/layout.js";
import type { Copies } from "./copies.js";
import type { SecretValues } from "./secret-values.js";
import { ownStoreAt } from "./stores.js";

/** Would end a quoted value, or start markup, where a variable's value is put in. */
const NEEDS_ESCAPE = /[\p{Cc}"'<&\\]/u;

/** Azure Artifacts names a project and a feed by an id. Other registries have a token of this form in their path. */
const AZURE_ID =
  /(?<=[/.@]pkgs\.(?:dev\.azure|visualstudio)\.com\/[\w/.-]{0,256})[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi;

export interface ToolSetting extends Setting {
  readonly field: Field;
  /** The values of the variables with a secret's name that were put into `value`. */
  readonly secretsPutIn: readonly string[];
}

/** Yarn 1 puts keys in quotes. */
export const keyOf = ({ keys }: Field): string => keys.map((key) => key.replace(/^"(.*)"$/s, "$1")).join(".");

export class ToolValues {
  constructor(
    private readonly copies: Copies,
    private readonly tool: Tool,
  ) {}

  /** Puts in the variables that the cell will not have. */
  settingOf(field: Field, file?: string): ToolSetting {
    const { callerEnv, policy } = this.copies.run;
    const key = keyOf(field);
    const isLogin = this.tool.logins?.some((rule) => rule.key.test(key));
    const secretsPutIn: string[] = [];
    const expand = (reference: string, name: string, fallback: unknown): string => {
      const value = rawPath(callerEnv[name] ?? "");
      const isGiven = name in policy.env.set || policy.secrets.some((secret) => secret.name === name);
      const isInCell = name === "HOME" || isGiven || (!!value && passes(policy, name));
      // A login's default may be the secret itself.
      const hasDefault = isLogin && typeof fallback === "string" && fallback !== "";
      if (isInCell) return hasDefault ? `\${${name}}` : reference;
      if (!value) return hasDefault ? fallback : reference;
      if (!isLogin && NEEDS_ESCAPE.test(value)) return reference;
      if (hasSecretName(name) || policy.env.withheld.includes(name)) secretsPutIn.push(value);
      return value;
    };
    const value = this.tool.reference ? field.value.replace(this.tool.reference, expand) : field.value;
    return { key, value, file, field, secretsPutIn };
  }

  /** `all` are the tool's settings from all its files. */
  shown(secrets: SecretValues, setting: ToolSetting, previous: Field | undefined, all: readonly Setting[]): string {
    const { key, value } = setting;
    if (isEmptyOrReference(value) || value === NO_PASSWORD) return value;
    if (value.replace(this.tool.reference ?? /^$/, "") === "") return value;
    const find = (text: string): Span[] => this.#secretsIn({ ...setting, value: text }, previous);

    const replacement = Object.entries(this.tool.replaced ?? {}).find(([, keys]) => keys.test(key))?.[0];
    const replaced = replacement === undefined ? undefined : this.#replaced(replacement as Replacement, value);
    if (replaced !== undefined) {
      for (const span of find(value)) secrets.watch(key, value.slice(...span));
      return replaced;
    }
    for (const rule of this.tool.logins ?? []) {
      const parts = rule.key.exec(key)?.slice(1);
      if (parts && (rule.onlyIf?.(parts, all, setting) ?? true))
        return secrets.login(key, value, rule.url(parts, all, setting), rule);
    }
    return setting.secretsPutIn.reduce(
      (shown, secret) => (shown.includes(secret) ? shown.replaceAll(secret, secrets.canary(key, secret)) : shown),
      secrets.masked(key, value, find, NAMES_REGISTRY.test(key) ? "for-writes" : "always"),
    );
  }

  #secretsIn({ key, value, field }: ToolSetting, previous: Field | undefined): Span[] {
    if (this.tool.plain?.test(key)) return secretSpans(value, false);
    if (this.tool.environment?.test(key)) return inDotenv({ ...field, value }, previous);
    // A scope's name, such as `@private`, says nothing about its address.
    const keys = NAMES_REGISTRY.test(key) && /^https?:\/\//.test(value) ? ["registry"] : field.keys;
    const spans = inSettings({ ...field, keys, value }, previous);
    const ids = Array.from(value.matchAll(AZURE_ID), ({ 0: id, index }) => String([index, index + id.length]));
    return spans.filter((span) => !ids.includes(String(span)));
  }

  /** Undefined if the value works in a cell as it is. */
  #replaced(replacement: Replacement, value: string): string | undefined {
    switch (replacement) {
      case "proxy":
        return `http://${SHARED_ADDRESS}:${PROXY_PORT}`;
      case "proxy-host":
        return SHARED_ADDRESS;
      case "proxy-port":
        return String(PROXY_PORT);
      case "certificates":
        this.copies.noteCertificates(value);
        return BUNDLE;
      case "host-certificates":
        return BUNDLE;
      case "own-folder":
        return this.#ownFolder(value as RawPath);
      case "own-store":
        return ownStoreAt(this.copies, value);
      case "host-path":
        return this.copies.hostPath(value);
      case "copy":
        return /:\/\//.test(value) ? undefined : value.replace(/\S+/g, (word) => this.#copyOf(word) ?? word);
      case "nothing":
        return "";
    }
  }

  /** Yarn names its plugins from the home folder. */
  #copyOf(word: string): RawPath | undefined {
    const name = this.copies.hostPath(word.replace(/^\.yarn\//, "~/$&"));
    return name && this.copies.copy(name);
  }

  /** A cache of the host is not the cell's to write, so it gets one of its own at the same place in its home. */
  #ownFolder(folder: RawPath): RawPath | undefined {
    const { run, home } = this.copies;
    if (!folder.startsWith("/") || run.policy.files.at(folder).write.effect === "allow") return undefined;
    return joinPath(CELL_HOME, beneath(home, folder) ?? `.cache/folders${folder}`);
  }
}
