import { readLayerFiles } from "../../../policy/language/layers.js";
import { compileLayers } from "../../../policy/language/load.js";
import type { Query } from "../policy/explain.js";
import { command } from "../command.js";
import { JSON_OPTION, loadOptions, WORKSPACE_OPTION } from "../policy-options.js";
import { jsonLine, printLines } from "../print-lines.js";

const FORMS = "read PATH | write PATH | run -- COMMAND... | url [METHOD] URL | tool NAME [KEY=VALUE...]";

function queryOf([kind, ...words]: readonly string[]): Query {
  const [first = "", ...more] = words;
  if (kind?.includes("://") && words.length === 0) return { url: kind };
  if ((kind === "read" || kind === "write") && words.length === 1) return { [kind]: first };
  if (kind === "run" && words.length > 0) return { run: more.length === 0 ? first : words };
  if (kind === "url" && words.length > 0) return { url: words.join(" ") };
  if (kind === "tool" && words.length > 0 && more.every((word) => word.includes("=")))
    return { tool: first, arguments: Object.fromEntries(more.map((word) => word.split(/=(.*)/s))) };
  throw new Error(`expected ${FORMS}`);
}

export default command({
  summary: "Show how a request would be decided, and why; with no request, the policy in force",
  usage: `[${FORMS}]`,
  example: "cellward policy explain write .vscode/tasks.json",
  operands: [0, Infinity],
  takesRest: true,
  options: {
    policy: { type: "string", value: "FILE", help: "use this policy in place of your own" },
    agent: { type: "string", value: "NAME", help: "as this agent" },
    user: { type: "string", value: "NAME", help: "with the admin's rules for this user, in place of yours" },
    group: { type: "string", multiple: true, value: "NAME", help: "the same for a group; may be repeated" },
    ...JSON_OPTION,
    ...WORKSPACE_OPTION,
  },
  async run({ options, operands, rest }) {
    const words = operands.length === 0 && rest.length > 0 ? ["run", ...rest] : [...operands, ...rest];
    const query = words.length > 0 ? queryOf(words) : undefined;
    const { user, group, agent } = options;
    const account = (user ?? group) ? { user: user ?? "", groups: group ?? [] } : undefined;
    const load = { ...loadOptions(options), account };
    const files = await readLayerFiles(load);
    const policy = await compileLayers(files, load);
    if (agent !== undefined && !Object.hasOwn(policy.agents, agent)) throw new Error(`there is no agent "${agent}"`);
    for (const warning of policy.warnings) process.stderr.write(`cellward: ${warning}\n`);

    if (query) {
      const { describeExplanation, Explainer } = await import("../policy/explain.js");
      using explainer = new Explainer(policy, load, process.env);
      const explanation = await explainer.explain(query, process.cwd());
      await printLines(options.json ? [jsonLine(explanation)] : describeExplanation(explanation, explainer.site));
    } else {
      const { describeParts, effectiveParts } = await import("../policy/effective.js");
      const parts = await effectiveParts(files, policy, load);
      await printLines(options.json ? [jsonLine(parts)] : describeParts(parts));
    }
    return 0;
  },
});
