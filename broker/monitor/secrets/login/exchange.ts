// Signing in, renewing and signing out. The proxy speaks to the vendor; what is decided and stored is here.
// The login serves every workspace, so an agent that could put another account in its place would get all their data.
import { Owner } from "../../../../native/binding/owner.js";
import { builtIn, type Decision } from "../../../../policy/model/decision.js";
import { OWN_CREDENTIAL, SIGN_IN_CLOSED } from "../../../../policy/decide/narrow.js";
import { CellwardError } from "../../../protocol/errors.js";
import type { Fields } from "../../../protocol/json-rpc.js";
import { LOGIN_LIMITS } from "../../../protocol/limits.js";
import { type LoginPermit, type LoginStep } from "../../../protocol/proxy/login.js";
import type { Cell } from "../../context.js";
import type { CellNetwork } from "../../network/cell-network.js";
import { withoutQuestion } from "../../operation.js";
import { submit } from "../../pipeline.js";
import type { ProxySession } from "../../proxy/session.js";
import { accountOf, grantOf, placeholderOf, replyForCell, standsFor } from "./grant.js";
import type { HeldLogin } from "./held-login.js";
import { signIn } from "./sign-in.js";
import type { Grant } from "./store.js";

const OWN_LOGIN = builtIn("allow", "model/login", "This is the agent's login.");
const OTHER_GRANT = builtIn("deny", "model/other-grant", "The token endpoint serves only to sign in and to renew.");
const VERBS = {
  "sign-in": "sign in at",
  renew: "renew the login at",
  "sign-out": "sign out at",
  other: "ask for a token at",
} as const satisfies Record<LoginStep, string>;
const SIGNED_OUT = { error: "invalid_grant", error_description: "Cellward holds no login; sign in with --login" };

/** A request to the vendor that the proxy has been allowed. `end` gives the cell's reply for the vendor's. */
class LoginExchange {
  constructor(readonly end: (reply: Fields | undefined) => Promise<Fields | undefined> | Fields | undefined) {}
}

function decideStep({ policy }: Cell, step: LoginStep, held: string | undefined): Decision {
  if (step === "other") return OTHER_GRANT;
  if (step === "sign-in") return policy.network.model?.signsIn ? OWN_LOGIN : SIGN_IN_CLOSED;
  return held === undefined ? OWN_CREDENTIAL : OWN_LOGIN;
}

/** `held` is the placeholder that the cell has presented. */
export async function beginLoginStep(
  network: CellNetwork,
  { step, held }: { readonly step: LoginStep; readonly held?: string },
): Promise<LoginPermit> {
  const { cell } = network;
  const login = cell.run.secrets.loginOf(cell.policy);
  if (!login) throw new CellwardError("invalid", "this cell uses no login");
  const operation = withoutQuestion({
    decide: () => decideStep(cell, step, held),
    describe: () => ({ kind: "network", verb: VERBS[step], object: new URL(login.definition.tokenUrl).host }),
    perform: () => undefined,
  });
  await submit(cell, operation, undefined);
  if (step === "sign-in") {
    const exchange = open(network, (reply) => reply && signIn(cell, login, reply));
    return { exchange, url: login.definition.tokenUrl };
  }
  return (step === "renew" ? renew : signOut)(network, login, held ?? "");
}

export async function endLoginStep(
  { handles }: ProxySession,
  { exchange, reply }: { readonly exchange: number; readonly reply?: Fields },
): Promise<{ answer?: Fields }> {
  const { end } = handles.get(exchange, LoginExchange);
  handles.remove(exchange);
  return { answer: await end(reply) };
}

function open({ session }: CellNetwork, end: LoginExchange["end"]): number {
  const handle = session.handles.next();
  session.handles.add(handle, new LoginExchange(end));
  return handle;
}

const isUsable = ({ expiresAt = Infinity }: Grant): boolean => expiresAt - Date.now() > LOGIN_LIMITS.marginMs;

/** A refresh token is good once, and a second use revokes the login. So the lock is held until the next is stored. */
async function renew(network: CellNetwork, login: HeldLogin, held: string): Promise<LoginPermit> {
  const { store, definition } = login;
  const { session, cell } = network;
  using owner = new Owner();
  owner.own(await store.lock(AbortSignal.any([cell.ended, session.ended])));
  session.ended.throwIfAborted();
  const grant = login.grant();
  const token = grant?.tokens.refresh_token;
  if (grant && held !== placeholderOf(grant) && isUsable(grant)) return { status: 200, answer: replyForCell(grant) };
  if (!grant || token === undefined) return { status: 400, answer: SIGNED_OUT };

  // If the disk is full, that shows now, while the refresh token is still good.
  const stored = store.read();
  store.write(stored);
  owner.own(network.keepOpen());
  const kept = owner.move();
  const release = (): void => kept[Symbol.dispose]();
  session.ended.addEventListener("abort", release);
  const exchange = open(network, (reply) => {
    using _kept = kept;
    session.ended.removeEventListener("abort", release);
    if (!reply) return undefined;
    const next = login.watch(grantOf(definition, reply, grant));
    const account = stored.account?.length ? stored.account : accountOf(definition, next);
    store.write({ ...stored, account, grant: next });
    return replyForCell(next);
  });
  return { exchange, url: definition.tokenUrl, token };
}

/** The login is forgotten even if the vendor cannot be told. */
async function signOut(network: CellNetwork, login: HeldLogin, held: string): Promise<LoginPermit> {
  const { store, definition } = login;
  using _lock = await store.lock(network.cell.ended);
  const grant = login.grant();
  // After a new sign-in an agent revokes the tokens that it had before.
  if (!grant || !standsFor(held, grant) || !definition.revokeUrl) return { status: 200, answer: {} };
  store.write({ ...store.read(), grant: undefined });
  network.tell("signed out, in every workspace");
  const token = grant.tokens.refresh_token ?? grant.tokens.access_token;
  return { exchange: open(network, () => undefined), url: definition.revokeUrl, token };
}
