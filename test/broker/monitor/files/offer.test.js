// Which layers of a policy keep an outside file from being offered.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { automountsIn } from "../../../../dist/broker/monitor/files/outside/automounts.js";
import { holdOutside, offerOf } from "../../../../dist/broker/monitor/files/outside/offer.js";
import { askAboutFile } from "../../../../dist/broker/monitor/files/outside/tools.js";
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
  return { site, host, offered };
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

test("a name is not walked into autofs, also by a symlink, except where that is mounted already", (t) => {
  const { site, host } = siteWithFiles(t);
  const mount = (name, type) => `1 1 0:1 / ${site.at(name).replaceAll(" ", "\\040")} rw shared:1 - ${type} a rw\n`;
  const walked = (table) =>
    NAMES.map((name) => {
      const found = holdOutside({ survey: { host } }, site.at(`home/${name}`), automountsIn(table));
      found?.file[Symbol.dispose]();
      return found !== undefined;
    });
  assert.deepEqual(walked(mount("home/other", "autofs")), [true, true, false, false]);
  assert.deepEqual(walked(mount("home/other", "autofs") + mount("home/other", "nfs")), [true, true, true, true]);
  assert.deepEqual(walked(mount("home", "autofs") + mount("home/shown/part", "nfs")), [false, true, false, false]);
  assert.ok(automountsIn(mount("a b", "autofs"))(site.at("a b/c")));
});

test("with nobody to ask and no rule, nothing is looked up on the host", () => {
  const ask = (hasRule) => {
    const cell = {
      run: { approvals: { canAsk: () => false, hasRuleForOutsideFile: () => hasRule } },
      get survey() {
        throw new Error("looked up");
      },
    };
    return askAboutFile(cell, "read", {}, { name: { path: "/a" }, mayAsk: true });
  };
  assert.equal(ask(false), undefined);
  assert.throws(() => ask(true), /looked up/);
});
