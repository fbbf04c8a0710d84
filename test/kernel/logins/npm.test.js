// The real npm installs from a private registry with the token in ~/.npmrc.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../../support/combinations.js";
import { makeWorld } from "../../support/world.js";
import { passed, privateCa, webServer } from "../egress/servers.js";

const REGISTRY = "/api/v4/packages/npm/";
/** As at GitLab, it lies outside the registry's URL. */
const TARBALL = "/api/v4/projects/7/packages/npm/@corp/lib/-/@corp/lib-1.0.0.tgz";

test(
  "a private package installs with no question, and the token cannot change a tag unasked",
  { skip: !ALL_COMBINATIONS },
  async (t) => {
    const setup = `echo {} > package.json; cd; mkdir package; echo '{"name":"@corp/lib","version":"1.0.0"}' > package/package.json
    tar -czf lib.tgz package`;
    const world = await makeWorld(t, { setup, repository: false });
    const ca = await privateCa(world);
    function answer({ url, headers }, response) {
      if (headers.authorization !== `Bearer ${world.decoy}`) return response.writeHead(401).end("{}");
      if (url === TARBALL) return response.end(fs.readFileSync(`${world.home}/lib.tgz`));
      const versions = { "1.0.0": { name: "@corp/lib", version: "1.0.0", dist: { tarball: web.url + TARBALL } } };
      const packument = { name: "@corp/lib", "dist-tags": { latest: "1.0.0" }, versions };
      response.end(JSON.stringify(url === `${REGISTRY}@corp%2Flib` ? packument : {}));
    }
    const web = await webServer(t, { tls: ca.tls, answer });
    const settings = `registry=${web.url}${REGISTRY}\n//${web.authority}${REGISTRY}:_authToken=${world.decoy}\nupdate-notifier=false\n`;
    world.write("../.npmrc", settings);

    const script = `npm install @corp/lib; token=$(sed -n 's/.*_authToken=//p' ~/.npmrc); echo $token
    curl -sS -X PUT -d '"1.0.0"' -H "Authorization: Bearer $token" ${web.url}${REGISTRY}-/package/@corp%2flib/dist-tags/next`;
    const flags = world.policy(`[network]\nallow = ["${web.authority}"]\nca = ["${ca.file}"]`);
    const output = passed(await world.inCell(script, { flags }));
    assert.ok(world.exists("node_modules/@corp/lib/package.json"));
    assert.match(output, /refused to send PUT .* with your login from ~\/.npmrc\n.*network\/login/);
    assert.ok(!output.includes(world.decoy));
    assert.deepEqual(
      web.seen.map(({ method, headers }) => `${method} ${headers.authorization}`).sort(),
      ["GET", "GET", "POST"].map((method) => `${method} Bearer ${world.decoy}`),
    );
  },
);
