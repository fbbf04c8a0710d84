import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { makeAuthority } from "../../../../dist/broker/monitor/network/authority.js";
import { certificatesIn } from "../../../../dist/broker/monitor/network/pem.js";
import { readRoots } from "../../../../dist/broker/monitor/network/trust.js";

test("a bundle that several settings name is taken once, and no root is lost", async (t) => {
  const folder = fs.mkdtempSync("/var/tmp/cellward-test-");
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const roots = async (callerEnv, fromSettings) => {
    const { system, added } = await readRoots({ policy: { network: { ca: [] } }, run: { callerEnv } }, fromSettings);
    return system + added;
  };
  const usual = await roots({});
  const company = certificatesIn(makeAuthority());
  for (const name of ["a", "b"]) fs.writeFileSync(`${folder}/${name}`, company);
  const variables = { SSL_CERT_FILE: `${folder}/a`, PIP_CERT: `${folder}/b` };
  assert.equal(await roots({}, usual + company), usual + company);
  assert.equal(await roots({}, company), usual + company);
  assert.ok((await roots(variables, usual)).startsWith(company + usual));
  assert.equal((await roots(variables)).split(company).length, 2);
});
