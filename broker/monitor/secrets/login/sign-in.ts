// The operation that stores a new sign-in. A person decides if it is not for the account that signed in last.
import { builtIn } from "../../../../policy/model/decision.js";
import type { Fields } from "../../../protocol/json-rpc.js";
import { CellwardError } from "../../../protocol/errors.js";
import { visible } from "../../../protocol/visible.js";
import type { Cell } from "../../context.js";
import { holdValue, type Operation } from "../../operation.js";
import { submit } from "../../pipeline.js";
import { accountOf, grantOf, replyForCell } from "./grant.js";
import type { HeldLogin } from "./held-login.js";
import type { Grant } from "./store.js";

const SAME_ACCOUNT = builtIn("allow", "model/login", "No other account has signed in before.");
const OTHER_ACCOUNT = builtIn(
  "ask",
  "model/other-account",
  "The owner of this account would get what the agent sends, from every workspace.",
);

interface SignIn {
  readonly login: HeldLogin;
  readonly grant: Grant;
  readonly account: readonly string[];
}

type Held = SignIn & Disposable & { readonly earlier: readonly string[] | undefined };

const same = (one: unknown, other: unknown): boolean => JSON.stringify(one) === JSON.stringify(other);
const nameOf = (account: readonly string[] = []): string => account.join(", ") || "an account that has no name";

const storeLogin: Operation<SignIn, Held, void> = {
  resolve: (_cell, request) => holdValue({ ...request, earlier: request.login.store.read().account }),
  decide: (_cell, { account, earlier }) =>
    earlier === undefined || (account.length > 0 && same(account, earlier)) ? SAME_ACCOUNT : OTHER_ACCOUNT,
  describe: (_cell, { account }) => ({ kind: "network", verb: "keep the login of", object: nameOf(account) }),
  question: (_cell, { grant, account, earlier }) => ({
    binding: JSON.stringify([grant.id, account, earlier]),
    detail: `until now: ${nameOf(earlier)}\nfrom now:  ${nameOf(account)}`,
  }),
  unchanged: (_cell, { login, earlier }) => same(login.store.read().account, earlier),
  async perform({ ended }, { login, grant, account, earlier }) {
    const { store, definition } = login;
    using _lock = await store.lock(ended);
    if (!same(store.read().account, earlier))
      throw new CellwardError("object-changed", "another run has signed in meanwhile; sign in again");
    store.write({ tokenUrl: definition.tokenUrl, account, grant });
  },
};

/** Gives the reply for the cell. */
export async function signIn(cell: Cell, login: HeldLogin, reply: Fields): Promise<Fields> {
  const grant = login.watch(grantOf(login.definition, reply));
  const account = accountOf(login.definition, grant);
  await submit(cell, storeLogin, { login, grant, account });
  cell.run.quarantine.tellIfAllowed(visible(`signed in as ${nameOf(account.slice(0, 1))}, for every workspace`));
  return replyForCell(grant);
}
