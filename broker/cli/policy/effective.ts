// The policy in force, with where each part came from.
import { describeRule } from "../../monitor/refusal.js";
import { visible, visiblePath } from "../../protocol/visible.js";
import { sealedOnlyRules } from "../../../policy/decide/agent-mode.js";
import { compile } from "../../../policy/language/compile.js";
import { type LayerFiles, layerPaths, type LoadOptions, selectSources } from "../../../policy/language/layers.js";
import { newSite } from "../../../policy/language/site.js";
import { keyName, type Source } from "../../../policy/language/source.js";
import type { RuleRef } from "../../../policy/model/decision.js";
import type { Policy } from "../../../policy/model/policy.js";
import { PROTECTIONS } from "../../../policy/presets/protections.js";
import { overruledBy, probedRules } from "../../../policy/tooling/probes.js";
import { statementsOf, writtenStatements } from "../../../policy/tooling/statements.js";

export interface Part {
  readonly text: string;
  readonly from: Pick<RuleRef, "layer" | "file" | "line">;
  /** Why it has no effect, if it has none. */
  readonly idle?: string;
}

const DEFAULTS = { layer: "defaults" } as const;

function placeOf({ layer, file, places, path }: Source, key: string): Part["from"] {
  return { layer, file, line: places[path.length > 0 ? `${keyName(path)}.${key}` : key]?.[0] };
}

export async function effectiveParts(
  files: LayerFiles,
  policy: Policy,
  options: LoadOptions,
): Promise<Record<string, Part[]>> {
  const layers = await selectSources(files, options);
  const others = layers.others.flatMap(({ sources }) => sources);
  const sources = [
    ...layers.defaults,
    ...layers.accepted,
    ...layers.admin,
    ...layers.user,
    ...layers.workspace,
    ...others,
  ];
  const site = newSite(options);
  const stated = new Map(sources.map((source) => [source, statementsOf(compile(site, [source], options, []))]));
  const originOf = (key: string, text: string): Part["from"] =>
    sources
      .filter((source) => key.startsWith("agents.") || stated.get(source)?.some((one) => one.text === text))
      .map((source) => placeOf(source, key))
      .findLast(({ line }) => line !== undefined) ?? DEFAULTS;
  const builtIn = new Set(statementsOf(compile(site, [], options, [])).map(({ about, width }) => width === 1 && about));
  const bounded = (source: Source, key: string): string | undefined => {
    if (others.includes(source)) return "the file is not the workspace's own";
    if (layers.workspace.includes(source) && !files.trusted) return "the file is not trusted";
    const closed =
      files.admin.length > 0 && source.layer !== "admin" && !layers.open.some((area) => key.startsWith(area));
    return closed ? "unless the admin's ceiling has it too" : undefined;
  };
  const rulesIn = (some: readonly Source[]): ReturnType<typeof probedRules> => probedRules(site, some);
  const passed = statementsOf(policy).filter(({ key, about }) => key === "env.pass" && builtIn.has(about));
  const { mode } = policy.agent;
  const modeOrigins: Record<string, Part["from"]> = { "agent.mode": mode.rule, [mode.key]: mode.rule };

  return {
    Layers: (["defaults", "admin", "user", "workspace"] as const).flatMap((layer) => {
      const absent = layer === "defaults" ? "built in" : `none (${layerPaths(options)[layer]})`;
      const note = layer !== "workspace" ? "" : files.trusted ? " (trusted)" : " (not trusted: it can only tighten)";
      const texts = files[layer].length > 0 ? files[layer].map(({ file }) => file + note) : [absent];
      if (layer === "workspace")
        texts.push(
          ...(files.others ?? []).flatMap((other) => other.files.map(({ file }) => `${file} (it can only tighten)`)),
          ...(files.accepted ?? []).map(({ file }) => `${file} (a server that you have agreed to host)`),
        );
      return texts.map((text) => ({ text, from: { layer } }));
    }),
    Folders: policy.files.grants.map(({ path, writable, rule }) => ({
      text: `${writable ? "read and write" : "read"} ${visiblePath(path)}`,
      from: rule,
    })),
    Rules: [
      ...rulesIn(sources).map((probed) => {
        const winner = overruledBy(probed, policy);
        const why =
          winner && (winner.remedy?.match(/ceiling|trusted/) ? winner.remedy : `beaten by ${describeRule(winner)}`);
        const untrusted = why && probed.rule.layer === "workspace" && !files.trusted && probed.effect !== "deny";
        return { text: probed.rule.name, from: probed.rule, idle: untrusted ? "the file is not trusted" : why };
      }),
      ...sources.flatMap((source) =>
        writtenStatements([source]).map(({ key, text, width }) => ({
          text,
          from: placeOf(source, key),
          idle: width > 0 ? bounded(source, key) : undefined,
        })),
      ),
      ...(["programs", "tools"] as const).flatMap((area) =>
        sources.flatMap((source) => {
          const effect = source.sections[area]?.default;
          const idle = effect === "deny" ? undefined : bounded(source, area) && "if a higher layer is stricter";
          return effect
            ? [{ text: `${area}.default "${effect}"`, from: placeOf(source, `${area}.default`), idle }]
            : [];
        }),
      ),
      ...Object.entries(PROTECTIONS).map(([name, { action }]) => ({ text: `${action} ${name}`, from: DEFAULTS })),
    ],
    Ceiling: rulesIn(layers.ceiling).map(({ rule }) => ({ text: rule.name, from: rule })),
    Settings: [
      { text: `cells inherit ${passed.map(({ text }) => text.split(" ").at(-1)).join(", ")}`, from: DEFAULTS },
      ...statementsOf(policy)
        .filter(({ about }) => !passed.some((one) => one.about === about))
        .map(({ key, text }) => ({ text, from: modeOrigins[key] ?? originOf(key, text) })),
      ...(policy.agent.mode.value === "sealed" ? [] : sealedOnlyRules(policy)).map((rule) => ({
        text: `${rule.name} applies only to a sealed agent`,
        from: rule,
      })),
    ],
  };
}

export function describeParts(parts: Readonly<Record<string, readonly Part[]>>): string[] {
  return Object.entries(parts)
    .filter(([, some]) => some.length > 0)
    .flatMap(([title, some]) => [
      title,
      ...some.flatMap(({ text, from: { layer, file, line }, idle }) => [
        visible(
          `  ${layer.padEnd(10)}${text}${file === undefined ? "" : `  (${file}${line === undefined ? "" : `:${line}`})`}`,
        ),
        ...(idle ? [visible(`${" ".repeat(14)}no effect: ${idle}`)] : []),
      ]),
    ]);
}
