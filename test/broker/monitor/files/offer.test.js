// Which layers of a policy keep an outside file from being offered.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { holdOutside, offerOf } from "../../../../dist/broker/monitor/files/outside/offer.js";
import { Aliases } from "../../../../dist/broker/monitor/files/survey/aliases.js";
import { holdRoots } from "../../../../dist/broker/monitor/files/view.js";
import { forServer, readOnly } from "../../../../dist/policy/decide/narrow.js";
import { makeSite } from "../../../support/policy.js";

/** `offered` gives "rw", "r" or "", followed by the layers that ask about a write. */
function siteWithFiles(t) {
  const site = makeSite(t);
  for (const name of ["home/shown/a", "home/shown/part/a", "home/other/a"]) site.raw(name, "");
  fs.symlinkSync("../other/a", site.at("home/shown/link"));
  const host = { roots: holdRoots(["/"], "runtime") };
  t.after(() => host.roots[0].held[Symbol.dispose]());
  const offered = (policy, name) => {
    const run = { folders: site.options.folders, callerEnv: {} };
    const cell = { policy, run, view: { roots: [] }, survey: { host, aliases: new Aliases(host) } };
    const found = holdOutside(cell, site.at(`home/${name}`));
    const [read, write] = [false, true].map((writes) => offerOf(cell, found, writes));
    found.file[Symbol.dispose]();
    const asking = new Set(write?.asking.map(({ rule }) => ` ${rule.layer}`));
    return [read && "r", write && "w", ...asking].join("");
  };
  return { site, offered };
}

const NAMES = ["shown/a", "shown/part/a", "other/a", "shown/link"];
const CASES = {
  "no admin": [{}, ["rw", "rw", "rw", "rw"]],
  "an admin with an empty ceiling": [{ admin: {} }, ["", "", "", ""]],
  "a ceiling, which is checked at the true path": [
    { admin: { ceiling: { files: { read: ["~/shown"], write: ["~/shown/part"] } } } },
    ["r", "rw", "", ""],
  ],
  "an admin who leaves files open, but has rules": [
    { admin: { ceiling: { open: ["files"] }, files: { deny: ["~/other"], ask: ["~/shown/part"] } } },
    ["rw", "rw admin", "", ""],
  ],
  "an untrusted workspace": [
    { workspace: { files: { hide: ["~/other"], readonly: ["~/shown/part"] } } },
    ["rw", "r", "", ""],
  ],
};

for (const [name, [layers, expected]] of Object.entries(CASES))
  test(`what is offered under ${name}`, async (t) => {
    const { site, offered } = siteWithFiles(t);
    const policy = await site.load(layers);
    assert.deepEqual(
      NAMES.map((one) => offered(policy, one)),
      expected,
    );
  });

test("nothing is offered to a hosted server or to a command that only reads", async (t) => {
  const { site, offered } = siteWithFiles(t);
  const policy = await site.load({ user: { mcp: { servers: { one: { command: ["true"] } } } } });
  const policies = [policy, forServer(policy, policy.mcp[0], "running"), readOnly(policy)];
  assert.deepEqual(
    policies.map((one) => offered(one, "shown/a")),
    ["rw", "", ""],
  );
});
