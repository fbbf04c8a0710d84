// The part of the language that says how an agent reaches its model.
import * as z from "zod";
import { parseEndpoint, reject } from "./notation.js";
import * as is from "./values.js";

const { table } = is;

const withoutInputs = (text: string): string => text.replace(/\$\{\w+\}/g, "input");

const route = is.written("route", (text) => {
  if (!/^[A-Z]+(,[A-Z]+)* \/\S*$/.test(text)) throw new Error('expected a method and a path: "POST /v1/messages"');
  parseEndpoint(withoutInputs(text).replace(" ", " any"));
});

const SOURCE = /[A-Za-z_][\w*]*(:[\w.*-]+)?|--?[\w-]+/.source;
const SOURCES =
  "a variable, a key of the JSON in one, a setting or an option: MY_URL, MY_CONFIG:url, settings:url or -m";

function withInputs(title: string, form: string, expected: string): z.ZodString {
  const whole = new RegExp(`^(?:${form})$`);
  return is.written(title, (text) => whole.test(withoutInputs(text)) || reject(`expected ${expected}`));
}

const source = withInputs("source", `${SOURCE}|=.+`, SOURCES);
const condition = withInputs("condition", `(?:${SOURCE})(!?=.*)?`, `${SOURCES}, and perhaps =PATTERN`);

const values = z
  .record(is.matching("NAME", /^\w+$/, "a name of letters, digits and _"), is.text)
  .describe("What `${NAME}` stands for in the agent's definition, where this route is taken.");

const provider = {
  url_from: z.array(source).describe("Where the caller names a gateway. The first that is set counts."),
  key: withInputs("VARIABLE", "[A-Za-z_]\\w*", "the name of a variable, such as API_TOKEN").describe(
    "The caller's variable with the API key. The cell's holds a placeholder.",
  ),
  key_from: z.array(source).describe("Where the key is taken from, if not from that variable. `=TEXT` is that text."),
  header: is.header.describe("The header that carries the key."),
  tokens: z.array(is.variable).describe("The caller's variables with a bearer token, which serves as a key does."),
  without_key: is.text.describe("Added to the error if there is no key."),
  paths: z.array(route).describe("The inference routes beneath `url`. Nothing else on that host is open."),
  urls: z
    .array(is.written("endpoint", (text) => parseEndpoint(withoutInputs(text))))
    .describe("Further requests that may carry the key, unless a gateway is named."),
  pass: z.array(source).describe("The caller's variables that choose the model, for the agent's cell."),
  unsupported: z.array(condition).describe("What chooses a route that is not served. It stops the start."),
  values,
  env: z.record(is.variable, is.text).describe("Variables of the agent's cell, unless it uses the login."),
  files: z
    .record(z.string().meta({ title: "PATH" }), z.string())
    .describe("Files of the agent's cell, unless it uses the login."),
};

const otherRoute = table({
  when: z
    .array(condition)
    .describe("It is taken if all of these hold. Each is a source or `${INPUT}`, perhaps with `=` or `!=`."),
  like: is.name.describe("Another route, whose keys apply where this one has none."),
  refuse: is.text.describe("The remedy, for a route that is not served."),
  url: withInputs("URL", "https?://[^/\\s]\\S*", "an http:// or https:// URL").describe("The base URL."),
  ...provider,
}).partial();

const input = table({
  from: z.array(source).describe("The first of these that is set counts. It must be one plain word."),
  before: is.text.min(1).optional().describe("Only what precedes this text counts."),
  implied: z
    .record(is.variable, is.text)
    .optional()
    .describe("Otherwise, the value for the first variable that is set."),
  default: is.text.optional().describe("Otherwise, this. Without it, a route that needs the input is refused."),
});

export const model = table({
  url: is.url.describe("The base URL. `--model-url` and `url_from` replace it."),
  ...provider,
  headers_from: table({
    variable: is.variable.describe("The caller's variable with further headers. The cell's holds placeholders."),
    separator: is.text.describe("What stands between two `Name: value` entries."),
  }),
  gateway_settings: table({
    files: z
      .array(is.text)
      .describe("The agent's settings, each overriding the last. `settings:KEY` reads those that no cell can write."),
    usual: z
      .record(z.string().meta({ title: "KEY" }), z.string())
      .describe("Keys in those files, and their usual values. Any other that is not followed stops the start."),
    variables: is.text.optional().describe("The key of a table whose entries override the caller's variables."),
    reference: is
      .matching("pattern", /^[^*?]+\*[^*?]*$/, "a text with one *, such as {env:*}")
      .optional()
      .describe("The form of a setting that stands for the variable `*`."),
  }),
  inputs: z
    .record(is.name, input)
    .describe("Words that the caller gives, such as a region. A route has them as `${NAME}`."),
  routes: z
    .record(is.name, otherRoute)
    .describe("Other [routes](models.md#add-a-route). The first that fits is taken."),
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
