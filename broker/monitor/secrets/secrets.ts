// A run's real credentials. Cells hold placeholders, which are worth nothing anywhere else. The proxy swaps them.
import { isLoopback } from "../../../policy/decide/address.js";
import { parseProxy, PROXY_VARIABLES } from "../../../policy/decide/caller-proxy.js";
import type { Policy, Secret } from "../../../policy/model/policy.js";
import { isDummyKey } from "../../../policy/secrets/dummy-keys.js";
import type { Environment } from "../../protocol/folders.js";
import type { Credential, Placeholder } from "../../protocol/proxy/messages.js";
import type { HeldLogin } from "./login/held-login.js";
import { placeholderFor } from "./placeholder.js";
import { describeSource, readSecret } from "./sources.js";
import { type UsersLogin, UsersLogins } from "./users-logins.js";
import type { Witness } from "./witness.js";

export interface SecretEndpoint {
  readonly host: string;
  readonly port: number;
  readonly secure: boolean;
}

/** Each method takes the policy of the cell that asks. That alone says which secrets are the cell's. */
export interface Secrets {
  /** The variables that hold placeholders. Reads and watches each secret at its first use, or throws. */
  environmentFor(policy: Policy): Record<string, string>;
  placeholdersOf(policy: Policy): Placeholder[];
  /** Empty where no secret may go: to other hosts, and over plain HTTP to any but the host's loopback. */
  forEndpoint(policy: Policy, endpoint: SecretEndpoint): Credential[];
  /** Makes `login` the one that the agent's model route uses. */
  useLogin(login: HeldLogin): void;
  loginOf(policy: Policy): HeldLogin | undefined;
  /** Watches a login from the user's settings, and returns the placeholder that stands for it in a cell. */
  offerLogin(login: UsersLogin): string;
  readonly usersLogins: UsersLogins;
}

/** Those of a policy's secrets that a request to this endpoint can carry. */
export function secretsFor({ secrets }: Policy, endpoint: SecretEndpoint): Secret[] {
  return endpoint.secure || isLoopback(endpoint.host) ? secrets.filter((secret) => secret.isFor(endpoint)) : [];
}

export function openSecrets(callerEnv: Environment, witness: Witness): Secrets {
  const loaded = new Map<string, Credential>();
  const usersLogins = new UsersLogins(witness);
  let heldLogin: HeldLogin | undefined;

  for (const name of [...PROXY_VARIABLES.https, ...PROXY_VARIABLES.http]) {
    const proxy = parseProxy(callerEnv[name] ?? "");
    if (proxy && !isDummyKey(proxy.password || proxy.username))
      witness.watch({ kind: "secret", name, value: proxy.href });
  }

  function load(secret: Secret): Credential {
    const { name, header } = secret;
    const key = `${name} ${describeSource(secret)}`;
    let known = loaded.get(key);
    if (!known) {
      const value = readSecret(secret, callerEnv);
      const placeholder = placeholderFor(name);
      if (!isDummyKey(value)) witness.watch({ kind: "secret", name, value, placeholder });
      known = { placeholder, value: Buffer.from(value).toString("latin1") };
      loaded.set(key, known);
    }
    return { ...known, header };
  }

  return {
    environmentFor: ({ secrets }) =>
      Object.fromEntries(secrets.map((secret) => [secret.name, load(secret).placeholder])),
    placeholdersOf: ({ secrets }) => secrets.map(load).map(({ placeholder, header }) => ({ placeholder, header })),
    forEndpoint: (policy, endpoint) => secretsFor(policy, endpoint).map(load),
    useLogin(login) {
      heldLogin = login;
    },
    loginOf: ({ network }) => (network.model?.login ? heldLogin : undefined),
    offerLogin: (login) => usersLogins.offer(login),
    usersLogins,
  };
}
