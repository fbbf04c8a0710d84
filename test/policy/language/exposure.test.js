import assert from "node:assert/strict";
import { test } from "node:test";
import { makeSite } from "../../support/policy.js";

const BROWSER = '[mcp.servers.browser]\ncommand = ["browser"]\n';

test("a port that `allow` gives to the host cannot be exposed under another number", async (t) => {
  const site = makeSite(t);
  for (const rule of ['allow = ["localhost:3000"]', 'ask = ["GET 127.0.0.1:3000/a"]'])
    await assert.rejects(
      site.load({ user: `[network]\n${rule}\nexpose = ["8080:3000"]` }),
      /policy.toml:4.*port 3000 cannot be exposed/,
    );
  const both = 'allow = ["localhost:3000"]\nexpose = ["8080:3000"]';
  await site.load({
    user: '[network]\nallow = ["localhost:3000", "*:4000"]\nexpose = [3000, "8080:3000", "8081:4000"]',
  });
  await site.load({ user: "", admin: `[ceiling.network]\n${both}` });
});

test("only an admin's ceiling bounds `cellward expose`", async (t) => {
  const site = makeSite(t);
  const barred = async (layers) => {
    const { network } = await site.load(layers);
    return [3000, 4000].filter((cell) => network.barsExposure({ host: 3000, cell })?.effect === "deny");
  };
  assert.deepEqual(await barred({ workspace: '[network]\ndeny = ["example.test"]' }), []);
  assert.deepEqual(await barred({ admin: "" }), [3000, 4000]);
  assert.deepEqual(await barred({ admin: "[ceiling.network]\nexpose = [3000]" }), [4000]);
  assert.deepEqual(await barred({ admin: '[ceiling]\nopen = ["network"]' }), []);
});

test("neither an untrusted workspace nor a user under a ceiling gives a server the run's loopback", async (t) => {
  const site = makeSite(t);
  const reaches = async (layers) => (await site.load(layers)).mcp[0].running.network.loopback;
  const opened = `${BROWSER}loopback = true`;
  assert.equal(await reaches({ user: opened }), true);
  assert.equal(await reaches({ user: BROWSER, workspace: opened }), false);
  assert.equal(await reaches({ user: opened, workspace: "", admin: BROWSER }), false);
  await assert.rejects(
    site.load({ user: '[mcp.servers.a]\nurl = "https://example.test"\nloopback = true' }),
    /does not go with url/,
  );
});
