// A request that carries the placeholder of one of the user's own logins. It passes the pipeline like any other, and
// only then is the value looked up. Where the login is not to be had, the request goes without, as a stranger's would.
import { formatAuthority, isLoopback } from "../../../policy/decide/address.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Carried, Permit } from "../../protocol/proxy/messages.js";
import { visible } from "../../protocol/visible.js";
import type { Authorized } from "../authorized.js";
import type { Cell } from "../context.js";
import { Refusal } from "../refusal.js";
import { describeRemedy } from "../remedy/describe.js";
import type { LoginUse } from "../secrets/users-logins.js";
import { isKeptFromCells } from "../settings/host-file.js";
import type { Subject } from "../subject.js";
import type { CellNetwork } from "./cell-network.js";
import { describeEndpoint, type Destination, type EndpointRequest, type Route } from "./endpoint.js";
import { reach } from "./reach.js";
import { judgeName, needsNobody } from "./verdict.js";

export type PermittedLogins = Pick<Permit, "credentials" | "withheld">;
type Grant = (route: Authorized<Route>, logins: PermittedLogins) => Permit | undefined;

const namesOf = (uses: readonly LoginUse[]): string => [...new Set(uses.map(({ name }) => name))].join(" and ");

/** Why no login of the user's may go with this request, whatever they would answer. */
function barred({ cell, reachesRun }: CellNetwork, facts: Destination, uses: readonly LoginUse[]): string | undefined {
  // The fetch tool's requests may lead into a cell.
  if (reachesRun || !cell.run.secrets.usersLogins.admits(cell)) return "only your own commands may use it";
  if (cell.policy.network.barsLogins) return "the admin's ceiling does not leave secrets open";
  if (uses.some(({ files = [] }) => files.some((file) => isKeptFromCells(cell.run.policy, file))))
    return "the policy now keeps its file from cells";
  if (facts.scheme !== "https" && !isLoopback(facts.host)) return "plain HTTP would show it to the network";
  return undefined;
}

const DENIED = "you refused it for this run; to be asked again, find that in `cellward approvals rules` and revoke it";

function unanswered(network: CellNetwork, asking: EndpointRequest): string {
  const { rule } = judgeName(network, asking).decision;
  const refused = { subject: describeEndpoint(asking.facts), rule };
  const lasting = rule.remedy === undefined ? [] : describeRemedy(rule.remedy, network.cell, refused);
  const cause = "nobody has approved it; to be asked, repeat with --ask wait";
  return lasting.length === 0 ? cause : `${cause}; ${lasting.map((line) => line.trim()).join(" ")}`;
}

/** Forgets each "no" that the person has taken back, and tells whether one is left. */
function isDenied({ run }: Cell, keys: readonly string[]): boolean {
  const { answers } = run.secrets.usersLogins;
  return keys.some((key) => {
    const answer = answers.get(key);
    if (typeof answer !== "object" || answer instanceof Promise) return false;
    if (!run.approvals.isTakenBack(answer.denied)) return true;
    answers.delete(key);
    return false;
  });
}

/** A request that is worth sending without its login. */
function isRead({ facts, writes }: EndpointRequest): boolean {
  return !writes || facts.onlyReads === true || /^[^?]*\/git-upload-pack$/.test(facts.path ?? "");
}

export async function reachWithLogins(
  network: CellNetwork,
  request: EndpointRequest,
  carried: readonly Carried[],
  grant: Grant,
  signal: AbortSignal,
): Promise<Permit | undefined> {
  const { cell } = network;
  const { facts } = request;
  const logins = cell.run.secrets.usersLogins;
  const { answers } = logins;
  const found = carried.map((one) => logins.find(one, facts));
  const uses = found.filter((use) => use !== undefined);

  function withheld(cause: string): PermittedLogins {
    const reason = `requests to ${formatAuthority(facts)} go without ${namesOf(uses) || "your login"}: ${cause}`;
    network.tellOnce(reason);
    const placeholders = carried.map(({ placeholder }) => placeholder);
    return { credentials: [], withheld: { placeholders, reason: visible(cell.run.witness.scrub(reason)) } };
  }
  const sendWithout = (cause: string): Promise<Permit | undefined> =>
    reach(network, request, (route) => grant(route, withheld(cause)), signal);

  async function withValues(route: Authorized<Route>): Promise<Permit | undefined> {
    // The policy may have been reloaded while the request waited.
    const cause = barred(network, facts, uses);
    if (cause) return grant(route, withheld(cause));
    const { policy } = cell;
    const permitted = await Promise.all(uses.map(async (use) => use.credential(route))).then(
      (credentials): PermittedLogins => ({ credentials }),
      (error: unknown) => {
        if (error instanceof CellwardError) return withheld(error.message);
        throw error;
      },
    );
    // A helper takes time, in which a reload may have closed the way.
    if (cell.policy.version !== policy.version) return undefined;
    if (!permitted.withheld) logins.noteSentTo(facts);
    return grant(route, permitted);
  }

  // Requests that come together share one question.
  const once = uses.filter(({ asks }) => asks === "once").map(({ key }) => key);
  const openQuestion = (): unknown => once.map((key) => answers.get(key)).find((one) => one instanceof Promise);
  while (openQuestion()) await openQuestion();
  signal.throwIfAborted();

  const cause = barred(network, facts, uses) ?? (uses.length < found.length ? "it is for another address" : undefined);
  if (cause) return sendWithout(cause);
  if (isDenied(cell, once)) return sendWithout(DENIED);

  const unasked = once.filter((key) => !answers.has(key));
  // A GET with a body, or one that starts a WebSocket, is no download.
  const isDisguised = request.writes && facts.method !== "POST";
  const isNeeded =
    unasked.length > 0 || uses.some(({ asks }) => asks === "each-time" || (asks === "never" && isDisguised));
  const isLifted = (): boolean => cell.policy.network.lifted(facts).includes("login");
  if (!isNeeded || isLifted()) return reach(network, { ...request, logins: namesOf(uses) }, withValues, signal);

  const extent = unasked.length > 0 ? ", and to use that login for the rest of the run" : "";
  const asking = { ...request, facts: { ...facts, needsLogin: true }, logins: namesOf(uses) + extent };
  const canGoWithout = isRead(request) && needsNobody(network, request);
  if (canGoWithout && !cell.run.approvals.canAsk()) return sendWithout(unanswered(network, asking));

  let end = (): void => undefined;
  const question = new Promise<void>((resolve) => (end = resolve));
  for (const key of unasked) answers.set(key, question);
  const settle = (answer?: "yes" | { readonly denied: Subject }): void => {
    for (const key of unasked.filter((one) => answers.get(one) === question))
      if (answer) answers.set(key, answer);
      else answers.delete(key);
    end();
  };
  try {
    const approved = (route: Authorized<Route>): Promise<Permit | undefined> => {
      // If a reload has lifted the question, nobody has said yes for the rest of the run.
      settle(isLifted() ? undefined : "yes");
      return withValues(route);
    };
    return await reach(network, asking, approved, signal);
  } catch (error) {
    const refusal = error instanceof Refusal ? error : undefined;
    const why = refusal?.unanswered;
    settle(refusal && why === "denied" ? { denied: refusal.subject } : undefined);
    if (!canGoWithout || why === undefined || why === "cancelled") throw error;
    return sendWithout(why === "denied" ? DENIED : unanswered(network, asking));
  }
}
