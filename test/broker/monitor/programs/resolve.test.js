import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { decideCommand } from "../../../../dist/broker/monitor/programs/review.js";
import { onlyReads } from "../../../../dist/broker/monitor/programs/command.js";
import { resolveExecutable } from "../../../../dist/broker/monitor/programs/resolve.js";
import { resolveRequest } from "../../../../dist/broker/monitor/programs/without-shell.js";
import { holdRoots } from "../../../../dist/broker/monitor/files/view.js";
import { foldersOf } from "../../../../dist/broker/protocol/folders.js";
import { findRuntime } from "../../../../dist/cell-launcher/spawn/runtime.js";
import { loadPolicy } from "../../../../dist/policy/language/load.js";
import { simpleCommands } from "../../../../dist/policy/programs/shell.js";
import { makeWorld } from "../../../support/world.js";

const FILES = `
  mkdir bin; printf '#!/bin/sh\\n' > bin/git; chmod +x bin/git; git=$(command -v git)
  ln -s $git linked; cp $git copied; ln -s $git git-push; mkdir fake; ln -s $(command -v rm) fake/git
  mkdir ~/.ssh; touch ~/.ssh/key .env; ln -s ~/.ssh/key notes`;

async function setUp(t, toml = "", setup = FILES) {
  const world = await makeWorld(t, { setup });
  const { workspace } = world;
  const runtime = findRuntime(world.env, workspace);
  const roots = [...holdRoots(runtime.paths, "runtime"), ...holdRoots([workspace], "grant")];
  t.after(() => roots.forEach(({ held }) => held[Symbol.dispose]()));
  const view = { roots, links: new Map(runtime.links.map(({ at, target }) => [at, target])) };
  const folders = foldersOf(world.env);
  const policy = await loadPolicy({ workspace, folders, policyFile: world.policy(toml)[1] });
  const searchPath = runtime.env.PATH;
  const inspect = (line, look) => {
    const command = resolveRequest(view, policy, searchPath, {
      argv: simpleCommands(line)[0],
      cwd: workspace,
      searchPath,
    });
    try {
      return look(command);
    } finally {
      command[Symbol.dispose]();
    }
  };
  const expect = (cases) => {
    for (const [effect, lines] of Object.entries(cases))
      for (const line of lines)
        assert.equal(
          inspect(line, (command) => decideCommand({ run: { folders }, policy, view }, command).effect),
          effect,
          line,
        );
  };
  return { world, view, searchPath, inspect, expect };
}

test("a script gets the arguments that the kernel would give it", async (t) => {
  const { world, view, searchPath } = await setUp(t, "", "ln -s /bin/echo say");
  const lines = [
    "#!./say",
    "#! \t./say  a  b \t\nrest",
    "#!./say a\r\n",
    "#!./say a\0b\n",
    "#!./s0 outer\n",
    `#!./say ${"x".repeat(300)}\n`,
  ];
  for (const [index, line] of lines.entries()) {
    world.write(`s${index}`, line, 0o755);
    const held = resolveExecutable(view, searchPath, world.workspace, [`./s${index}`, "z"]);
    held[Symbol.dispose]();
    assert.equal(`${held.executable.argv.slice(1).join(" ")}\n`, (await world.start([`./s${index}`, "z"]).done).stdout);
    assert.equal(held.executable.path, fs.realpathSync(world.path("say")));
  }
});

test("what cannot be run fails as execvp does, and leaves nothing open", async (t) => {
  const setup = `printf '\\0\\1' > binary; echo '#!./loop' > loop; echo '#!/none' > orphan; cp /bin/true ~/outside; mkfifo fifo; chmod +x *`;
  const { world, view } = await setUp(t, "", setup);
  const open = fs.readdirSync("/proc/self/fd").length;
  const errors = {
    "": "ENOENT",
    absent: "ENOENT",
    "../outside": "ENOENT",
    "./orphan": "ENOENT",
    "./src": "EACCES",
    "./fifo": "EACCES",
    "a.txt": "EACCES",
    "./binary": "ENOEXEC",
    "./loop": "ELOOP",
  };
  for (const [name, code] of Object.entries(errors))
    assert.throws(() => resolveExecutable(view, "/none:src", world.workspace, [name]), { code }, name);
  assert.equal(fs.readdirSync("/proc/self/fd").length, open);
});

test("a rule sees the program that really runs", async (t) => {
  const { expect } = await setUp(t, '[programs]\ndeny = ["git push --force"]\nask = ["git push"]');
  expect({
    ask: [
      ...["git -C src --no-pager push", "./linked push", "./copied push", "./git-push", "git --new-option x push"],
      ...[
        "env A=1 nice -n5 timeout 9 git push",
        "xargs -n1 git push",
        "find . -exec git push ';'",
        "env -S 'git push'",
      ],
      ...["bash -c 'cd src && A=1 git push'", `sh -c "bash -ec 'exec git push'"`],
    ],
    deny: ["git push -uf", "git push origin --forc"],
    allow: ["git status", "git commit -m push", "git stash push", "bash -c 'echo git push'"],
  });
});

test("only the installed program, doing what the rule says, is allowed by name", async (t) => {
  const { expect } = await setUp(
    t,
    '[programs]\ndefault = "deny"\nallow = ["git status", "git log", "git branch -d", "npm test"]',
  );
  expect({
    allow: [
      "git status -s",
      "env LANG=C timeout 5 git log",
      "./linked status",
      "git branch --delete x",
      "npm test -- --watch",
    ],
    deny: [
      ...["bin/git status", "env PATH=bin git status", "fake/git status", "./copied status"],
      ...["env LD_PRELOAD=x git status", "git -c core.fsmonitor=x status", "git log --output=x", "git branch -d -M x"],
    ],
  });
});

test("an allow rule matches behind harmless variables, and in a string that is one simple command", async (t) => {
  const rules =
    'allow = ["git status", "git push", "npm test"]\nask = ["git log"]\ndeny = ["git push --force", "dash"]';
  const { expect } = await setUp(t, `[programs]\ndefault = "deny"\n${rules}`, `${FILES}; cp /bin/bash bash`);
  expect({
    allow: [
      ...["env RAILS_ENV=test RUST_LOG=debug npm test", "bash -c 'git status'", "bash -c -l 'git push'"],
      ...[`bash -lc 'CI=1 timeout 5 npm test -- -t "a b"'`, "bash --login -ec 'env PORT=1 npm test'"],
    ],
    ask: ["bash -c 'git log'"],
    deny: [
      ...["PATH=/usr/bin", "NODE_OPTIONS=-r", "GIT_DIR=x", "BASH_ENV=x", "CI_X=1"].flatMap((set) => [
        `env ${set} npm test`,
        `bash -c '${set} npm test'`,
      ]),
      ...["git status; git status", "git status > x", "git status $x", "git status *", "git push -f"]
        .concat("git commit", "bin/git status", "absent")
        .map((text) => `bash -c '${text}'`),
      ...["./bash -c 'git status'", "bash -ic 'git status'", "bash -c 'git status' x", "dash -c 'git status'"],
    ],
  });
});

test("a rule on the shell itself, or on what is unknown, holds for a simple command too", async (t) => {
  for (const [rules, effect] of [
    ['allow = ["bash"]', "allow"],
    ['allow = ["git status"]\nask = ["bash"]', "ask"],
    ['allow = ["git status"]\ndeny = [{ effect = "unknown" }]', "deny"],
  ])
    (await setUp(t, `[programs]\ndefault = "deny"\n${rules}`, "")).expect({ [effect]: ["bash -c 'git status'"] });
});

test("only an installed program whose arguments all parse counts as reading", async (t) => {
  const { inspect } = await setUp(t);
  for (const line of ["git status", "nice git log", "./linked diff", "egrep a README.md", "npm ls"])
    assert.equal(inspect(line, onlyReads), true, line);
  for (const line of [
    "bin/git status",
    "fake/git status",
    "git status --new",
    "sh -c ls",
    "nice touch x",
    "nice absent",
  ])
    assert.equal(inspect(line, onlyReads), false, line);
});

test("a pin refuses another file of that name", async (t) => {
  const digest = createHash("sha256").update(fs.readFileSync("/usr/bin/cat")).digest("hex");
  const { expect } = await setUp(t, `[programs.pin]\ncat = "${digest}"\nls = "${digest}"`, "cp /usr/bin/true cat");
  expect({ allow: ["cat README.md"], deny: ["./cat", "ls", "env ls"] });
});

test("paths in arguments are resolved", async (t) => {
  const { expect } = await setUp(t);
  expect({
    deny: ["cat notes", "git -C src diff --output=../../x", "tar -C .. -tf x.tar", "sed -n p src/../../.ssh/absent"],
    allow: [
      "cat .env",
      "ls -l notes",
      "rm notes",
      "ls / ..",
      "cat /proc/cpuinfo absent",
      "tee /dev/null /tmp/x",
      "grep ../x README.md",
    ],
  });
});

test("installs follow [packages]", async (t) => {
  const strict = await setUp(t, '[packages]\nscripts = "off"\nlockfile = "required"', "");
  strict.expect({
    allow: ["npm ci", "npm test"],
    deny: ["npm i", "sh -c 'npm add x'", "npm ci --ignore-scripts=false", "python3 -m pip install x"],
  });
  const asking = await setUp(t, '[packages]\nscripts = "ask"', "");
  asking.expect({ allow: ["npm i --ignore-scripts"], ask: ["npm ci", "sh -c 'npm i'"] });
});

test("a command that nests without end is refused", async (t) => {
  const { inspect } = await setUp(t, "", "printf '#!/usr/bin/env ./self\\n' > self; chmod +x self");
  for (const line of [`${"env ".repeat(40)}true`, "./self"])
    assert.throws(() => inspect(line, onlyReads), { code: "limit" });
});
