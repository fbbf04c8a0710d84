import assert from "node:assert/strict";
import test from "node:test";
import { PROXY_REQUESTS } from "../../../dist/broker/monitor/gates/proxy/requests.js";
import { SIGNING_REQUESTS } from "../../../dist/broker/monitor/gates/signing/requests.js";
import { HANDLERS } from "../../../dist/broker/monitor/gates/socket/requests.js";
import { syscallGate } from "../../../dist/broker/monitor/gates/syscalls/gate.js";
import { REQUESTS } from "../../../dist/broker/monitor/requests.js";

const sorted = (names) => [...new Set(names)].sort();

test("the table of requests lists exactly what the gates serve", () => {
  const cell = { policy: { programs: { restricts: true } } };
  const { traps } = syscallGate(cell, { kind: "work", observe: true, runsUsersTools: true });
  assert.deepEqual(sorted(traps.map(({ call }) => call)), sorted(Object.keys(REQUESTS.systemCall)));
  assert.deepEqual(sorted(Object.keys(HANDLERS)), sorted(Object.keys(REQUESTS.socket)));
  assert.deepEqual(sorted(Object.keys(SIGNING_REQUESTS)), sorted(Object.keys(REQUESTS.signing)));
  assert.deepEqual(sorted(Object.keys(PROXY_REQUESTS)), sorted(Object.keys(REQUESTS.proxy)));
});
