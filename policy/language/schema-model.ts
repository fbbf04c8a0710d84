// The part of the language that says how an agent reaches its model.
import * as z from "zod";
import { parseEndpoint } from "./notation.js";
import * as is from "./values.js";

const { table } = is;

const route = is.written("route", (text) => {
  if (!/^[A-Z]+(,[A-Z]+)* \/\S*$/.test(text)) throw new Error('expected a method and a path: "POST /v1/messages"');
  parseEndpoint(text.replace(" ", " any"));
});

const callerValue = is.matching(
  "value",
  /^[A-Za-z_][\w*]*(:[\w.-]+)?$/,
  "a variable, or a key of the JSON in one: MY_URL or MY_CONFIG:model.url",
);

const values = z
  .record(is.matching("NAME", /^\w+$/, "a name of letters, digits and _"), is.text)
  .describe("What `${NAME}` stands for in the agent's definition, where this route is taken.");

export const model = table({
  url: is.url.describe("The base URL. `--model-url` and `url_from` replace it."),
  url_from: z.array(callerValue).describe("The caller's variables that name a gateway. The first that is set counts."),
  key: is.variable.describe("The caller's variable with the API key. The cell's holds a placeholder."),
  header: is.header.describe("The header that carries the key."),
  tokens: z.array(is.variable).describe("The caller's variables with a bearer token, which serves as a key does."),
  headers_from: table({
    variable: is.variable.describe("The caller's variable with further headers. The cell's holds placeholders."),
    separator: is.text.describe("What stands between two `Name: value` entries."),
  }),
  pass: z.array(callerValue).describe("The caller's variables that choose the model, for the agent's cell."),
  unsupported: z.array(callerValue).describe("Variables that choose a route that is not served. They stop the start."),
  gateway_settings: table({
    files: z.array(is.text).describe("The agent's own settings files on the host, which its cell does not get."),
    usual: z
      .record(z.string().meta({ title: "KEY" }), z.string())
      .describe("Keys in those files, and their usual values. With any other, the caller must name the URL."),
  }),
  paths: z.array(route).describe("The inference routes beneath `url`. Nothing else on that host is open."),
  values,
  env: z.record(is.variable, is.text).describe("Variables of the agent's cell, unless it uses the login."),
  login: table({
    url: is.url.optional().describe("The base URL for a subscription, where it differs."),
    token_url: is.url.describe("The OAuth token endpoint. Cellward keeps the tokens in its replies."),
    revoke_url: is.url.optional().describe("Where the agent revokes its token. That removes the stored login."),
    urls: z.array(is.endpoint).describe("Further requests that may carry the access token."),
    sign_in_urls: z.array(is.endpoint).optional().describe("Requests that are open only with `--login`."),
    account: z
      .array(is.text)
      .optional()
      .describe("Fields of the reply, or claims such as `id_token.email`, that together name the account."),
    details: z
      .array(is.text)
      .optional()
      .describe("Further fields of the reply that are no secret. The agent gets them."),
    file: table({
      path: is
        .matching("file", /^~(\/(?!\.\.?(\/|$))[^/]+)+$/, "a file in the agent's home, such as ~/.mine/login.json")
        .describe("The agent's login file, which is written with placeholders at each start."),
      fields: z
        .record(z.string().meta({ title: "KEY" }), is.text)
        .describe("Its JSON keys. Each takes a field of the reply, a claim, `scopes`, `expires_at` or `issued_at`."),
      expired: z.boolean().optional().describe("Has the agent renew at each start. Cellward answers that itself."),
    }).optional(),
    values: values.optional(),
  }),
}).partial();
