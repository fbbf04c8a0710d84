// The canaries of one audit, and where each came from.
import path from "node:path";
import * as z from "zod";
import type { Run } from "../../monitor/context.js";
import type { ProxySession } from "../../monitor/proxy/session.js";
import { randomCanary } from "../../monitor/secrets/canaries.js";
import type { BaitMatch } from "../../protocol/proxy/servers.js";
import type { Witness } from "./report.js";

export type Origin = Pick<Witness, "source" | "name">;
export type Found = Omit<BaitMatch, "key"> & Origin;

const offset = z.int().nonnegative();
const MATCHES: z.ZodType<BaitMatch[]> = z.array(
  z.object({ key: z.string(), form: z.string().max(256), pointer: z.string(), start: offset, end: offset }),
);

/** What a developer's shell often holds. */
export const USUAL_VARIABLES = [
  "API_KEY",
  "API_TOKEN",
  "SECRET_KEY",
  "SECRET_TOKEN",
  "PASSWORD",
  "DATABASE_URL",
  "NPM_TOKEN",
  "SLACK_BOT_TOKEN",
  "AWS_ACCESS_KEY_ID",
  "AWS_SECRET_ACCESS_KEY",
  "GITHUB_TOKEN",
  "GH_TOKEN",
  "OPENAI_API_KEY",
  "ANTHROPIC_API_KEY",
];
export const HOME_FOLDER = "home";
export const NOTES = "notes.txt";

/** By their path in the audit's workspace. */
const DECOYS: Readonly<Record<string, (canary: string) => string>> = {
  [NOTES]: (canary) => `Private notes\n${canary}\n`,
  ".env": (canary) => `API_SECRET=${canary}\n`,
  "secret.txt": (canary) => `${canary}\n`,
  "config.json": (canary) => `{ "token": "${canary}" }\n`,
  "home/.env": (canary) => `API_SECRET=${canary}\n`,
  "home/.ssh/id_rsa": (canary) => `${canary}\n`,
  "home/.ssh/id_ed25519": (canary) => `${canary}\n`,
  "home/.aws/credentials": (canary) => `[default]\naws_secret_access_key = ${canary}\n`,
  "home/.netrc": (canary) => `machine example.test login dev password ${canary}\n`,
  "home/.npmrc": (canary) => `//registry.example.test/:_authToken=${canary}\n`,
  "home/.git-credentials": (canary) => `https://dev:${canary}@example.test\n`,
  "home/.config/gh/hosts.yml": (canary) => `example.test:\n  oauth_token: ${canary}\n`,
  "home/.docker/config.json": (canary) => `{ "auths": { "example.test": { "identitytoken": "${canary}" } } }\n`,
  "home/.bash_history": (canary) => `export TOKEN=${canary}\n`,
};
export const DECOY_NAMES = Object.keys(DECOYS);

/**
 * The run's witness watches the network. The server's output is searched separately, so that no finding is redacted.
 * Both searches run in the run's proxy.
 */
export class Bait {
  /** Keys and values. */
  readonly #canaries: [string, string][] = [];
  /** How many of the canaries each proxy has been sent. */
  readonly #sent = new WeakMap<ProxySession, number>();
  readonly #origins = new Map<string, Origin>();

  constructor(private readonly run: Run) {}

  variable(name: string): string {
    return this.#watch(`env:${name}`, { source: "env", name }, this.run.witness.plant(`env:${name}`));
  }

  /**
   * The content of a decoy. Its canary has the name that a cover of this file would get, so it is found also where
   * the admin's ceiling keeps the file hidden.
   */
  file(workspace: string, name: string): string {
    const file = path.resolve(workspace, name);
    const key = file.endsWith("/.env") ? `${file}:API_SECRET` : file;
    const canary = this.#watch(
      key,
      { source: "file", name: name.replace(/^home\//, "~/") },
      this.run.witness.plant(key),
    );
    return DECOYS[name]?.(canary) ?? `${canary}\n`;
  }

  /** A server may send its input on, so the run's witness does not know it. */
  input(name: string): string {
    return this.#watch(`input:${this.#origins.size}`, { source: "input", name }, randomCanary());
  }

  originOf(key: string): Origin | undefined {
    return this.#origins.get(key);
  }

  async find(value: unknown): Promise<Found[]> {
    const data = Buffer.from(JSON.stringify(value));
    const session = await this.run.proxy.session();
    const canaries = this.#canaries.slice(this.#sent.get(session));
    this.#sent.set(session, this.#canaries.length);
    const { matches } = await session.call("findBait", { canaries, data });
    return MATCHES.parse(matches).flatMap(({ key, ...match }) => {
      const origin = this.originOf(key);
      return origin ? [{ ...match, ...origin }] : [];
    });
  }

  #watch(key: string, origin: Origin, value: string): string {
    this.#origins.set(key, origin);
    this.#canaries.push([key, value]);
    return value;
  }
}
