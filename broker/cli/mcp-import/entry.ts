// What the clients write of one server, in all their spellings.
import * as z from "zod";
import type { Fields } from "../../protocol/json-rpc.js";

const word = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String);
const pairs = z.record(z.string(), word.nullable());

const schema = z
  .object({
    type: z.string(),
    disabled: z.boolean(),
    enabled: z.boolean(),
    description: z.string(),
    command: z.string(),
    args: z.array(word),
    cwd: z.string(),
    env: pairs,
    env_vars: z.array(z.string()),
    url: z.string(),
    httpUrl: z.string(),
    serverUrl: z.string(),
    bearer_token_env_var: z.string(),
    headers: pairs,
    http_headers: pairs,
    env_http_headers: pairs,
  })
  .partial();
export type Entry = z.output<typeof schema>;

/** opencode has the arguments in `command`, and its own way to write a variable. */
function fromOpencode({ command, environment, ...rest }: Fields): Fields {
  const [program, ...args] = Array.isArray(command) ? (command as unknown[]) : [];
  const text = JSON.stringify({
    command,
    env: environment,
    ...rest,
    ...(program !== undefined && { command: program, args }),
  });
  if (text.includes("{file:")) throw new Error("it takes a value from a file");
  return JSON.parse(text.replace(/\{env:(\w+)\}/g, "$${$1}")) as Fields;
}

/** `unread` names the settings that have no place in a server's entry, such as a list of forbidden tools. */
export function readEntry(written: Fields): { entry: Entry; unread: string[] } {
  const isOpencodes = written.type === "local" || written.type === "remote";
  const given = Object.entries(isOpencodes ? fromOpencode(written) : written).filter(([, value]) => value !== null);
  const { data: entry, error } = schema.safeParse(Object.fromEntries(given));
  if (error) throw new Error(error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "));
  return { entry, unread: given.map(([key]) => key).filter((key) => !Object.hasOwn(entry, key)) };
}
