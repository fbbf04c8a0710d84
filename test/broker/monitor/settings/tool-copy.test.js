// Which values of a tool's settings stay, and for which address and with which approval each login is offered.
import assert from "node:assert/strict";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { Copies } from "../../../../dist/broker/monitor/settings/copies.js";
import { copyTool } from "../../../../dist/broker/monitor/settings/tool-copy.js";
import { TOOLS } from "../../../../dist/policy/presets/tools.js";
import { makeSite } from "../../../support/policy.js";

async function copy(t, files, callerEnv = {}, layers = {}) {
  const home = fs.realpathSync(fs.mkdtempSync(`${os.tmpdir()}/cellward-test-`));
  t.after(() => fs.rmSync(home, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(`${home}/${name}`), { recursive: true });
    fs.writeFileSync(`${home}/${name}`, text);
  }
  const [offered, told, env] = [[], [], {}];
  const run = {
    callerEnv,
    policy: await makeSite(t).load(layers),
    folders: { home, config: `${home}/.config/cellward` },
    workspace: `${home}/project`,
    searchPath: "",
    tell: (text) => told.push(text),
    witness: { watch() {}, plant: () => "CANARY" },
    secrets: { offerLogin: ({ value, url, asks }) => (offered.push(`${value} ${url} ${asks}`), "LOGIN") },
  };
  const copies = new Copies(run, { paths: [] });
  // The machine's own files in /etc stay out of it.
  for (const tool of Object.values(TOOLS)) {
    const inHome = tool.files.filter(({ at }) => at.startsWith("~/"));
    Object.assign(env, (await copyTool(copies, { ...tool, files: inHome })).env);
  }
  return { offered, told, env, shown: (name) => copies.contentAt(`~/${name}`) };
}

test("settings that only sound or look like secrets stay", async (t) => {
  const id = "9f2c41d7-6b3e-4a58-b0c1-7d94e2a6f385";
  const feed = `//pkgs.dev.azure.com/corp/${id}/_packaging/main/npm/registry/`;
  const files = {
    ".npmrc": String.raw`@private:registry=https:${feed}
${feed}:username=corp
ca[]="-----BEGIN CERTIFICATE-----\nMIIDdzCCAl+gAwIBAgIEAgAAuTANBgkqhkiG9w0BAQUFADBaMQswCQYDVQQGEwJJ\n-----END CERTIFICATE-----"
`,
    ".cargo/config.toml":
      '[net.ssh]\nknown-hosts = ["a.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFO4Q5T0UV0SQevair9PFwoxY9dl4pQl3u5phoqJH3cF"]\n',
    ".gradle/init.gradle":
      'privateRepo = "https://a.test/"\npassword = System.getenv("CORP_TOKEN")\npassword "${corpPassword}"\n',
  };
  const { shown } = await copy(t, { ...files, ".yarnrc": `registry "https://r.test/auth/${id}/npm/"\n` });
  for (const [name, text] of Object.entries(files)) assert.equal(shown(name), text);
  assert.equal(shown(".yarnrc"), 'registry "https://r.test/auth/CANARY/npm/"\n');
});

test("only a registry's login downloads unasked, and only at the registry that is in force", async (t) => {
  const files = {
    ".netrc": "machine a.test login one password x-oauth-basic\n",
    ".npmrc": "_authToken=two\nregistry=https://overridden.test/\n@a:registry=https://u:three@c.test/\n",
    ".yarnrc.yml": "npmAuthToken: ${UNSET:-four}\n",
    ".config/uv/uv.toml": '[[index]]\nurl = "https://u@e.test:five@e.test/simple"\n',
    ".cargo/config.toml": '[env]\nSEARCH_INDEX = "https://u:six@f.test/"\n',
    ".gradle/gradle.properties": "aUrl=https://g.test/maven\naToken=seven\nvaultUrl=https://h.test\nvaultToken=eight\n",
    ".config/mise/config.toml": '[env]\nSEARCH_URL = "https://u:nine@i.test/"\n',
  };
  const env = { npm_config_registry: "https://b.test/", YARN_NPM_REGISTRY_SERVER: "https://d.test/" };
  const { offered, shown } = await copy(t, files, env);
  assert.deepEqual(offered, [
    "one https://a.test/ always",
    "two https://b.test/ for-writes",
    "three https://c.test/ for-writes",
    "four https://d.test/ for-writes",
    "five https://e.test/ for-writes",
    "six https://f.test/ always",
    "seven https://g.test/maven for-writes",
    "nine https://i.test/ always",
  ]);
  assert.equal(shown(".netrc"), "machine a.test login LOGIN password x-oauth-basic\n");
});

test("a variable stays out if it holds a secret of the policy, or is beyond the admin's ceiling", async (t) => {
  const callerEnv = { GOFLAGS: "-mod=mod", RUSTFLAGS: "-g", PIP_INDEX_URL: "https://u:one@a.test/" };
  const user = { secrets: { INDEX: { from: "env:PIP_INDEX_URL", hosts: ["b.test"] } } };
  const free = await copy(t, {}, callerEnv, { user });
  assert.deepEqual([free.env, free.offered, free.told], [{ GOFLAGS: "-mod=mod", RUSTFLAGS: "-g" }, [], []]);
  const admin = { ceiling: { env: { pass: ["GOFLAGS"] } } };
  const bounded = await copy(t, {}, { GOFLAGS: "-mod=mod", RUSTFLAGS: "-g" }, { admin });
  assert.deepEqual(bounded.env, { GOFLAGS: "-mod=mod" });
  assert.match(bounded.told.join(), /^cells do not get \$RUSTFLAGS: this is beyond the admin's ceiling/);
});
