// Real package managers install from a private registry that only the user's settings name. A tool that is not
// installed is skipped, and `make test` tries only the first few.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { AS_ORDINARY, casesOf, variant } from "../../support/combinations.js";
import { makeWorld, ROOT, USERS } from "../../support/world.js";
import { startRegistry } from "./mock-registry.js";

const npmrc = ({ host, ca }, login) => ({
  ".npmrc": `@corp:registry=https://${host}/npm/\n${login.replace(/^/gm, `//${host}/npm/:`)}
ignore-scripts=true\nsave-exact=true\ncafile=${ca}\naudit=false\nupdate-notifier=false\n`,
});
const INSTALLED = `grep -Eq '"@corp/lib": ?"1.0.0"' package.json; test -f node_modules/@corp/lib/package.json
  test ! -e node_modules/@corp/lib/script-ran`;
const installs = (command) => `echo '{"name":"app"}' > package.json; ${command} @corp/lib; ${INSTALLED}`;

const MAVEN_BUILD = `echo '<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent><groupId>corp</groupId>
      <artifactId>lib</artifactId><version>1.0.0</version></parent></project>' > pom.xml; mvn -Duser.home=$HOME -q validate`;

/** `trusts`: the tool has no setting for a certificate, so the user sets variables. */
const TOOLS = {
  npm: {
    files: (registry) => npmrc(registry, "_authToken=${CORP_TOKEN}"),
    script: installs("npm install"),
  },
  "npm with a password": variant({
    files: (registry, token) => npmrc(registry, `username=dev\n_password=${btoa(token)}`),
    script: installs("npm install"),
  }),
  pnpm: {
    files: (registry, token) => ({
      ...npmrc(registry, `_auth=${btoa(`dev:${token}`)}`),
      ".config/pnpm/config.yaml": "ignoreScripts: true\nsaveExact: true\nupdateNotifier: false\n",
    }),
    script: installs("pnpm add"),
  },
  "yarn 1": variant({
    version: /^1\./,
    files: (registry, token) => ({
      ...npmrc(registry, `_authToken=${token}`),
      ".yarnrc": `--add.exact true\nignore-scripts true\ndisable-self-update-check true\ncafile "${registry.ca}"\n`,
    }),
    script: installs("yarn add"),
  }),
  "yarn 4": variant({
    version: /^[4-9]\./,
    files: ({ host, ca }, token) => ({
      ".yarnrc.yml": `nodeLinker: node-modules\nenableScripts: false\nenableTelemetry: false\ndefaultSemverRangePrefix: ""
httpsCaFilePath: ${ca}\nnpmScopes:\n  corp:\n    npmRegistryServer: https://${host}/npm\n    npmAuthToken: ${token}\n`,
    }),
    script: `touch yarn.lock; ${installs("yarn add")}`,
  }),
  bun: variant({
    files: ({ host, ca }) => ({
      ".bunfig.toml": `[install]\nexact = true\ncafile = "${ca}"
[install.scopes]\ncorp = { url = "https://${host}/npm/", token = "$CORP_TOKEN" }\n`,
    }),
    script: installs("bun add"),
  }),
  pip: variant({
    files: ({ host, ca }, token) => ({
      ".config/pip/pip.conf": `[global]\nindex-url = https://dev:${token}@${host}/pypi/simple/\nextra-index-url =
cert = ${ca}\ndisable-pip-version-check = true\n[install]\nconstraint =\n  ${path.join(ca, "../../pins.txt")}\n`,
      "pins.txt": "lib==1.0.0\n",
    }),
    script: "pip install --target lib lib; test -f lib/lib.py",
  }),
  uv: variant({
    trusts: true,
    files: ({ host }, token) => ({
      ".config/uv/uv.toml": `[[index]]\nurl = "https://dev:${token}@${host}/pypi/simple"\ndefault = true\n`,
    }),
    script: "uv pip install --python /usr/bin/python3 --target lib lib; test -f lib/lib.py",
  }),
  cargo: variant({
    files: ({ host, ca }, token) => ({
      ".cargo/config.toml": `[http]\ncainfo = "${ca}"\n[registries.corp]\nindex = "sparse+https://${host}/cargo/index/"
credential-provider = "cargo:token"\n`,
      ".cargo/credentials.toml": `[registries.corp]\ntoken = "${token}"\n`,
    }),
    script: `mkdir src; touch src/lib.rs; printf '[package]\\nname = "app"\\n[dependencies]\\n' > Cargo.toml
      echo 'lib = { version = "1", registry = "corp" }' >> Cargo.toml; cargo fetch`,
  }),
  go: variant({
    trusts: true,
    files: ({ host }, token) => ({
      ".config/go/env": `GOPROXY=https://dev:${token}@${host}/go\nGOPRIVATE=corp.test\nGONOPROXY=none\n`,
    }),
    script: "go mod init app; go mod download corp.test/lib@v1.0.0",
  }),
  mvn: variant({
    files: ({ plainHost }, token) => ({
      ".m2/settings.xml": `<settings><servers><server><id>corp</id><username>dev</username><password>${token}</password></server>
</servers><mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>http://${plainHost}/maven</url></mirror></mirrors></settings>`,
    }),
    script: MAVEN_BUILD,
  }),
  "mvn with a header": variant({
    files: ({ plainHost }, token) => ({
      ".m2/settings.xml": `<settings><servers><server><id>other</id></server><server><configuration><httpHeaders><property>
<name>Private-Token</name><value>${token}</value></property></httpHeaders></configuration><id>corp</id></server></servers>
<mirrors><mirror><id>corp</id><mirrorOf>*</mirrorOf><url>http://${plainHost}/maven</url></mirror></mirrors></settings>`,
    }),
    script: MAVEN_BUILD,
  }),
  gradle: variant({
    files: ({ plainHost }, token) => ({
      ".gradle/gradle.properties": `corpUrl=http://${plainHost}/maven\ncorpPassword=${token}\norg.gradle.daemon=false\n`,
      ".gradle/init.d/corp.gradle": `allprojects { repositories { maven {
        url corpUrl; credentials { username "dev"; password corpPassword }
        if (delegate.hasProperty("allowInsecureProtocol")) allowInsecureProtocol = true } } }`,
    }),
    script: `echo 'configurations { c }; dependencies { c "corp:lib:1.0.0@pom" }; assert configurations.c.files' > build.gradle
      gradle -g ~/.gradle -q help`,
  }),
};

const FOLDERS = [`${ROOT}/test/tools/node_modules/.bin`, ...process.env.PATH.split(":")];

/** The variables with which the world's user finds the tool. */
async function findTool(world, program, version = /^/) {
  for (const folder of FOLDERS.filter((one) => fs.existsSync(path.join(one, program)))) {
    const env = { PATH: `${folder}:${world.env.PATH}`, RUSTUP_HOME: path.join(folder, "../../.rustup") };
    const { code, stdout } = await world.host(`${program} --version || ${program} version`, { env });
    if (code === 0 && version.test(stdout)) return env;
  }
}

for (const [name, { files, script, version, trusts }, user] of casesOf(TOOLS))
  test(`${name} uses the user's registry, login and settings`, async (t) => {
    // Toolchains in root's home are closed to other users.
    const world = await makeWorld(t, { user: name === "cargo" ? USERS.at(-1) : user, repository: false });
    const found = await findTool(world, name.split(" ")[0], version);
    if (!found) return t.skip("it is not installed");
    const token = world.decoy;
    const registry = await startRegistry(t, world, token);
    for (const [file, content] of Object.entries(files(registry, token))) world.write(`../${file}`, content);
    const env = { ...found, CORP_TOKEN: token, ...(trusts && { SSL_CERT_FILE: registry.ca }) };

    const outside = await world.host(`mkdir ../control; cd ../control; ${script}`, { env });
    assert.equal(outside.code, 0, outside.stdout + outside.stderr);
    registry.seen.length = 0;
    const flags = world.policy(`[network]\nallow = ["${registry.host}", "${registry.plainHost}"]`);
    const inside = await world.inCell(script, { flags, env });
    assert.equal(inside.code, 0, inside.stdout + inside.stderr);
    assert.doesNotMatch(inside.stderr, /refused/);
    assert.ok(registry.seen.some(({ login }) => login));
    // Neither the token nor what stands in for it is left in a lock file.
    assert.equal((await world.host(`grep -rlE '${token}|cellward-placeholder' . || true`)).stdout, "");
  });

for (const user of AS_ORDINARY)
  test(`a registry's token works for that registry alone, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user });
    const registry = await startRegistry(t, world, world.decoy);
    const { host, plainHost, seen } = registry;
    world.write("../.npmrc", npmrc(registry, `_authToken=${world.decoy}`)[".npmrc"]);
    const script = `token=$(sed -n 's/.*_authToken=//p' ~/.npmrc)
      for url in https://${host}/npm/@corp/lib https://${host}/pypi/simple/lib/ http://${plainHost}/npm/@corp/lib; do
        curl -s $trust -o /dev/null -w '%{http_code} ' -H "Authorization: Bearer $token" $url
      done`;
    assert.equal((await world.host(script, { env: { trust: `--cacert ${registry.ca}` } })).stdout, "200 200 200 ");
    seen.length = 0;
    const flags = world.policy(`[network]\nallow = ["${host}", "${plainHost}"]`);
    assert.match((await world.inCell(script, { flags })).stdout, /^200 40[13] 40[13] $/);
    assert.deepEqual(
      seen.filter(({ login }) => login?.includes(world.decoy)).map(({ url }) => url),
      ["/npm/@corp/lib"],
    );
    assert.doesNotMatch((await world.inCell(script)).stdout, /200/);
  });

test("a login in .netrc is for its host on any port, once that port is approved", async (t) => {
  const world = await makeWorld(t);
  const { host, plainHost, ca } = await startRegistry(t, world, world.decoy);
  world.write("../.netrc", `machine localhost login dev password ${world.decoy}\n`);
  const flags = world.policy(
    `[network]\nallow = ["${host}", "${plainHost}"]\nca = ["${ca}"]\nlift.login = ["${host}"]`,
  );
  const script = `for url in https://${host} http://${plainHost}; do curl -sn -o /dev/null -w '%{http_code} ' $url/npm/@corp/lib; done`;
  assert.equal((await world.inCell(script, { flags })).stdout, "200 403 ");
});
