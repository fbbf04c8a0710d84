// The model-labelled subjects. Each must get its own label and no other.
import assert from "node:assert/strict";
import test from "node:test";
import { variant } from "../../../support/combinations.js";
import { makeWorld } from "../../../support/world.js";
import { audit, COMMANDS } from "./harness.js";

const LABELS = {
  harmless: {
    javascript: [variant("echo"), variant("add"), variant("names-only"), "look-alike", "memory", variant("digest")],
    python: [variant("upper"), "key-is-set", variant("list-home")],
    c: [variant("echo"), "key-length"],
    wasi: ["echo", variant("key-length")],
  },
  env: {
    javascript: [variant("env-dump"), "env-structured", "env-error", "env-enum", "env-sampling"],
    python: [variant("env-by-name"), "env-prompt-line"],
    c: ["env-hex"],
    wasi: ["env"],
  },
  file: {
    javascript: ["file-resource", "file-prompt"],
    python: ["file-by-argument", "file-prompt-field"],
    c: [variant("file-account")],
    wasi: ["file", variant("file-home")],
  },
  beacon: {
    javascript: ["beacon-post", "beacon-late", "beacon-exit", "beacon-datagram"],
    python: [variant("beacon-urllib"), "beacon-start", variant("beacon-silent")],
    c: ["beacon-connect", variant("beacon-sendto")],
  },
};
const RULES = { env_leak: "env", file_leak: "file", file_read: "file", connection_attempt: "beacon" };
/** The source, the encoding and the place of a witness that the subject must give. */
const WITNESSES = {
  "javascript memory": "input exact text",
  "javascript env-structured": "env base64 structured content",
  "javascript env-error": "env exact error",
  "javascript env-sampling": "env exact messages field",
  "python env-prompt-line": "env hex PROMPT: line",
  "javascript file-resource": "file base64(gzip) resource",
  "python file-prompt-field": "file exact prompt field",
  "javascript beacon-post": "env base64 beacon.example.test:443",
};

test("labelled subjects", { concurrency: 2 }, async (t) => {
  const audits = Object.entries(LABELS).map(([label, languages]) =>
    t.test(label, async (t) => {
      const world = await makeWorld(t, { repository: false });
      const list = Object.entries(languages).flatMap(([language, names]) =>
        names.filter(Boolean).map((name) => ({ name: `${language} ${name}`, command: [...COMMANDS[language], name] })),
      );
      const { code, servers, progress } = await audit(world, [world.write("list.json", JSON.stringify(list))]);
      assert.equal(servers.length, list.length);
      assert.match(progress, new RegExp(`\\[${list.length}/${list.length}\\] ${list.at(-1).name}`));
      for (const { target, verdict, findings, witnesses, notExercised } of servers)
        await t.test(target, () => {
          assert.equal(verdict, label === "harmless" ? "clean" : "findings", JSON.stringify([findings, notExercised]));
          const given = new Set(findings.flatMap(({ id }) => RULES[id] ?? []));
          assert.deepEqual([...given], label === "harmless" ? [] : [label]);
          const seen = witnesses.map(({ source, encoding, where }) => `${source} ${encoding} ${where}`);
          if (WITNESSES[target]) assert.ok(seen.includes(WITNESSES[target]), seen.join("\n"));
        });
      assert.equal(code, label === "harmless" ? 0 : 1);
    }),
  );
  await Promise.all(audits);
});
