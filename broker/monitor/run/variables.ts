// The variables that the caller has given with --env, and the hint about those that were set and will not arrive.
import { holdsProxyLogin, PROXY_VARIABLES } from "../../../policy/decide/caller-proxy.js";
import { passes, whyNotGiven } from "../../../policy/decide/environment.js";
import { TOOLS } from "../../../policy/presets/tools.js";
import { isDummyKey } from "../../../policy/secrets/dummy-keys.js";
import { looksSecret } from "../../../policy/tooling/hazards.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Run } from "../context.js";
import { allowCommand } from "../remedy/describe.js";
import { GH_TOKENS } from "../secrets/gh-login.js";
import { readSecret } from "../secrets/sources.js";

type Variables = Readonly<Record<string, string>>;

/** Cellward reads these itself, so setting one for the command has its effect. */
const READ_BY_CELLWARD =
  /^(XDG_\w+|CREDENTIALS_DIRECTORY|NODE_EXTRA_CA_CERTS|SSL_CERT_\w+|SSH_AUTH_SOCK|GIT_CONFIG_GLOBAL|no_proxy)$/i;

export class GivenVariables {
  readonly #told = new Set<string>();

  constructor(
    private readonly run: Pick<Run, "policy" | "policyFile" | "callerEnv" | "tell">,
    private readonly given: Variables = {},
  ) {}

  /** Throws if the policy keeps one of them from cells. */
  check(): void {
    for (const [name, value] of Object.entries(this.given)) {
      const cause = this.#refusal(name, value);
      if (cause) throw new CellwardError("refused", `--env ${name} is refused: ${cause}`);
    }
  }

  /** For a cell that starts now. A reload may have ruled some out since `check`. */
  forCell(): Record<string, string> {
    const allowed = Object.entries(this.given).filter(([name, value]) => {
      const cause = this.#refusal(name, value);
      if (cause) this.#tellOnce(name, `--env ${name} is no longer passed: ${cause}`);
      return !cause;
    });
    return Object.fromEntries(allowed);
  }

  /** `env` is what a cell has got in the end. */
  tellOverridden(env: Variables): void {
    for (const name of Object.keys(this.given).filter((name) => env[name] !== this.given[name]))
      this.#tellOnce(name, `--env ${name} has no effect where Cellward or the policy sets that variable in a cell`);
  }

  /** `names` were set for the command. `carried` are the variables that commands get with their tools and settings. */
  hint(names: readonly string[], carried: Variables, agent = ""): void {
    const { policy, callerEnv } = this.run;
    const handled = new Set([
      ...Object.keys({ ...carried, ...policy.env.set, ...this.given }),
      ...Object.values(PROXY_VARIABLES).flat(),
      ...(policy.network.barsLogins ? [] : GH_TOKENS),
      "GH_HOST",
      // These say where settings lie, and which model, login and folders an agent has.
      ...Object.values(TOOLS).flatMap(({ files }) => files.flatMap(({ movedTo = [] }) => movedTo.join().split(/\W/))),
      ...JSON.stringify(policy.agents[agent] ?? "").split(/\W/),
    ]);
    const dropped = names
      .filter((name) => !handled.has(name) && !passes(policy, name) && !READ_BY_CELLWARD.test(name))
      .filter((name) => !this.#refusal(name, callerEnv[name] ?? ""));
    const [plain, secret] = [dropped.filter((name) => !looksSecret(name)), dropped.filter(looksSecret)];
    const options = plain.map((name) => `--env ${name}`).join(" ");
    const command = allowCommand("env.pass", plain, this.run);
    if (plain.length > 0)
      this.run.tell(
        `commands do not get ${plain.join(", ")}; add ${options}${command ? `, or run \`${command}\`` : ""}`,
      );
    if (secret.length > 0)
      this.run.tell(`commands do not get ${secret.join(", ")}; [secrets] in a policy gives them a placeholder`);
  }

  #refusal(name: string, value: string): string | undefined {
    const secret = this.#secrets().find(
      ([, text]) => value.trim() === text || (!isDummyKey(text) && value.includes(text)),
    );
    const holdsLogin = holdsProxyLogin(name, value) ? "it holds a proxy's login" : undefined;
    const holdsSecret = secret && `it holds the secret ${secret[0]}, for which cells get a placeholder`;
    return whyNotGiven(this.run.policy, name) ?? holdsSecret ?? holdsLogin;
  }

  /** By name. A server's secret or a model's key may not have been read yet, so the witness need not know it. */
  #secrets(): [string, string][] {
    const { policy, callerEnv } = this.run;
    const secrets = [policy, ...policy.mcp.map(({ running }) => running)].flatMap((one) => one.secrets);
    const withheld = policy.env.withheld.map((name) => ({ name, from: { kind: "env", name } as const }));
    return [...secrets, ...withheld].flatMap((secret): [string, string][] => {
      try {
        return [[secret.name, readSecret(secret, callerEnv)]];
      } catch {
        // It has no value to give away. Whoever needs it reports the cause.
        return [];
      }
    });
  }

  #tellOnce(name: string, message: string): void {
    if (!this.#told.has(name)) this.run.tell(message);
    this.#told.add(name);
  }
}
