// The real mise is tried where it is installed, in `make test-all`.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../../support/combinations.js";
import { makeWorld } from "../../support/world.js";

const folder = process.env.PATH.split(":").find((one) => fs.existsSync(`${one}/mise`));

test("mise has the user's tools, settings and trust", { skip: !ALL_COMBINATIONS || !folder }, async (t) => {
  const world = await makeWorld(t);
  const env = { PATH: `${folder}:${world.env.PATH}` };
  world.write("../.local/share/mise/installs/node/1.2.3/bin/node", "#!/bin/sh\necho node $OWN\n", 0o755);
  const settings = '[settings]\noffline = true\ntrusted_config_paths = ["~/project/listed"]\n';
  world.write("../.config/mise/config.toml", `${settings}[tools]\nnode = "1.2.3"\n`);
  for (const name of ["trusted", "listed", "other"]) world.write(`${name}/mise.toml`, `[env]\nOWN = "${name}"\n`);
  world.write("../elsewhere/mise.toml", "[env]\nA = 1\n");
  await world.host("mise trust -q trusted; mise trust -q ../elsewhere", { env });
  const script = "for name in trusted listed other; do (cd $name; mise exec -- node 2> /dev/null || echo no); done";
  assert.equal((await world.host(script, { env })).stdout, "node trusted\nnode listed\nno\n");
  const { stdout } = await world.inCell(`${script}; ls ~/.local/state/mise/trusted-configs | wc -l`, { env });
  assert.equal(stdout, "node trusted\nnode listed\nno\n1\n");
});
