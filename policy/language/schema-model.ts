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
  login: table({
    url: is.url.optional().describe("The base URL for a subscription, where it differs."),
    token_url: is.url.describe("Where a subscription's token is renewed."),
    urls: z.array(is.endpoint).describe("Further requests that may carry that token."),
  }),
}).partial();
