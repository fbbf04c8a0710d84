// Offers the MCP servers in an agent's own settings for hosting, and hosts exactly those that have a yes as they are now.
import { randomBytes } from "node:crypto";
import { isatty } from "node:tty";
import { rawPath } from "../../../native/binding/raw-path.js";
import { inBackgroundOf } from "../../../native/binding/terminal.js";
import { type AcceptedScope, hostedIds } from "../../../policy/language/accepted-servers.js";
import { truePath } from "../../../policy/language/true-path.js";
import type { RunRequest } from "../../protocol/control/messages.js";
import { messageOf } from "../../protocol/errors.js";
import { foldersOf } from "../../protocol/folders.js";
import { OFFER_LIMITS } from "../../protocol/limits.js";
import { visible } from "../../protocol/visible.js";
import { confirm } from "../confirm.js";
import { host, readAnswers, saveAnswer, stopHosting } from "./answers.js";
import { findEntries, type Found } from "./entries.js";
import type { Baseline, Caller, Proposal } from "./proposal.js";

export interface Asking {
  /** Whether to ask about this server even if it has an answer. */
  again(name: string): boolean;
  /** Undefined if nobody answers. */
  ask(name: string, question: string, baseline: Baseline): Promise<boolean | undefined>;
}

export interface Outcome {
  readonly name: string;
  /** `defined` is for a name that the policy has a server for. */
  readonly state: "hosted" | "declined" | "unanswered" | "defined" | "impossible";
  readonly cause?: string;
}

/** A job in the background would be stopped if it read the terminal. */
export function canAsk(): boolean {
  return isatty(0) && isatty(2) && !inBackgroundOf({ fd: 0 });
}

export async function askInTerminal(name: string, question: string): Promise<boolean | undefined> {
  if (!canAsk()) return undefined;
  console.error(question);
  return await confirm(`Host ${name} in this workspace?`);
}

export async function settleOffers(
  caller: Caller,
  agent: string,
  asking: Asking,
): Promise<{ outcomes: Outcome[]; unreadable: string[] }> {
  const workspace = truePath(rawPath(caller.workspace)).path;
  const scope: AcceptedScope = { folders: foldersOf(caller.env), workspace, agent };
  const { entries, unreadable } = await findEntries(scope, caller.startFolder ?? workspace, caller.env);
  const answers = readAnswers(scope);
  const before = hostedIds(scope);
  const hosted = new Map<string, string>();
  let baseline: Baseline | undefined;

  async function settle(found: Found): Promise<Omit<Outcome, "name">> {
    const { name, digest } = found;
    const earlier = answers.get(digest);
    const stands = earlier !== undefined && !asking.again(name);
    const id = earlier || `${name.slice(0, 64)}-${randomBytes(8).toString("hex")}`;
    if (stands && !earlier) return { state: "declined" };
    if (!stands || !before.includes(id) || found.guarded) {
      // Only here is the policy loaded, which a start with nothing new does without.
      const { propose, readBaseline } = await import("./proposal.js");
      baseline ??= await readBaseline(caller, agent);
      if (baseline.policy.mcp.some((server) => server.name === name)) return { state: "defined" };
      if (found.guarded)
        return { state: "impossible", cause: `${found.guarded}; define it in your policy, with [tools] rules` };
      let proposal: Proposal;
      try {
        proposal = await propose(baseline, scope, found, id);
      } catch (error) {
        return { state: "impossible", cause: messageOf(error) };
      }
      const given = stands ? undefined : await asking.ask(name, proposal.question, baseline);
      if (given !== undefined) saveAnswer(scope, digest, given && id);
      const answer = given ?? earlier;
      if (!answer) return { state: answer === false ? "declined" : "unanswered" };
      host(scope, id, proposal);
    }
    hosted.set(name, id);
    return { state: "hosted" };
  }

  const outcomes: Outcome[] = [];
  for (const found of entries)
    if (!hosted.has(found.name)) outcomes.push({ name: found.name, ...(await settle(found)) });
  for (const id of before) if (![...hosted.values()].includes(id)) stopHosting(scope, id);
  return { outcomes, unreadable };
}

/** For the start of an agent. One line names all that is left out without the user having said no. */
export async function offerAtStart(request: RunRequest, agent: string): Promise<void> {
  const { ask, throwaway } = request;
  const { outcomes, unreadable } = await settleOffers(request, agent, {
    again: () => false,
    ask: async (name, question, { policy }) =>
      throwaway || (ask ?? policy.approvals.mode) === "deny" ? undefined : await askInTerminal(name, question),
  });
  const named = (...states: Outcome["state"][]): string =>
    outcomes.flatMap(({ name, state }) => (states.includes(state) ? [name] : [])).join(", ");
  const waiting = throwaway ? named("unanswered", "hosted") : named("unanswered");
  const remedy = throwaway ? "a throw-away copy has only the policy's servers" : `run \`cellward mcp offer ${agent}\``;
  const leftOut = [
    ...(waiting ? [`${waiting} (${remedy})`] : []),
    ...outcomes.flatMap(({ name, cause }) => (cause === undefined ? [] : [`${name} (${cause})`])),
    ...unreadable,
  ];
  const line = `cellward: MCP servers that are not hosted: ${leftOut.join("; ")}`;
  if (leftOut.length > 0) console.error(visible(line.slice(0, OFFER_LIMITS.lineCharacters)));
}
