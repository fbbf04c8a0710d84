import assert from "node:assert/strict";
import { test } from "node:test";
import { makeSite } from "../support/policy.js";

const LEND = { files: { lend: [".env"] } };
const CASES = {
  "the user lends": [{ user: LEND }, true],
  "the user lends a file that they hide": [{ user: { files: { lend: [".env"], hide: [".env"] } } }, true],
  "nothing is lent by default": [{}, false],
  "deny beats lend": [{ user: { files: { lend: [".env"], deny: [".env"] } } }, false],
  "an untrusted workspace cannot lend": [{ workspace: LEND }, false],
  "an untrusted workspace can deny": [{ user: LEND, workspace: { files: { deny: [".env"] } } }, false],
  "a ceiling that does not lend": [{ user: LEND, admin: {} }, false],
  "a ceiling that lends": [{ user: LEND, admin: { ceiling: LEND } }, true],
  "a ceiling lends nothing by itself": [{ admin: { ceiling: LEND } }, false],
  "a ceiling that leaves files open": [{ user: LEND, admin: { ceiling: { open: ["files"] } } }, true],
  "the admin hides it": [{ user: LEND, admin: { files: { hide: [".env"] }, ceiling: { open: ["files"] } } }, false],
  "the admin hides what the ceiling lends": [
    { user: LEND, admin: { files: { hide: [".env"] }, ceiling: LEND } },
    false,
  ],
};

for (const [name, [layers, isLent]] of Object.entries(CASES))
  test(`lend: ${name}`, async (t) => {
    const site = makeSite(t);
    const { files } = await site.load(layers);
    const lends = (path) => {
      const { lend, barsLending } = files.at(site.at(`home/project/${path}`));
      return lend !== undefined && barsLending === undefined;
    };
    assert.deepEqual([lends(".env"), lends(".env.production"), lends(".ENV")], [isLent, false, false]);
  });

test("lend: a workspace's policy lends once it is trusted, and until then the user is told", async (t) => {
  const site = makeSite(t);
  assert.match((await site.load({ workspace: LEND })).warnings.join(), /not trusted.*files\.lend/);
  await site.trust();
  assert.ok((await site.load()).files.at(site.at("home/project/.env")).lend);
});
