// Words a remedy for one run: the policy file to edit, and the command that edits it.
import path from "node:path";
import { installed } from "../../../native/binding/installation.js";
import { beneath, pathText, rawPath } from "../../../native/binding/raw-path.js";
import { WORKSPACE_POLICY } from "../../../policy/language/layers.js";
import type { RuleRef } from "../../../policy/model/decision.js";
import { type ListRemedy, listRemedyIn } from "../../../policy/model/remedy.js";
import { shellWord } from "../../protocol/shell-word.js";
import { visible } from "../../protocol/visible.js";
import type { RemedySite } from "./site.js";
import { adviceFor, type Refused } from "./values.js";

/** The label of a hosted server's cell. */
const HOSTED = /^(server|install) (.+)$/;
/** A hosted server has none of the run's grants. These are the keys of its own entry. */
const SERVER_KEYS: Readonly<Record<string, string | undefined>> = {
  "files.read": "read",
  "files.write": "write",
  "network.allow": "hosts",
};
const NOT_FOR_SERVERS = ["files.lend", "network.sockets", "env.pass"];

function usersFile({ run }: RemedySite): string {
  return run.policyFile ?? path.join(run.folders.config, "policy.toml");
}

/** The list that counts for this cell, and the file that holds it. Undefined if none can allow the request. */
function listFor(key: string, site: RemedySite): { key: string; file: string } | undefined {
  const [, stage, name] = HOSTED.exec(site.label ?? "") ?? [];
  const server = site.run.policy.mcp.find((one) => one.name === name);
  const inEntry = key.startsWith("mcp.servers.") ? key.split(".").at(-1) : SERVER_KEYS[key];
  if (server && NOT_FOR_SERVERS.includes(key)) return undefined;
  if (!server || inEntry === undefined) return { key, file: usersFile(site) };
  if (stage === "install" || server.launch.kind === "url") return undefined;
  return { key: `mcp.servers.${name}.${inEntry}`, file: server.rule.file ?? usersFile(site) };
}

function describeAddition(remedy: ListRemedy, site: RemedySite, refused: Refused | undefined): string[] {
  // A server's entry takes hosts, and no groups.
  if (remedy.key === "network.groups" && HOSTED.test(site.label ?? ""))
    return describeAddition({ lead: "to allow it", key: "network.allow" }, site, refused);
  const list = listFor(remedy.key, site);
  if (!list) return ["no rule can give this to a hosted server"];
  const advice = adviceFor(remedy, refused, site);
  if ("against" in advice) return [`no rule is advised for this: ${advice.against}`];
  const { values } = advice;
  const { run } = site;
  const sentence = (items: readonly string[]): string =>
    `${remedy.lead}, add ${items.map((item) => JSON.stringify(item)).join(", ") || "it"} to ${list.key} in ${list.file}`;

  // The next copy has another path. A relative one would hold in every workspace, which is for a person to choose.
  const inCopy = run.isThrowaway ? beneath(run.policy.workspace, rawPath(values[0] ?? "")) : undefined;
  if (inCopy !== undefined) return [sentence([`./${pathText(inCopy)}`])];
  // Pasted unread, that command would show a secret to the model.
  if (list.key.startsWith('files.lift."secret/')) return [sentence(values)];
  const command = values.length > 0 && list.file === usersFile(site) ? allowCommand(list.key, values, run) : undefined;
  return command === undefined ? [sentence(values)] : [`${sentence(values)}, or run outside the cell:`, `  ${command}`];
}

/** The values must mean themselves in a policy. Undefined if the policy file's name cannot be shown as it is. */
export function allowCommand(
  key: string,
  values: readonly string[],
  { policyFile }: { readonly policyFile?: string },
): string | undefined {
  if (policyFile !== undefined && (visible(policyFile) !== policyFile || policyFile.includes("\\"))) return undefined;
  const words = [key.replaceAll('"', ""), ...values, ...(policyFile === undefined ? [] : ["--policy", policyFile])];
  return `cellward policy allow ${words.map(shellWord).join(" ")}`;
}

export function withPolicyFile(text: string, site: RemedySite): string {
  return text.replace(/\bin your policy\b/, () => `in ${visible(usersFile(site))}`);
}

/** The lines that follow a refusal's rule, ready to be shown. */
export function describeRemedy(remedy: string, site: RemedySite, refused?: Refused): string[] {
  const addition = listRemedyIn(remedy);
  if (addition) return describeAddition(addition, site, refused).map(visible);
  return [withPolicyFile(visible(remedy), site)];
}

/** For a rule that was written in a file. No addition overrides it, so it has to be changed where it stands. */
export function remedyToChange({ layer, file, line }: RuleRef): string | undefined {
  if (file === undefined || layer === "defaults") return undefined;
  if (layer === "admin") return "only the admin can change that rule";
  if (file.startsWith(`${installed("policy/presets")}/`))
    return `to allow it, take the preset "${path.basename(file, ".toml")}" out of \`extends\``;
  const trust = layer === "workspace" && path.basename(file) === WORKSPACE_POLICY;
  return `to allow it, change line ${line ?? 1} of ${file}${trust ? "; `cellward policy trust` trusts the new content" : ""}`;
}
