// A run's use of the stored login. Another run may renew it at any time, so each use reads it again.
import type { Login } from "../../../../policy/model/policy.js";
import { LOGIN_PLACEHOLDER } from "../../../protocol/proxy/login.js";
import type { Credential } from "../../../protocol/proxy/messages.js";
import type { Witness } from "../witness.js";
import { splitToken } from "./grant.js";
import type { Grant, LoginStore } from "./store.js";

export const LOGIN_HEADER = { placeholder: LOGIN_PLACEHOLDER, header: "authorization" } as const;

export class HeldLogin {
  constructor(
    readonly definition: Login,
    readonly store: LoginStore,
    private readonly witness: Witness,
  ) {}

  /** A policy that names another token endpoint does not get the tokens of this one. */
  grant(): Grant | undefined {
    const { tokenUrl, grant } = this.store.read();
    return grant && tokenUrl === this.definition.tokenUrl ? this.watch(grant) : undefined;
  }

  watch(grant: Grant): Grant {
    for (const [field, token] of Object.entries(grant.tokens)) {
      const value = splitToken(token).secret;
      this.witness.watch({ kind: "secret", name: `login/${field}`, value, placeholder: LOGIN_PLACEHOLDER });
    }
    return grant;
  }

  credentials(): Credential[] {
    const value = this.grant()?.tokens.access_token;
    return value === undefined ? [] : [{ ...LOGIN_HEADER, value }];
  }
}
