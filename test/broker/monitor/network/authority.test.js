import assert from "node:assert/strict";
import { createPrivateKey, X509Certificate } from "node:crypto";
import test from "node:test";
import { makeAuthority } from "../../../../dist/broker/monitor/network/authority.js";
import { issue } from "../../../../dist/broker/monitor/network/certificates.js";

for (const year of [2027, 2040])
  test(`an authority that is made in ${year} lasts for twenty years, and signs for servers`, async (t) => {
    t.mock.method(Date, "now", () => Date.UTC(year, 5, 1));
    const pem = makeAuthority();
    const authority = new X509Certificate(pem);
    assert.ok(
      authority.ca && authority.verify(authority.publicKey) && authority.checkPrivateKey(createPrivateKey(pem)),
    );
    assert.equal(new Date(authority.validTo).getUTCFullYear(), year + 20);
    const server = new X509Certificate((await issue(pem, "a.test")).cert);
    assert.ok(server.checkIssued(authority) && server.verify(authority.publicKey));
  });
