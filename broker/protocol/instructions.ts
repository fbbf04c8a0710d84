// What an agent is told about Cellward and its workspace, by the monitor at its start or by the tool server.
import { annotated, pageEnd } from "./pages.js";
import { revealed } from "./revealed.js";

type Read = (name: string) => Uint8Array | Promise<Uint8Array>;

const FILES = ["AGENTS.md", "CLAUDE.md"];
const ABOUT =
  "The workspace is reached only through Cellward's tools: read_file, write_file, edit_file, list_files, search, " +
  "run, fetch and run_code. Relative paths start at the current folder. A refusal names its rule and the remedy: tell the user, and " +
  "do not look for a way around it. Some requests wait for the user's approval.";

const ABOUT_OWN_TOOLS =
  "You work in a Cellward cell. Secret files hold decoys, most hosts cannot be reached, and a change that the policy " +
  "refuses fails with EACCES or EROFS. The rule and the remedy follow in a message that starts with `cellward:`. Tell " +
  "the user, and do not look for a way around it. Some changes and commands wait for the user's approval.";

/** What the workspace tells agents, from the first of its usual files that can be read. Empty if there is none. */
async function guidanceFrom(read: Read, folder: string): Promise<string> {
  for (const name of FILES.map((file) => folder + file)) {
    const content = await (async () => read(name))().catch(() => undefined);
    if (!content) continue;
    const text = new TextDecoder().decode(content).replaceAll("\r\n", "\n");
    const end = pageEnd(text, 0);
    const guidance = annotated(revealed(text.slice(0, end)), end < text.length && `the rest is in ${name}`);
    return `The workspace's ${name} says:\n\n${guidance}`;
  }
  return "";
}

/**
 * `read` is for an agent that does not find the workspace's guidance by itself. `depth` is how far beneath the top of the
 * workspace it starts.
 */
export async function instructionsFrom(read: Read | undefined, hasOwnTools = false, depth = 0): Promise<string> {
  const texts = [hasOwnTools ? ABOUT_OWN_TOOLS : ABOUT];
  for (let up = depth; read && up >= 0; up--) texts.push(await guidanceFrom(read, "../".repeat(up)));
  return texts.filter(Boolean).join("\n\n").trimEnd();
}
