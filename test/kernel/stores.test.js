// Package managers record paths in the project. What a cell records must work outside, and the reverse.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { ALL_COMBINATIONS, casesOf, variant } from "../support/combinations.js";
import { makeWorld, ROOT } from "../support/world.js";
import { passed } from "./egress/servers.js";

const TOOLS = path.join(ROOT, "test/tools/node_modules");
const PNPM = { 9: "pnpm-9/bin/pnpm.cjs", 10: "pnpm-10/bin/pnpm.cjs", 12: "pnpm/pnpm" };
const PACKAGES = `echo '{"name":"app","private":true}' > package.json; mkdir ~/package ~/bin
  for name in one two; do
    echo '{"name":"'$name'","version":"1.0.0"}' > ~/package/package.json; echo "// $name" > ~/package/index.js
    tar -C ~ -czf $name.tgz package
  done`;
// What `pnpm setup` leaves, without its download.
const INSTALLED_IN_STORE = `mkdir -p ~/.local/share/pnpm; cd ~/.local/share/pnpm
  own=store/v11/links/@/pnpm/1/node_modules/pnpm; mkdir -p $own bin global/v11/1/node_modules
  cp ${TOOLS}/pnpm/pnpm $own; ln -s ../../../../$own global/v11/1/node_modules/pnpm
  printf '#!/bin/sh\\nexec %s "$@"\\n' $PWD/global/v11/1/node_modules/pnpm/pnpm > bin/pnpm; chmod +x bin/pnpm`;
const setting = (file, line) => `mkdir -p ~/.config/pnpm; printf '${line}' > ~/${file}`;

const CASES = {
  "pnpm 12": { version: 12 },
  "pnpm 10": variant({ version: 10 }),
  "pnpm 9": variant({ version: 9 }),
  "pnpm 10 with store-dir": variant({ version: 10, setup: setting(".npmrc", "store-dir=~/mine\\n") }),
  "pnpm 12 with storeDir": variant({ version: 12, setup: setting(".config/pnpm/config.yaml", "storeDir: ~/mine\\n") }),
  "pnpm 12 with other settings in braces": variant({
    version: 12,
    setup: setting(".config/pnpm/config.yaml", "# mine\\r\\n{ saveExact: true }\\r\\n"),
  }),
  "pnpm 10 from its own installer": variant({
    version: 10,
    setup: "mkdir -p ~/.local/share/pnpm; mv ~/bin/pnpm ~/.local/share/pnpm",
    bin: ".local/share/pnpm",
  }),
  "pnpm 12 from its own installer": variant({
    version: 12,
    setup: INSTALLED_IN_STORE,
    bin: ".local/share/pnpm/bin",
  }),
};

for (const [name, { version, setup = "", bin = "bin" }, user] of casesOf(CASES))
  test(`${name} adds inside and outside, and a cell changes nothing in the host's store, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup: `${PACKAGES}; ln -s ${TOOLS}/${PNPM[version]} ~/bin/pnpm` });
    const pathWith = (folder) => ({
      env: {
        PATH: `${world.home}/${folder}:${world.env.PATH}`,
        npm_config_update_notifier: "false",
        pnpm_config_update_notifier: "false",
      },
    });
    passed(await world.host(setup, pathWith("bin")));
    const options = pathWith(bin);
    const add = "pnpm add --offline --config.package-import-method=hardlink ./one.tgz >&2; pnpm store path";
    const store = passed(await world.host(add, options)).trim();
    const digest = async () => passed(await world.host(`cd ${store}; find . -type f -exec cksum {} + | sort`));
    const before = await digest();
    assert.ok(fs.statSync(world.path("node_modules/one/index.js")).nlink > 1, "a write outside would reach the store");

    const script = `ls -A ${store} 2>/dev/null | grep -vx links || true
      pnpm add --offline ./two.tgz >&2; echo poison >> node_modules/one/index.js; echo poison > ${store}/planted`;
    const inside = await world.inCell(script, options);
    assert.equal(passed(inside), "", "the cell sees the host's store");
    assert.doesNotMatch(inside.stderr, /refused/);
    assert.equal(await digest(), before);
    assert.equal(passed(await world.host("find . -name '*pnpm-store*'; grep -rl /cellward/ . || true")), "");
    passed(await world.host("pnpm remove one --config.offline=true; test -e node_modules/two/index.js", options));

    passed(await world.inCell("rm -r node_modules; pnpm install --offline --store-dir theirs", options));
    const afterwards = await world.host("pnpm store path; pnpm add --offline ./one.tgz 2>&1", options);
    assert.equal(afterwards.stdout.split("\n")[0], store);
    assert.match(afterwards.stdout, /ERR_PNPM_UNEXPECTED_STORE/);
  });

test(
  "a cell names the host's store where the home is on another file system",
  { skip: !ALL_COMBINATIONS },
  async (t) => {
    const world = await makeWorld(t, { setup: "touch pnpm-lock.yaml" });
    const PNPM_HOME = passed(await world.host("mktemp -d -p /dev/shm")).trim();
    t.after(() => fs.rmSync(PNPM_HOME, { recursive: true }));
    const script = Object.values(PNPM)
      .map((program) => `${TOOLS}/${program} store path`)
      .join("\n");
    const options = { env: { PNPM_HOME }, flags: world.policy(`[files]\nread = ["${TOOLS}"]`) };
    const outside = passed(await world.host(script, options));
    assert.match(outside, /\.pnpm-store/);
    assert.equal(passed(await world.inCell(script, options)), outside);
  },
);

test("Yarn's cache has the host's path, and uv is told of the user's Pythons", async (t) => {
  const setup = `touch .pnp.cjs; printf '\\xef\\xbb\\xbf---\\nenableScripts: false\\n' > ~/.yarnrc.yml
    mkdir -p ~/.yarn/berry/cache ~/.local/share/uv/python/cpython; touch ~/.yarn/berry/cache/private.zip`;
  const world = await makeWorld(t, { setup });
  const cache = `${world.home}/.yarn/berry/cache`;
  const script = `tail -n +2 ~/.yarnrc.yml; mkdir ${cache}; touch ${cache}/own.zip; ls ${cache}; ls "$UV_PYTHON_INSTALL_DIR"`;
  assert.equal(
    passed(await world.inCell(script)),
    `globalFolder: "${world.home}/.yarn/berry"\nenableScripts: false\nown.zip\ncpython\n`,
  );
  assert.deepEqual(fs.readdirSync(cache), ["private.zip"]);
});
