import fs from "node:fs";
import { lastSeq } from "../../dist/broker/monitor/audit/base.js";
import { pruneStep } from "../../dist/broker/monitor/audit/prune.js";
import { beginRun } from "../../dist/broker/monitor/audit/run-audit.js";
import { openStore } from "../../dist/broker/monitor/audit/store.js";

const RULE = { layer: "defaults", name: "workspace", reason: "It is in the workspace." };

export function makeStore(t) {
  const top = fs.mkdtempSync("/dev/shm/cellward-test-");
  const store = openStore({ state: `${top}/cellward` });
  t.after(() => {
    store[Symbol.dispose]();
    fs.rmSync(top, { recursive: true });
  });
  return store;
}

export function begin(store, options) {
  const defaults = { workspace: "/w", command: ["true"], policy: { version: "v1", audit: {} } };
  return beginRun(store, { ...defaults, scrub: (text) => text, onFailure() {}, ...options });
}

export function prune(store, keepMs, keepBytes = Infinity) {
  const upTo = lastSeq(store);
  while (!pruneStep(store, { keepMs, keepBytes, upTo }));
}

export function event(object, outcome = "allowed") {
  return { cell: "run true", outcome, subject: { kind: "file", verb: "write", object }, rule: RULE };
}
