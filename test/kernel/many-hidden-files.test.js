import assert from "node:assert/strict";
import { test } from "node:test";
import { scaled } from "../support/combinations.js";
import { seededKey } from "../support/forms.js";
import { makeWorld, USERS } from "../support/world.js";

test("among many hidden files, each secret has a canary of its own, and the log takes none of either", async (t) => {
  const world = await makeWorld(t, { user: USERS.at(-1) });
  const keys = Array.from({ length: scaled(300, 3000) }, (_, index) => seededKey(`many ${index}`));
  keys.forEach((key, index) => world.write(`services/${index >> 2}/${index}.env`, `PORT=3000\nAPI_KEY=${key}\n`));
  const show = "cat services/*/*.env | rev";
  const valuesIn = ({ stdout }) =>
    Array.from(stdout.matchAll(/^(.*)=YEK_IPA$/gm), ([, value]) => [...value].reverse().join(""));
  assert.deepEqual(valuesIn(await world.host(show)).sort(), keys.toSorted());

  // The command line is logged before any cell exists.
  const samples = [keys[0], keys[keys.length >> 1], keys.at(-1)];
  const seen = await world.inCell(`: ${samples.map((key) => `${key} ${btoa(key)}`).join(" ")}; ${show}
    touch src/$(sed -n s/API_KEY=//p services/0/0.env) src/$(sed -n s/API_KEY=//p services/74/299.env)`);
  const canaries = valuesIn(seen);
  assert.equal(new Set([...canaries, ...keys]).size, 2 * keys.length);
  assert.ok(canaries.every((canary) => /^[A-Za-z\d]{32}$/.test(canary)));
  assert.equal(seen.stdout.match(/^0003=TROP$/gm).length, keys.length);

  const log = JSON.stringify(await world.log());
  assert.deepEqual(
    [...samples, ...samples.map(btoa), ...canaries].filter((value) => log.includes(value)),
    [],
  );
  for (const name of ["0/0", "74/299"]) assert.match(log, new RegExp(`src/\\[redacted:[^\\]]*${name}.env:API_KEY\\]`));
  assert.match(log, new RegExp(`\\[redacted:[^\\]]*/${keys.length - 1}.env:API_KEY\\]`));
});
