// Reads and writes the hosts.yml of GitHub's command, gh.

export interface GhHost {
  readonly name: string;
  readonly user?: string;
  readonly protocol?: string;
  /** Absent where the keyring holds it. */
  readonly token?: string;
}

type Hosts = Record<string, Record<string, unknown> | undefined>;

const HOST_NAME = /^[a-z\d][a-z\d.-]*(?::\d+)?$/i;

export const isGhHost = (name: string): boolean => HOST_NAME.test(name);

/** The library's error is not passed on, since it quotes the file. */
async function readYaml(text: string): Promise<unknown> {
  const { parse } = (await import("yaml")).default;
  try {
    return parse(text, { schema: "failsafe", uniqueKeys: false, logLevel: "error" }) || {};
  } catch {
    return undefined;
  }
}

/** Undefined for a file with a syntax error. */
export async function parseGhHosts(text: string): Promise<GhHost[] | undefined> {
  const hosts = await readYaml(text);
  if (typeof hosts !== "object") return undefined;
  const word = (value: unknown): string | undefined => (typeof value === "string" && value !== "" ? value : undefined);
  return Object.entries(hosts as Hosts)
    .filter(([name]) => isGhHost(name))
    .map(([name, fields]) => ({
      name,
      user: word(fields?.user),
      protocol: word(fields?.git_protocol),
      token: word(fields?.oauth_token),
    }));
}

/** Since version 2.40, gh also lists each account under `users`. JSON's strings are YAML's too. */
export function formatGhHosts(hosts: readonly GhHost[]): string {
  const line = (depth: number, key: string, value?: string): string =>
    value === undefined ? "" : `${"    ".repeat(depth)}${key}:${value && ` ${JSON.stringify(value)}`}\n`;
  const entries = hosts.map(({ name, user, protocol, token }) => {
    const users = user && line(1, "users", "") + line(2, JSON.stringify(user), "") + line(3, "oauth_token", token);
    const fields = line(1, "user", user) + line(1, "git_protocol", protocol) + line(1, "oauth_token", token);
    return line(0, JSON.stringify(name), "") + fields + (users ?? "");
  });
  return entries.join("") || "{}\n";
}
