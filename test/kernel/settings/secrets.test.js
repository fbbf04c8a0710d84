// Each file and variable of the table arrives in a cell, and no secret in it does.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { TOOLS } from "../../../dist/policy/presets/tools.js";
import { AS_ORDINARY } from "../../support/combinations.js";
import { makeWorld, ROOT, USERS } from "../../support/world.js";

const base64 = (text) => Buffer.from(text).toString("base64");

/** `s()` gives a new secret, and `weak()` one that only its place gives away. Each file has the setting `kept-value`. */
function samples(s, weak) {
  const npmrc = () => `; old: //r.example.test/:_authToken=${weak()}
init-author-name=kept-value
//r.example.test/npm/:_authToken=${weak()} ; the team's
//a.example.test/:_auth=${base64(`dev:${s()}`)}
//b.example.test/:username=dev
//b.example.test/:_password="${base64(s())}"
_authToken=${s()}
@corp:registry=https://dev:${weak()}@c.example.test/
@path:registry=https://d.example.test/${s()}/
https-proxy=http://dev:${weak()}@proxy.example.test:3128
otp-secret=${weak()}
`;
  const pip = () => `[global]
timeout = kept-value
index-url = https://dev:${weak()}@py.example.test/simple/
extra-index-url =
    https://${s()}@py2.example.test/simple
    https://dev:${weak()}@py3.example.test/simple
    https://dev@example.test:${weak()}@py4.example.test/simple
    https://${weak()}:@py5.example.test/
proxy = dev:${weak()}@proxy.example.test:3128
`;
  const cargo = () => `# token = "${weak()}"
[alias]
b = "kept-value"
[registry]
token = "${weak()}"
[registries.corp]
index = "sparse+https://crates.example.test/index/"
token = "Bearer ${weak()}"
[registries.unknown]
token = '${weak()}'
[env]
DEPLOY_PASSWORD = "${weak()}"
`;
  const uv = () => `resolution = "kept-value"
index-url = "https://dev:${weak()}@py.example.test/simple"
[[index]]
url = "https://__token__:${s()}@py2.example.test/simple"
`;
  const maven = () => `<?xml version="1.0"?>
<settings>
  <!-- <server><password>${weak()}</password></server> or ${weak()} -->
  <pluginGroups><pluginGroup>kept-value</pluginGroup></pluginGroups>
  <servers>
    <server><id>corp</id><username>dev</username><password>${weak()}</password></server>
    <server><id>other</id><password><![CDATA[${weak()}]]></password><passphrase>${weak()}</passphrase></server>
    <server><id>header</id><configuration><httpHeaders>
      <property><name>Private-Token</name><value>${weak()}</value></property>
    </httpHeaders></configuration></server>
  </servers>
  <mirrors><mirror><id>corp</id><url>https://maven.example.test/all</url></mirror></mirrors>
  <proxies><proxy><host>proxy.example.test</host><password>${weak()}</password></proxy></proxies>
  <profiles><profile><properties><gpg.passphrase>${weak()}</gpg.passphrase></properties></profile></profiles>
</settings>
`;
  const mise = () => `[tools]
node = "kept-value"
[settings]
github_token = "${weak()}"
[env]
MY_SERVICE = "${weak()}"
`;
  const script = () => `// kept-value, and don't lose ${"ghp_" + s().padEnd(36, "x")}
maven { url "https://dev:${weak()}@maven.example.test/"; credentials { password = "${s()}" } }
credentials { username 'dev'; password '${weak()}' }
credentials(HttpHeaderCredentials) { name = "Private-Token"; value = "${weak()}" }
System.setProperty("https.proxyPassword", "${weak()}")
`;
  const list = () => `kept-value\n# api_key = ${s()}\n`;
  return {
    "~/.config/git/ignore": list,
    "~/.config/git/attributes": list,
    "/etc/gitattributes": list,
    "~/.config/gh/config.yml": () => `editor: kept-value\naliases:\n  x: "api -H 'Authorization: token ${s()}' user"\n`,
    "~/.netrc": () =>
      `# ${weak()}\nmachine a.example.test login kept-value password ${weak()} account ${weak()}\n` +
      `machine b.example.test\n  password "${weak()}"\nmacdef init\nquote ${weak()}\n\ndefault login x password ${weak()}\n`,
    "/etc/npmrc": npmrc,
    "{node}/etc/npmrc": npmrc,
    "~/.npmrc": npmrc,
    "~/.config/pnpm/rc": npmrc,
    "~/.config/pnpm/auth.ini": npmrc,
    "~/.config/pnpm/config.yaml": () => `savePrefix: kept-value\nregistry: https://dev:${weak()}@r.example.test/\n`,
    "~/.yarnrc": () => `init-author-name kept-value\n"//r.example.test/:_authToken" "${weak()}"\n`,
    "~/.yarnrc.yml": () => `initScope: kept-value # ${weak()}
npmAuthToken: ${weak()}
npmScopes:
  corp: { npmRegistryServer: "https://r.example.test", npmAuthIdent: "dev:${weak()}" }
  other: { npmAuthToken: "\${UNSET:-${weak()}}" }
npmRegistries:
  //b.example.test:
    npmAuthIdent: ${base64(`dev:${s()}`)}
`,
    "~/.bunfig.toml": () => `logLevel = "kept-value"
[install]
registry = { url = "https://r.example.test", token = "${weak()}" }
[install.scopes]
"@a" = { username = "dev", password = "${weak()}", url = "https://a.example.test/" }
"@b" = "https://dev:${weak()}@b.example.test/"
`,
    "/etc/xdg/pip/pip.conf": pip,
    "/etc/pip.conf": pip,
    "~/.pip/pip.conf": pip,
    "~/.config/pip/pip.conf": pip,
    "/etc/uv/uv.toml": uv,
    "~/.config/uv/uv.toml": uv,
    "~/.cargo/config": cargo,
    "~/.cargo/config.toml": cargo,
    "~/.cargo/credentials": cargo,
    "~/.cargo/credentials.toml": cargo,
    "~/.config/go/env": () => `GOPRIVATE=kept-value\nGOPROXY=https://dev:${weak()}@go.example.test,direct\n`,
    "/etc/maven/settings.xml": maven,
    "{mvn}/conf/settings.xml": maven,
    "~/.m2/settings.xml": maven,
    "~/.m2/toolchains.xml": maven,
    "~/.gradle/gradle.properties": () => `org.gradle.console=kept-value
corpUrl=https://maven.example.test/all
corpPassword=${weak()}
gpr.key=${s()}
signing.password : ${weak()}
! was ${weak()}
storePassword="a"${weak()}
systemProp.https.proxyPassword=${weak()}
`,
    "~/.gradle/init.gradle": script,
    "~/.gradle/init.gradle.kts": script,
    "~/.gradle/init.d": script,
    "/etc/mise/config.toml": mise,
    "~/.config/mise/config.toml": mise,
    "~/.config/mise/settings.toml": mise,
    "~/.config/mise/conf.d": mise,
    "~/.gitconfig": () => `# ${weak()}
[user]
	name = kept-value
[url "https://dev:${weak()}@git.example.test/"]
	insteadOf = https://git.example.test/
[url "https://git2.example.test/"]
	insteadOf = https://${s()}@git2.example.test/
[http "https://git.example.test/"]
	extraHeader = Authorization: Bearer ${weak()}
[http]
	extraHeader = Private-Token: ${weak()}
	proxy = http://dev:${weak()}@proxy.example.test
[credential]
	helper = "!echo password=${weak()}"
[sendemail]
	smtpPass = ${weak()}
[sometool]
	id = ${s()}
[alias]
	ping = !curl -H 'Authorization: token ${s()}' https://git.example.test
	pong = !curl -u dev:${weak()} https://git.example.test
[core]
	hooksPath = ~/.hooks
	openaiKey = ${weak()}
[includeIf "hasconfig:remote.*.url:https://dev:${weak()}@git.example.test/**"]
	path = .gitconfig-more
`,
    "~/.gitconfig-more": () => `[github]\n\ttoken = ${weak()}\n`,
    "~/.hooks/pre-push": () => `#!/bin/sh\n# kept-value\nSCANNER_API_KEY=${s()} scan\n`,
    "~/.hooks/.env": () => `A=${weak()}\n`,
    "~/.hooks/secrets.yml": () => `a: ${weak()}\n`,
  };
}

function makeSecrets() {
  const all = [];
  const keep = (value) => (all.push(value), value);
  const s = () => keep(`7${randomBytes(24).toString("base64").replace(/\W/g, "x")}`);
  return { all, s, weak: () => keep(`hunter${all.length + 1000}z`) };
}

/** Also finds a secret that is part of a word in Base64. */
function leaked(text, secrets) {
  const decoded = text.match(/[A-Za-z\d+/]{12,}={0,2}/g)?.map((word) => Buffer.from(word, "base64").toString("latin1"));
  const all = [text, ...(decoded ?? [])].join("\n");
  return secrets.filter((secret) => all.includes(secret));
}

const TABLE = Object.values(TOOLS).flatMap(({ files }) => files.map(({ at }) => at));
const EVERYTHING = "env; find -L /cellward/settings ~ /etc/gitconfig -type f -exec cat {} +";

/** The files of /etc are laid over the machine's own, in a mount namespace. */
const WITH_ETC = `mount -t overlay overlay -o lowerdir="$HOME/etc":/etc /etc && exec "$@"`;

for (const user of USERS)
  test(`every file of the table arrives without its secrets, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user });
    const { all, s, weak } = makeSecrets();
    const files = samples(s, weak);
    assert.deepEqual(
      TABLE.filter((at) => !(at in files)),
      [],
    );
    const hasEtc = user.name === "root";
    const names = Object.keys(files).filter((at) => hasEtc || !at.startsWith("/etc/"));
    const placed = (at) => at.replace(/^\{(\w+)\}/, `${world.home}/$1`).replace(/\.d$/, ".d/one.toml");
    for (const at of names) world.write(placed(at).replace(/^~|^(?=\/etc)/, world.home), files[at]());
    for (const program of ["node", "mvn"]) {
      world.write(`../${program}/bin/${program}`, "", 0o755);
      world.write(`../${program}/include/node/node.h`, "");
    }
    fs.appendFileSync(
      world.path("../.npmrc"),
      "//e.example.test/:_authToken=${A}\n@e:registry=https://e.test/${B_TOKEN}/\n",
    );
    const env = {
      PATH: `${world.home}/node/bin:${world.home}/mvn/bin:${world.env.PATH}`,
      A: weak(),
      B_TOKEN: weak(),
      PIP_INDEX_URL: `https://dev:${weak()}@py.example.test/simple`,
      CARGO_REGISTRIES_CORP_TOKEN: weak(),
      NPM_CONFIG_OTP: weak(),
    };
    const control = await world.host("env; find ~ -type f ! -path '*/project/*' -exec cat {} +", { env });
    assert.deepEqual(leaked(control.stdout, all), all);

    const listed = names.filter((at) => TABLE.includes(at)).map(placed);
    const script = `grep -L kept-value ${listed.join(" ")} /cellward/settings/git/global ~/.hooks/pre-push >&2 || true; cat ${listed.join(" ")}; ${EVERYTHING}`;
    const cellward = [process.execPath, `${ROOT}/dist/broker/cli/start.cjs`, "run", "--", "bash", "-ec", script];
    const argv = hasEtc ? ["unshare", "-m", "sh", "-c", WITH_ETC, "sh", ...cellward] : cellward;
    const { code, stdout, stderr } = await world.start(argv, { env }).done;
    assert.match(stderr, /^cellward: cells do not get http.extraHeader from ~\/.gitconfig, [^\n]*\n$/);
    assert.equal(code, 0);
    assert.deepEqual(leaked(stdout, all), []);
    assert.match(stdout, /^PIP_INDEX_URL=https:\/\/dev:cellward-placeholder-\w+@py.example.test\/simple$/m);
    assert.deepEqual(leaked(JSON.stringify(await world.log()), all), []);
  });

for (const user of AS_ORDINARY) {
  test(`a cell cannot change the user's settings, nor have another file copied, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, {
      user,
      setup: `echo save-exact=true > ~/.npmrc; echo "plain=$DECOY" > ~/private; echo 'fund=false' > npmrc
        mkdir -p ~/.config/pnpm ~/.pip; ln -s $PWD/npmrc ~/.config/pnpm/rc; echo '[global]' > ~/.pip/pip.conf
        echo 'registry "https://r.example.test/\${OTHER}"' > yarnrc; ln -s $PWD/yarnrc ~/.yarnrc`,
    });
    const first = await world.inCell(`! echo x 2>/dev/null >> ~/.npmrc; cat ~/.config/pnpm/rc
      rm ~/.npmrc; echo own > ~/.npmrc; ln -sf ${world.home}/private npmrc`);
    assert.equal(first.stdout, "fund=false\n", first.stderr);
    assert.equal(world.read("../.npmrc"), "save-exact=true\n");
    assert.match((await world.host("cat ~/.config/pnpm/rc")).stdout, new RegExp(world.decoy));

    fs.rmSync(world.path("../.pip/pip.conf"));
    const script = `cat ~/.npmrc ~/.npmrc.displaced-* ~/.yarnrc; test ! -e ~/.config/pnpm/rc; test ! -L ~/.pip/pip.conf`;
    const second = await world.inCell(script, { env: { OTHER: "plain" } });
    assert.equal(second.stdout, 'save-exact=true\nown\nregistry "https://r.example.test/${OTHER}"\n');
    assert.equal(second.code, 0);

    const flags = world.policy('[files]\ndeny = ["~/.npmrc"]');
    assert.equal(
      (await world.inCell("test ! -L ~/.npmrc; test ! -e /cellward/settings$PWD/../.npmrc", { flags })).code,
      0,
    );
  });

  test(`settings as people save them are read, and a broken file stops its tool, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user });
    world.write(
      "../.npmrc",
      `\ufeff\r\n//r.example.test/:_authToken = hunter22z\r\n\r\ncache=${world.home}/big/npm\r\n`,
    );
    world.write("../.cargo/credentials.toml", `[registry\ntoken = "${world.decoy}"\n`);
    world.write("../.gitconfig", `[user\n\ttoken = ${world.decoy}\n`);
    const { stdout, stderr } = await world.inCell(`cat ~/.npmrc; ! git status; cat ~/.cargo/*`);
    assert.match(stdout, /^\ufeff\r\n\S+ = cellward-placeholder-\w+\r\n\r\ncache=\/cellward\/home\/big\/npm\r\n#!/);
    assert.ok(!stdout.includes(world.decoy));
    assert.match(stderr, /cells do not get ~\/.cargo\/credentials.toml, since it is not valid TOML/);
    assert.match(stderr, /cells do not get ~\/.gitconfig, since it has a syntax error[^]*bad config line/);
  });
}
