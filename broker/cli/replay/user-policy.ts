// The policy under test, as rules that can be carried into the sandbox.
import { realpathSync } from "node:fs";
import { beneath, pathText, rawPath } from "../../../native/binding/raw-path.js";
import { allFiles, readLayerFiles, selectSources } from "../../../policy/language/layers.js";
import { compileLayers } from "../../../policy/language/load.js";
import type { Document } from "../../../policy/language/schema.js";
import type { Source } from "../../../policy/language/source.js";
import { loadOptionsOf, type RunOptions } from "../../monitor/run/run.js";
import { CellwardError } from "../../protocol/errors.js";
import { visible } from "../../protocol/visible.js";
import { mapStrings } from "./case.js";
import { HOME, WORKSPACE } from "./messages.js";

function without<Table extends object>(table: Table | undefined, ...keys: (keyof Table)[]): Table {
  return Object.fromEntries(Object.entries(table ?? {}).filter(([key]) => !keys.includes(key as keyof Table))) as Table;
}

/** What a ceiling has too. Every secret gets a decoy for its value. */
function offline({
  network,
  secrets = {},
}: Pick<Document, "network" | "secrets">): Pick<Document, "network" | "secrets"> {
  const decoys = Object.entries(secrets).map(([name, one]) => [name, { ...one, from: "env:REPLAY_TOKEN" }]);
  return { network: without(network, "proxy", "no_proxy", "ca", "expose"), secrets: Object.fromEntries(decoys) };
}

/** Leaves out what names real services, needs a control group, or chooses a mode: each case has its own. */
export function portable(sections: Partial<Document>): Partial<Document> {
  const { ceiling, limits, mcp } = sections;
  return {
    ...without(
      sections,
      "version",
      "extends",
      "users",
      "groups",
      "tests",
      "agent",
      "agents",
      "audit",
      "notify",
      "devices",
    ),
    ...offline(sections),
    ...(ceiling && { ceiling: { ...without(ceiling, "agent"), ...offline(ceiling) } }),
    limits: without(limits, "processes", "cpu_percent"),
    mcp: { screen: without(mcp?.screen, "classifier") },
  };
}

export async function readUserPolicy(
  options: Pick<RunOptions, "workspace" | "startFolder" | "policyFile" | "agent" | "env">,
): Promise<Source[]> {
  const load = loadOptionsOf(options);
  const files = await readLayerFiles(load);
  const home = realpathSync(load.folders.home);
  // From the home folder there is no project, and no run could start.
  const inProject = beneath(load.workspace, rawPath(home)) === undefined;
  if (inProject) await compileLayers(files, load);
  const layers = await selectSources(files, load);
  const { agent } = options;
  const all = allFiles(files);
  if (agent !== undefined && !all.some(({ document }) => Object.hasOwn(document.agents ?? {}, agent)))
    throw new CellwardError("invalid", `there is no agent "${visible(agent)}"`);

  const moves = [
    ...(inProject ? [[pathText(load.workspace), WORKSPACE]] : []),
    [home, HOME],
    [load.folders.home, HOME],
  ];
  const moved = (text: string): string => {
    const [from = "", to = ""] = moves.find(([place]) => `${text}/`.startsWith(`${place}/`)) ?? [];
    return to + text.slice(from.length);
  };
  // Once trusted, a workspace's rules count as the user's do.
  const workspace = layers.workspace.map((one): Source => (files.trusted ? { ...one, layer: "user" } : one));
  const others = layers.others.flatMap(({ sources }) => sources);
  return [...layers.admin, ...layers.user, ...others, ...workspace].map((source) => ({
    ...source,
    sections: mapStrings(portable(source.sections), moved),
  }));
}
