// Random policies and requests over a few names, so that rules overlap often.
import fc from "fast-check";
import { programFacts } from "../support/policy.js";

export const FOLDERS = ["home/a", "home/a/in", "home/b", "home/project/src"];
export const WIDTH = { deny: 0, ask: 1, allow: 2 };

const oneOf = (...values) => fc.constantFrom(...values);
const some = (...values) => fc.uniqueArray(oneOf(...values), { maxLength: 3 });
const table = (model) => fc.record(model, { requiredKeys: [] });

const places = some("~/a", "~/a/in", "~/b");
const patterns = some("src", "src/*.js", "*.js", "~/a/in", "~/b/x.js", ".env", ".vscode", "**/in");
const lift = table({ "secret/*": patterns, "host-executed/editor": patterns });
const endpoints = some(
  ...["*", "a.test", "*.a.test", "x.a.test", "b.test:8443", "b.test:*", "127.0.0.1:5432"],
  ...["GET a.test", "PUT *.a.test", "a.test/p", "POST x.a.test/p/*", { host: "a.test", inspect: false }],
);
const commands = some(
  "git",
  "git push",
  "git push --force",
  "npm",
  "curl",
  { effect: "network" },
  { program: "git", effect: "read" },
);
const toolRules = some("fetch", "s__*", "s__get", "*", { tool: "fetch", arguments: { url: "https://a*" } });
const effect = oneOf("allow", "ask", "deny");
const action = oneOf("log", "redact", "block");

const opening = {
  files: { read: places, write: places, lift },
  env: { pass: some("CI", "AWS_*", "AWS_KEY", "*") },
  network: {
    allow: endpoints,
    ask: endpoints,
    groups: some("npm"),
    private: some("10.0.0.0/8"),
    expose: some(3000, 4000),
    lift: table({ upload: some("a.test", "*") }),
  },
  programs: { allow: commands, ask: commands },
  tools: { allow: toolRules, ask: toolRules },
};
const secrets = table({
  KEY: fc.record({ from: oneOf("env:ONE", "env:TWO"), hosts: some("a.test", "*.a.test", "*") }),
});

export const document = table({
  files: table({ ...opening.files, hide: patterns, ask: patterns, readonly: patterns, deny: patterns }),
  env: table(opening.env),
  network: table({ ...opening.network, deny: endpoints, ask_upload_over: oneOf("1KiB", "1GiB") }),
  programs: table({ ...opening.programs, deny: commands, default: effect }),
  tools: table({ ...opening.tools, deny: toolRules, default: effect }),
  secrets,
  packages: table({ scripts: oneOf("allow", "ask", "off") }),
  signing: table({ action: effect }),
  witness: table({ secret: table({ model: action, egress: action }) }),
  limits: table({ memory: oneOf("1GiB", "8GiB"), processes: oneOf(10, 1000) }),
});

export const ceiling = table({
  ...Object.fromEntries(Object.entries(opening).map(([area, keys]) => [area, table(keys)])),
  secrets,
});

const cross = (...lists) => lists.reduce((all, list) => all.flatMap((one) => list.map((item) => [...one, item])), [[]]);

/** Every request over those names, in the form that the log keeps. */
export function requestsAt(site) {
  const folders = [...FOLDERS, "home/project", "home/project/.vscode", "home/project/src/in", "home"];
  const hosts = ["a.test", "x.a.test", "y.a.test", "b.test", "127.0.0.1", "registry.npmjs.org"];
  const commands = ["git status", "git push", "git push --force", "npm ci", "curl x", "make"];
  return [
    ...cross(folders, ["x.js", ".env", "y"], ["read", "write"]).map(([folder, name, access]) => {
      return { kind: "file", facts: { path: site.at(`${folder}/${name}`), access } };
    }),
    ...cross(hosts, [443, 8443, 5432], ["GET", "POST", "PUT"], ["/", "/p/q"], [0, 1 << 24]).map(
      ([host, port, method, path, uploadBytes]) => {
        return { kind: "network", facts: { scheme: "https", host, port, method, path, uploadBytes } };
      },
    ),
    ...cross(hosts, ["tcp", "ssh"], [22, 443, 8443]).map(([host, scheme, port]) => {
      return { kind: "network", facts: { scheme, host, port } };
    }),
    ...cross(commands, ["read", "network", "unknown"]).map(([command, effect]) => {
      return { kind: "program", facts: { programs: [programFacts(command, { effects: [effect] })] } };
    }),
    ...[{ tool: "run" }, { server: "s", tool: "get" }, { server: "s", tool: "put" }]
      .concat(["https://a.test", "https://b.test"].map((url) => ({ tool: "fetch", arguments: { url } })))
      .map((facts) => ({ kind: "tool", facts })),
  ];
}
