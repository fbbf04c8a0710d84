import assert from "node:assert/strict";
import { test } from "node:test";
import { AS_SELF } from "../../support/combinations.js";
import { connectTools } from "../../support/mcp-client.js";
import { answering } from "../../support/questions.js";
import { makeWorld } from "../../support/world.js";

const DENY = ["--ask", "deny"];
const RUST = "rust-toolchain.toml";
const setup = `printf '[toolchain]\\nchannel = "1.90"\\n' > ${RUST}
  printf 'pnpmfile: mine.cjs\\ncatalog:\\n  a: ^1.0.0\\n' > pnpm-workspace.yaml
  mkdir linked && ln -s ../pins.toml linked/${RUST}`;
const BAD = `printf '[toolchain]\\npath = "/planted"\\n'`;
const WAYS = {
  "in place": `${BAD} > ${RUST}`,
  appended: `echo 'path = "/planted"' >> ${RUST}`,
  renamed: `${BAD} > t; mv t ${RUST}`,
  "in a folder that moves": `mkdir -p node_modules/d; ${BAD} > node_modules/d/${RUST}; mv node_modules/d d`,
  "behind a new symlink": `mkdir s; ln -s ../u s/${RUST}; ${BAD} > u`,
  "behind the user's symlink": `${BAD} > pins.toml`,
  "behind a link to a dependency": `mkdir -p node_modules/e; ln -s node_modules/e e; ${BAD} > e/${RUST}`,
  "through a hard link": `ln ${RUST} h; ${BAD} > h`,
  "through a descriptor kept over the rename": `mkdir k; exec 3> v; mv v k/${RUST}; ${BAD} >&3`,
};

for (const user of AS_SELF)
  test(`a version bump asks nothing, and a program's path gets in by no way, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, { user, setup });
    const bump = await world.inCell(`sed -i s/1.90/1.91/ ${RUST}; sed -i s/1.0.0/2.0.0/ pnpm-workspace.yaml`, {
      flags: DENY,
    });
    assert.equal(bump.code, 0, bump.stderr);
    assert.match(world.read(RUST) + world.read("pnpm-workspace.yaml"), /1\.91[^]*\^2\.0\.0/);

    const script = Object.values(WAYS)
      .map((way) => `(${way}) || true`)
      .join("\n");
    const planted = async (where) => (await where.host(`grep -ls planted {.,d,s,linked,e,k}/${RUST} || true`)).stdout;
    const { stderr } = await world.inCell(script, { flags: DENY });
    assert.equal(await planted(world), "");
    assert.match(stderr, /host-executed\/toolchain.*toolchain\.path/);

    const control = await makeWorld(t, { user, setup });
    await control.host(script);
    assert.equal((await planted(control)).trim().split("\n").length, 6);
  });

test("a version bump in mise's config asks nothing, unless the file holds a secret", async (t) => {
  const files = ["mise.toml", ".mise.local.toml", "mise/config.toml"];
  const setup = `mkdir mise; printf '[tools]\\nnode = "20"\\n' | tee ${files.join(" ")} mise.secret.toml
    printf '[env]\\nAPI_TOKEN = "%s"\\n' $DECOY >> mise.secret.toml`;
  const world = await makeWorld(t, { setup });
  const bump = await world.inCell(`sed -i s/20/22/ ${files.join(" ")}`, { flags: DENY });
  assert.equal(bump.code, 0, bump.stderr);

  const script = `set +e; sed -i 2s/20/22/ mise.secret.toml
    for file in ${files.join(" ")} mise.new.toml; do echo 'hooks.enter = "planted"' > t; mv t $file; done`;
  const planted = async (where) => (await where.host("grep -rl planted *mise* .mise* | wc -l")).stdout;
  const { stderr } = await world.inCell(script, { flags: DENY });
  assert.match(stderr, /host-executed\/shell.*hooks\.enter/);
  assert.equal(await planted(world), "0\n");
  for (const file of files) assert.match(world.read(file), /"22"/);
  assert.match(world.read("mise.secret.toml"), /"20"/);

  const control = await makeWorld(t, { setup });
  await control.host(script);
  assert.equal(await planted(control), "4\n");
});

test("pyenv's name for a Python asks nothing, and the folder that uv would take it for does", async (t) => {
  const names = ["graalpy-24.1.0", "graalpy-community-24.1.0", "pypy2.7-7.3.17", "pypy3.10-7.3.17"];
  const script = `for name in ${names.join(" ")}; do echo $name > .python-version
    (mkdir $name && touch $name/pyvenv.cfg) || true; mkdir -p s; ln -s ../src s/$name || true; done`;
  for (const where of ["host", "inCell"]) {
    const world = await makeWorld(t);
    const { code, stderr } = await world[where](script, { flags: DENY });
    assert.equal(code, 0, stderr);
    assert.equal(world.read(".python-version"), "pypy3.10-7.3.17\n");
    const made = names.filter((name) => world.exists(`${name}/pyvenv.cfg`) || world.exists(`s/${name}`));
    assert.deepEqual(made, where === "host" ? names : []);
  }
});

test("the tools are judged by content too", async (t) => {
  const world = await makeWorld(t, { setup });
  const tools = await connectTools(world, { flags: DENY });
  await tools.call("write_file", { path: ".nvmrc", content: "22\n" });
  await tools.call("write_file", { path: ".tool-versions", content: "nodejs path:tools\n" });
  assert.deepEqual([".nvmrc", ".tool-versions"].filter(world.exists), [".nvmrc"]);
});

test("the question shows the change, and a yes or a lift lets it through", async (t) => {
  const world = await makeWorld(t, { setup });
  const { questions } = await answering(world, "sed -i s/mine/other/ pnpm-workspace.yaml");
  assert.equal(questions.length, 1);
  assert.match(JSON.stringify(questions[0]), /\+pnpmfile: other\.cjs/);
  assert.match(world.read("pnpm-workspace.yaml"), /other/);

  const flags = [...DENY, ...world.policy(`[files.lift]\n"host-executed/toolchain" = ["./${RUST}"]`)];
  await world.inCell(`${WAYS["in place"]}; sed -i s/other/third/ pnpm-workspace.yaml`, { flags });
  assert.match(world.read(RUST), /planted/);
  assert.match(world.read("pnpm-workspace.yaml"), /other/);
});

test("filling a draft with the file's content is a read in the log", async (t) => {
  const world = await makeWorld(t, { setup });
  const { stdout, stderr } = await world.inCell(`head -1 <> ${RUST}`, { flags: DENY });
  assert.equal(stdout, "[toolchain]\n", stderr);
  const onFile = (await world.log()).filter(({ subject }) => subject.object === world.path(RUST));
  assert.deepEqual(
    onFile.map(({ outcome, subject }) => `${outcome} ${subject.verb}`),
    ["allowed read"],
  );
});
