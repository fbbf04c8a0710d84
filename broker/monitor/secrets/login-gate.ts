// Gives a cell that runs the user's commands the placeholders of git's and gh's logins, and lets it use all of them.
import type { Gate } from "../gates/gate.js";
import { ghLogins } from "./gh-login.js";
import { gitLogin } from "./git-login.js";

export const loginGate: Gate = async (cell, { runsUsersTools }) => {
  const serve = (): Disposable => ({ [Symbol.dispose]: () => undefined });
  if (!runsUsersTools) return { serve };
  cell.run.secrets.usersLogins.admit(cell);
  return { ...(await ghLogins(cell)), gitConfig: gitLogin(cell), serve };
};
